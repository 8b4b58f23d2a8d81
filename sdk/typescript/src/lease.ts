import { LeaseLostError, type TenureError } from "./errors.js";
import type { Keeper } from "./keeper.js";

/** What work under a lock needs to know. */
export interface Hold {
  readonly name: string;
  /**
   * Higher than that of any earlier lease on this name. Pass it to the protected resource, which should refuse a fence
   * lower than the highest that it has seen.
   */
  readonly fence: bigint;
  /**
   * Aborts when the lease ends, and before the lock can pass to another holder, unless it is revoked by force or Redis
   * forgets it. Its reason is a LeaseLostError after a loss, and a ClosedError after the client's close.
   */
  readonly signal: AbortSignal;
  /** When the signal will abort unless a renewal succeeds first, on the clock of `performance.now()`. */
  readonly deadline: number;
}

/** A held lock. It is renewed, and keeps the process alive, until unlock. */
export class Lease implements Hold, AsyncDisposable {
  readonly #keeper: Keeper;
  readonly #release: () => Promise<void>;
  #unlocked: Promise<void> | undefined;

  constructor(
    readonly name: string,
    readonly fence: bigint,
    keeper: Keeper,
    release: () => Promise<void>,
  ) {
    this.#keeper = keeper;
    this.#release = release;
  }

  get signal(): AbortSignal {
    return this.#keeper.signal;
  }

  get deadline(): number {
    return this.#keeper.deadline;
  }

  /**
   * Aborts the signal and then releases the lock. A repeat gives the first result. It throws LeaseLostError if the
   * lease did not last until now. After UnavailableError the lease did last, and lapses by itself.
   */
  unlock(): Promise<void> {
    // Stopping runs the signal's listeners. It comes first, so that one that unlocks does not cause a second release.
    const loss = this.#keeper.stop();
    // A lost lease is released too: if it was revoked, or only the replies were lost, it still blocks others.
    return (this.#unlocked ??= this.#release().finally(() => {
      if (loss) throw loss;
    }));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.unlock();
  }

  /** @internal Unlocks, and returns the cause if the lease did not last. A release that fails is no loss. */
  async end(): Promise<TenureError | undefined> {
    try {
      await this.unlock();
    } catch (error) {
      if (error instanceof LeaseLostError) return error;
    }
    return this.#keeper.stop();
  }

  /** @internal */
  follow(parent: AbortSignal | undefined): void {
    this.#keeper.follow(parent);
  }
}
