"""Rate limits."""

import enum
from dataclasses import dataclass
from time import monotonic

from tenure._core import Core
from tenure._wire import M, build, seconds
from tenure.errors import RateLimitedError
from tenure.v1 import rate_limit_pb2 as pb


class RateLimitAlgorithm(enum.IntEnum):
    """How an allowance comes back."""

    TOKEN_BUCKET = pb.RATE_LIMIT_ALGORITHM_TOKEN_BUCKET
    """Steadily, up to the burst."""
    FIXED_WINDOW = pb.RATE_LIMIT_ALGORITHM_FIXED_WINDOW
    """At once, a period after the window's first call. Twice the limit can pass around its end."""
    SLIDING_WINDOW = pb.RATE_LIMIT_ALGORITHM_SLIDING_WINDOW
    """So that no span of one period admits more than the limit."""


@dataclass(frozen=True)
class RateLimit:
    """A limit. Calls with the same name, algorithm and period share an allowance."""

    limit: int
    """The cost allowed per period."""
    period: float = 1
    """In seconds: 0.1 s to 31 days."""
    algorithm: RateLimitAlgorithm = RateLimitAlgorithm.TOKEN_BUCKET
    burst: int | None = None
    """A token bucket's size. The default is the limit."""


@dataclass(frozen=True)
class RateLimitDecision:
    """The answer for one call. It is true if the call is allowed."""

    allowed: bool
    remaining: int
    """What is left of the allowance, after anything that the call used."""
    retry_after: float
    """Seconds until the cost would be allowed, if nobody else calls. Zero when it is allowed."""
    reset_after: float
    """Seconds until the allowance is whole again, if nobody calls."""

    def __bool__(self) -> bool:
        return self.allowed


def _request(kind: type[M], name: str, rate: RateLimit, cost: int) -> M:
    return build(
        kind, name=name, algorithm=rate.algorithm, period=rate.period, limit=rate.limit, burst=rate.burst, cost=cost
    )


def _decision(d: pb.RateLimitDecision) -> RateLimitDecision:
    return RateLimitDecision(d.allowed, d.remaining, seconds(d.retry_after), seconds(d.reset_after))


class RateLimitCalls:
    _core: Core

    async def allow(self, name: str, limit: RateLimit, *, cost: int = 1) -> RateLimitDecision:
        """Takes the whole cost from a name's allowance, or nothing. A refusal is not an error."""
        request = _request(pb.UseRateLimitRequest, name, limit, cost)
        return _decision((await self._core.call(request, pb.UseRateLimitResponse)).decision)

    async def throttle(self, name: str, limit: RateLimit, *, cost: int = 1, wait: float | None = None) -> None:
        """Repeats allow until it is allowed. Raises RateLimitedError as soon as the next try would be past wait."""
        start = monotonic()
        while not (decision := await self.allow(name, limit, cost=cost)):
            if wait is not None and monotonic() - start + decision.retry_after > wait:
                error = RateLimitedError(f"rate limited for {decision.retry_after:g} s, which is past the wait")
                error.retry_after = decision.retry_after
                raise error
            await self._core.pause(decision.retry_after)

    async def peek_rate_limit(self, name: str, limit: RateLimit, *, cost: int = 1) -> RateLimitDecision:
        """Tells whether allow would allow the call, and uses nothing."""
        request = _request(pb.PeekRateLimitRequest, name, limit, cost)
        return _decision((await self._core.call(request, pb.PeekRateLimitResponse)).decision)

    async def reset_rate_limit(self, name: str, limit: RateLimit) -> None:
        """Makes a name's allowance under that limit whole again."""
        request = build(pb.ResetRateLimitRequest, name=name, algorithm=limit.algorithm, period=limit.period)
        await self._core.call(request, pb.ResetRateLimitResponse)
