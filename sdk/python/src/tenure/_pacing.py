"""Keeps a client's own calls from delaying its renewals, on the event loop and in the lease lane."""

import asyncio
import collections
import contextlib
import math
from collections.abc import AsyncIterator

from tenure.errors import UnavailableError

_STARTS_PER_ROUND = 64

_LARGE_REQUEST = 4 << 10  # the size above which a request of the lease lane must wait for room
# The large requests in flight share this many slots, of this many bytes. That is half of the streams that nginx allows
# on a connection, and 4 MiB.
_SLOTS, _SLOT_SIZE = 64, 64 << 10


class Pacer:
    """Lets only a few attempts start in each round of the event loop, in order of arrival.

    A renewal needs several rounds. If each of them also started thousands of other calls, it would take seconds.
    """

    def __init__(self) -> None:
        self._left = _STARTS_PER_ROUND
        self._waiting: collections.deque[asyncio.Future[None]] = collections.deque()

    async def turn(self) -> None:
        if self._left:
            self._take()
        else:
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]

    def _take(self) -> None:
        self._left -= 1
        if not self._left:
            asyncio.get_running_loop().call_soon(self._next_round)

    def _next_round(self) -> None:
        self._left = _STARTS_PER_ROUND
        while self._left and self._waiting:
            if not (waiter := self._waiting.popleft()).cancelled():
                waiter.set_result(None)
                self._take()


class LargeRequests:
    """Limits the completions and cache fills that are in flight in the lease lane.

    Each can have 1 MiB, and a renewal would wait behind all of them, in the connection's buffers or for a stream.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()  # held while a request gathers its slots, so that two cannot each hold a part
        self._slots = asyncio.Semaphore(_SLOTS)

    @contextlib.asynccontextmanager
    async def room_for(self, size: int, limit: float) -> AsyncIterator[None]:
        """Waits for room, in order of arrival and for at most limit seconds. A small request does not wait."""
        with contextlib.ExitStack() as taken:
            if size > _LARGE_REQUEST:
                try:
                    async with asyncio.timeout(limit), self._turn:
                        for _ in range(min(math.ceil(size / _SLOT_SIZE), _SLOTS)):
                            await self._slots.acquire()
                            taken.callback(self._slots.release)
                except TimeoutError:
                    raise UnavailableError("this client's earlier large requests were not answered in time") from None
            yield
