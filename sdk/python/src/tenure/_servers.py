"""The connections, and one attempt over them."""

import asyncio
import contextlib
import functools
import itertools
import math
import re
import time
from collections.abc import Callable, Mapping

import grpc
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from tenure._pacing import LargeRequests, Pacer
from tenure._wire import M, error_of, invalid
from tenure.errors import UnavailableError
from tenure.v1 import options_pb2

_CHANNEL_OPTIONS: dict[str, int | str] = {
    # The SDK retries by itself, because a lease's deadline depends on when each attempt was sent.
    "grpc.service_config": '{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}',
    "grpc.service_config_disable_resolution": 1,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.max_receive_message_length": 16 << 20,
    # Pings are all that tells a long wait from a silent server.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 5_000,
    "grpc.http2.ping_timeout_ms": 5_000,
    "grpc.http2.max_pings_without_data": 0,
    # gRPC's own backoff grows to two minutes, in which every lease would lapse.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    # Despite its name, this is how long a connection may take to open.
    "grpc.min_reconnect_backoff_ms": 4_000,
}

# Channels with equal arguments share their connections if the user turns the shared pool back on. gRPC does not know
# this argument, but it keeps the lanes apart even then.
_LEASE_LANE_OPTIONS = {"tenure.lane": "lease"}

_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_CAUSE_TRAILER = "tenure-cause-bin"  # where the answer to a health check says why the server is not ready
_CAUSE_LIFETIME = 1.0  # how long one answer explains failed calls, so that an outage does not bring a flood of checks
_CAUSE_TIMEOUT = 2.0

_HOST_AND_PORT = re.compile(r"(\[[^\[\]\s]+\]|[^:/\s]+):[0-9]{1,5}")


class _Server:
    """One listed address, in one lane. Each has a channel, as gRPC's lists take no host names and share a TLS name."""

    def __init__(self, dial: Callable[..., grpc.Channel], options: Mapping[str, int | str]) -> None:
        self.channel = dial(options=list(options.items()))
        self._dial_unchecked = functools.partial(dial, options=[*options.items(), ("grpc.inhibit_health_checking", 1)])
        self.has_failed = False
        self._asking = asyncio.Lock()
        self._cause, self._asked_at = "", -math.inf
        self._probe = self._new_probe()

    def _new_probe(self) -> "grpc.Future[bytes]":
        # It is held back until the channel has a connection that reports itself healthy.
        check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self.channel.unary_unary(_HEALTH_CHECK)
        return check.future(b"", wait_for_ready=True)

    def ready(self) -> bool:
        if self._probe.done() and self._probe.exception():
            self.doubt()
            return False
        return bool(self._probe.done())

    def doubt(self) -> None:
        """Passes this server over until it answers a health check."""
        self.has_failed = True
        if self._probe.done():
            self._probe = self._new_probe()

    async def cause(self) -> str:
        """Why the server is not ready, or "" if it does not say."""
        async with self._asking:
            if time.monotonic() - self._asked_at > _CAUSE_LIFETIME:
                # The usual channel lets no call through to a server that is not ready, not even this one.
                with self._dial_unchecked() as channel:
                    check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_HEALTH_CHECK)
                    call = check.future(b"", timeout=_CAUSE_TIMEOUT)
                    await _finished(call)
                    causes = (value for key, value in call.trailing_metadata() or () if key == _CAUSE_TRAILER)
                    cause = next(causes, b"")
                self._cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
                self._asked_at = time.monotonic()
            return self._cause


