import { hostname } from "node:os";

import type { DescService } from "@bufbuild/protobuf";

import { Core, type CoreOptions } from "./core.js";
import { RateLimitService } from "./gen/tenure/v1/rate_limit_pb.js";
import { SessionService } from "./gen/tenure/v1/session_pb.js";
import { TokenService } from "./gen/tenure/v1/token_pb.js";
import type { Hold, Lease } from "./lease.js";
import { lock, type LockOptions, withLock } from "./lock.js";
import { once, type OnceOptions, type OnceWork } from "./once.js";
import { RateLimits } from "./rate-limits.js";
import { Sessions } from "./sessions.js";
import { type Stub, stub } from "./stub.js";
import { Tokens } from "./tokens.js";

export interface ClientOptions extends CoreOptions {
  /** Tells operators who holds a lock. The default is HOST:PID. */
  owner?: string;
}

/**
 * Calls a group of Tenure servers. A call that fails for want of a server is repeated, on another one if there is one,
 * and still takes effect once. A program needs only one client.
 */
export class Client implements AsyncDisposable {
  readonly sessions: Sessions;
  readonly tokens: Tokens;
  readonly rateLimits: RateLimits;
  readonly #core: Core;
  readonly #owner: string;
  #closed: Promise<void> | undefined;

  /** Takes HOST:PORT, or several in an array or with commas between them. It does not wait for a connection. */
  constructor(addresses: string | readonly string[], options: ClientOptions = {}) {
    this.#core = new Core(addresses, options);
    this.#owner = options.owner ?? `${hostname()}:${process.pid}`;
    this.sessions = new Sessions(this.stub(SessionService));
    this.tokens = new Tokens(this.stub(TokenService));
    this.rateLimits = new RateLimits(this.stub(RateLimitService), this.#core.life);
  }

  /**
   * Runs work under a lock, and unlocks when it returns or throws. Its signal aborts with the caller's or with the
   * lease, which is renewed for as long as work runs. If the lease did not last, this throws LeaseLostError, with any
   * error of the work as its cause. A release that fails is no error, because the lease lapses by itself.
   */
  withLock<T>(name: string, options: LockOptions, work: (hold: Hold) => T | Promise<T>): Promise<T> {
    return withLock(this.#core, name, this.#owned(options), work);
  }

  /** Waits its turn for a lock, which is not re-entrant. The signal gives up the wait, and does not end the lease. */
  lock(name: string, options: LockOptions = {}): Promise<Lease> {
    return lock(this.#core, name, this.#owned(options));
  }

  /** Is lock without the wait. It throws LockHeldError if the lock is held or has waiters. */
  tryLock(name: string, options: Omit<LockOptions, "waitMs"> = {}): Promise<Lease> {
    return this.lock(name, { ...options, waitMs: 0 });
  }

  /**
   * Runs work and stores its result, of up to 1 MiB, unless the key already has one: then it returns that. An error
   * frees the claim for the next attempt, unless it is a FinalError. A result is stored even if the signal has aborted;
   * if that fails, this throws a NotRecordedError that holds it.
   *
   * A worker can die between its work and the storing, and then the work runs again: pass the attempt's key downstream.
   */
  once(key: string, options: OnceOptions, work: OnceWork): Promise<Buffer> {
    return once(this.#core, key, options, work);
  }

  /**
   * A typed stub of any generated service. Its unary calls get a request id, retries and typed errors. It renews and
   * withdraws nothing, and does not reopen a stream.
   */
  stub<S extends DescService>(service: S): Stub<S> {
    return stub(this.#core, service);
  }

  /**
   * Ends every call, and the signal of every lease and claim, with ClosedError. It releases nothing, because the work
   * may not have stopped yet: what is still held lapses after its TTL.
   */
  close(): Promise<void> {
    return (this.#closed ??= this.#core.close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #owned(options: LockOptions): LockOptions {
    return { ...options, owner: options.owner ?? this.#owner };
  }
}
