// Keeps a client's own calls from delaying its renewals, on the event loop and in the lease lane.
import { type Signals, throwIfAborted } from "./abort.js";
import { UnavailableError } from "./errors.js";
import { pause } from "./time.js";

const startsPerRound = 64;

/** The size above which a request of the lease lane must wait for room. */
const largeRequest = 4 << 10;
// The large requests in flight share this many slots, of this many bytes. That is half of the streams that nginx allows
// on a connection, and 4 MiB.
const slots = 64;
const slotSize = 64 << 10;

/**
 * Lets only a few attempts start in each round of the event loop, in order of arrival. A renewal needs several rounds.
 * If each of them also started thousands of other calls, it would take seconds.
 */
export class Pacer {
  #left = startsPerRound;
  readonly #waiting: (() => void)[] = [];

  turn(): Promise<void> {
    return new Promise((resolve) => {
      if (this.#left > 0) this.#start(resolve);
      else this.#waiting.push(resolve);
    });
  }

  #start(resolve: () => void): void {
    resolve();
    if (--this.#left > 0) return;
    setImmediate(() => {
      this.#left = startsPerRound;
      for (const next of this.#waiting.splice(0, startsPerRound)) this.#start(next);
    });
  }
}

/**
 * Limits the completions and cache fills that are in flight in the lease lane. Each can have 1 MiB, and a renewal would
 * wait behind all of them, in the connection's buffers or for one of its streams.
 */
export class LargeRequests {
  #free = slots;
  readonly #waiting = new Set<{ needed: number; admitted: AbortController }>();

  /** Calls send once there is room. Requests wait in order of arrival, for at most limitMs. A small one does not wait. */
  async withRoomFor<T>(size: number, limitMs: number, signals: Signals, send: () => Promise<T>): Promise<T> {
    if (size <= largeRequest) return send();
    const request = { needed: Math.min(Math.ceil(size / slotSize), slots), admitted: new AbortController() };
    this.#waiting.add(request);
    this.#admit();
    try {
      await pause(limitMs, [...signals, request.admitted.signal]);
      throwIfAborted(signals);
      if (this.#waiting.has(request)) {
        throw new UnavailableError("this client's earlier large requests were not answered in time");
      }
      return await send();
    } finally {
      if (!this.#waiting.delete(request)) this.#free += request.needed;
      this.#admit();
    }
  }

  #admit(): void {
    for (const request of this.#waiting) {
      if (request.needed > this.#free) return;
      this.#free -= request.needed;
      this.#waiting.delete(request);
      request.admitted.abort();
    }
  }
}