class Servers:
    """Spreads attempts over the servers that answer.

    Calls that share a connection hold each other up. Behind a proxy that limits its streams they wait until another
    call ends, which for a lock's waiter can take hours. So the RPCs of the lease lane, which renew or end a lease or a
    claim, have connections of their own.

    It does without grpc.aio, which logs errors once a process uses it from a second event loop.
    """

    def __init__(
        self,
        address: str,
        namespace: str,
        api_key: str,
        tls: grpc.ChannelCredentials | None,
        channel_options: Mapping[str, int | str],
    ) -> None:
        self._headers = _headers(namespace, api_key)
        self._options = {**_CHANNEL_OPTIONS, **channel_options}
        dial = functools.partial(grpc.secure_channel, credentials=tls) if tls else grpc.insecure_channel
        self._dialers = [functools.partial(dial, target) for target in _targets(address.strip())]
        self._general = [_Server(dial, self._options) for dial in self._dialers]
        self._lease: list[_Server] = []  # in the same order, once that lane is open
        self._general_turns, self._lease_turns = itertools.count(), itertools.count()
        self._pacer, self._large = Pacer(), LargeRequests()
        self._closed = False

    def open_lease_lane(self) -> None:
        """Starts to connect. A client that never holds anything has no need to."""
        if not self._lease:
            self._lease = [_Server(dial, {**self._options, **_LEASE_LANE_OPTIONS}) for dial in self._dialers]

    async def send(self, request: Message, reply_type: type[M], limit: float) -> M:
        """Makes one attempt, of at most limit seconds from when its turn comes."""
        path, in_lease_lane = _method(request.DESCRIPTOR, reply_type.DESCRIPTOR)
        if in_lease_lane:
            async with self._large.room_for(request.ByteSize(), limit):
                return await self._send(self._pick_for_lease_lane, path, request, reply_type, limit)
        await self._pacer.turn()
        return await self._send(self._pick_for_general_lane, path, request, reply_type, limit)

    def _pick_for_general_lane(self) -> _Server:
        choice = [server for server in self._general if server.ready()] or self._general
        return choice[next(self._general_turns) % len(choice)]

    def _pick_for_lease_lane(self) -> _Server:
        self.open_lease_lane()
        choice = [server for server in self._lease if server.ready()]
        if not choice:
            # The general lane knows which servers are up. One that is at its limit of connections may refuse the lease
            # lane's, and to share a connection is then better than to lose the lease.
            pairs = zip(self._general, self._lease, strict=True)
            choice = [general if own.has_failed else own for general, own in pairs if general.ready()] or self._lease
        return choice[next(self._lease_turns) % len(choice)]

    async def _send(
        self, pick: Callable[[], _Server], path: str, request: Message, reply_type: type[M], limit: float
    ) -> M:
        if self._closed:  # It may have closed while the attempt waited for its turn.
            raise UnavailableError("the client is closed")
        server = pick()
        method: grpc.UnaryUnaryMultiCallable[bytes, M] = server.channel.unary_unary(
            path, response_deserializer=reply_type.FromString
        )
        call = method.future(request.SerializeToString(), timeout=limit, metadata=self._headers)
        await _finished(call)
        if call.code() == grpc.StatusCode.OK:
            reply: M = call.result()
            return reply
        error = error_of(call)
        if isinstance(error, UnavailableError) and not self._closed:
            server.doubt()
            # "Backend unhealthy" is all that gRPC says of a server whose health check fails.
            if not error.reason and "backend unhealthy" in str(error) and (cause := await server.cause()):
                error.args = (f"no server is ready: {cause}",)
        raise error

    def close(self) -> None:
        """Fails every attempt that is under way."""
        self._closed = True
        for server in *self._general, *self._lease:
            server.channel.close()


async def _finished(call: "grpc.Future[M]") -> None:
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # A cancelled call can outlast its loop.
            loop.call_soon_threadsafe(done.set)

    call.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        call.cancel()


@functools.cache
def _method(request: Descriptor, reply: Descriptor) -> tuple[str, bool]:
    """Gives the path of a request's method, and whether it is in the lease lane. No two methods share a message."""
    for service in request.file.services_by_name.values():
        for method in service.methods:
            matches = method.input_type is request and method.output_type is reply
            if matches and not method.client_streaming and not method.server_streaming:
                lane = dict(method.GetOptions().ListFields()).get(options_pb2.lane)
                return f"/{service.full_name}/{method.name}", lane == options_pb2.LANE_LEASE
    raise TypeError(f"no unary method takes {request.name} and returns {reply.name}")


def _targets(address: str) -> list[str]:
    scheme, is_url, _ = address.partition("://")
    if is_url and scheme.startswith(("http", "redis")):
        raise invalid("address", f"must be a Tenure server's HOST:PORT, not a {scheme} URL")
    if is_url or address.startswith("unix:"):
        return [address]
    parts = [part.strip() for part in address.split(",")]
    for part in parts:
        if not _HOST_AND_PORT.fullmatch(part):
            raise invalid("address", f"must be HOST:PORT, as in 127.0.0.1:7400, not {part!r}")
    return [f"dns:///{part}" for part in parts]


def _headers(namespace: str, api_key: str) -> tuple[tuple[str, str], ...]:
    api_key = api_key.strip()  # A key that was read from a file has a line ending.
    for field, text in ("api_key", api_key), ("namespace", namespace):
        if not (text.isascii() and text.isprintable()):
            raise invalid(field, "must be printable ASCII")
    headers = ("authorization", api_key and f"Bearer {api_key}"), ("tenure-namespace", namespace)
    return tuple(header for header in headers if header[1])
