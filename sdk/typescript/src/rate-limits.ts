import type { Duration } from "@bufbuild/protobuf/wkt";

import type { CallOptions } from "./core.js";
import { RateLimitAlgorithm, type RateLimitDecision as DecisionMessage, type RateLimitService } from "./gen/tenure/v1/rate_limit_pb.js";
import { invalid } from "./status.js";
import type { Stub } from "./stub.js";
import { millis, pause } from "./time.js";
import { duration } from "./wire.js";

const algorithms = {
  "token-bucket": RateLimitAlgorithm.TOKEN_BUCKET,
  "fixed-window": RateLimitAlgorithm.FIXED_WINDOW,
  "sliding-window": RateLimitAlgorithm.SLIDING_WINDOW,
};

/** A limit, and one call's share of it. Calls with the same name, algorithm and period share an allowance. */
export interface RateLimit {
  /** The cost allowed per period. */
  limit: number;
  /** From 100 ms to 31 days. The default is 1 s. */
  periodMs?: number;
  /** How the allowance comes back. The default is "token-bucket". */
  algorithm?: keyof typeof algorithms;
  /** A token bucket's size. The default is limit. */
  burst?: number;
  /** What the call uses. The default is 1. */
  cost?: number;
}

/** The answer for one call. */
export interface RateLimitDecision {
  allowed: boolean;
  /** What is left of the allowance, after anything that the call used. */
  remaining: number;
  /** How long until the cost would be allowed, if nobody else calls. It is zero when it is allowed. */
  retryAfterMs: number;
  /** How long until the allowance is whole again, if nobody calls. */
  resetAfterMs: number;
}

/** Rate limits that all callers share. */
export class RateLimits {
  constructor(
    private readonly rpc: Stub<typeof RateLimitService>,
    private readonly life: AbortSignal,
  ) {}

  /** Takes the whole cost from a name's allowance, or nothing. A refusal is not an error. */
  async allow(name: string, limit: RateLimit, options?: CallOptions): Promise<RateLimitDecision> {
    return decisionOf((await this.rpc.useRateLimit(request(name, limit), options)).decision);
  }

  /** Repeats allow after each retryAfterMs until it is allowed. Waiters are served in no particular order. */
  async wait(name: string, limit: RateLimit, options?: CallOptions): Promise<void> {
    for (;;) {
      const { allowed, retryAfterMs } = await this.allow(name, limit, options);
      if (allowed) return;
      await pause(retryAfterMs, [options?.signal, this.life]);
    }
  }

  /** Says whether allow would allow the call, and uses nothing. */
  async peek(name: string, limit: RateLimit, options?: CallOptions): Promise<RateLimitDecision> {
    return decisionOf((await this.rpc.peekRateLimit(request(name, limit), options)).decision);
  }

  /** Makes a name's allowance under that limit whole again. */
  async reset(name: string, limit: RateLimit, options?: CallOptions): Promise<void> {
    const { algorithm, period } = request(name, limit);
    await this.rpc.resetRateLimit({ name, algorithm, period }, options);
  }
}

type Request = Omit<RateLimit, "algorithm"> & { name: string; algorithm: RateLimitAlgorithm; period?: Duration };

function request(name: string, { limit, periodMs, algorithm = "token-bucket", burst, cost }: RateLimit): Request {
  if (!Object.hasOwn(algorithms, algorithm)) {
    throw invalid("algorithm", `must be one of ${Object.keys(algorithms).join(", ")}`);
  }
  return { name, limit, burst, cost, algorithm: algorithms[algorithm], period: duration("periodMs", periodMs) };
}

function decisionOf(decision: DecisionMessage | undefined): RateLimitDecision {
  return {
    allowed: decision?.allowed ?? false,
    remaining: decision?.remaining ?? 0,
    retryAfterMs: millis(decision?.retryAfter),
    resetAfterMs: millis(decision?.resetAfter),
  };
}
