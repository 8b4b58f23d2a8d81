"""The connections, and one attempt over them."""

import asyncio
import contextlib
import itertools
import re
from collections.abc import Mapping

import grpc
from google.protobuf.message import Message

from tenure._wire import M, error_of, invalid
from tenure.errors import UnavailableError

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

_HOST_AND_PORT = re.compile(r"(\[[^\[\]\s]+\]|[^:/\s]+):[0-9]{1,5}")


class _Server:
    """One listed address. Each has its own channel, as gRPC's lists take no host names and share one TLS name."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.channel = channel
        self._probe = self._new_probe()

    def _new_probe(self) -> "grpc.Future[bytes]":
        # It is held back until the channel has a connection that reports itself healthy.
        check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self.channel.unary_unary("/grpc.health.v1.Health/Check")
        return check.future(b"", wait_for_ready=True)

    def ready(self) -> bool:
        if self._probe.done() and self._probe.exception():
            self.doubt()
            return False
        return bool(self._probe.done())

    def doubt(self) -> None:
        """Passes this server over until it answers a health check."""
        if self._probe.done():
            self._probe = self._new_probe()


class Servers:
    """Spreads attempts over the servers that answer.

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
        options = list({**_CHANNEL_OPTIONS, **channel_options}.items())
        self._servers = [
            _Server(grpc.secure_channel(target, tls, options) if tls else grpc.insecure_channel(target, options))
            for target in _targets(address.strip())
        ]
        self._turns = itertools.count()
        self._closed = False

    async def send(self, request: Message, reply_type: type[M], limit: float) -> M:
        """Makes one attempt, of at most limit seconds."""
        ready = [server for server in self._servers if server.ready()] or self._servers
        server = ready[next(self._turns) % len(ready)]
        method: grpc.UnaryUnaryMultiCallable[bytes, M] = server.channel.unary_unary(
            _path(request, reply_type), response_deserializer=reply_type.FromString
        )
        call = method.future(request.SerializeToString(), timeout=limit, metadata=self._headers)
        await _finished(call)
        if call.code() == grpc.StatusCode.OK:
            reply: M = call.result()
            return reply
        error = error_of(call)
        if isinstance(error, UnavailableError) and not self._closed:
            server.doubt()
        raise error

    def close(self) -> None:
        """Fails every attempt that is under way."""
        self._closed = True
        for server in self._servers:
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


def _path(request: Message, reply_type: type[Message]) -> str:
    """Finds a request's method. No two methods share a message."""
    for service in request.DESCRIPTOR.file.services_by_name.values():
        for method in service.methods:
            matches = method.input_type is request.DESCRIPTOR and method.output_type is reply_type.DESCRIPTOR
            if matches and not method.client_streaming and not method.server_streaming:
                return f"/{service.full_name}/{method.name}"
    raise TypeError(f"no unary method takes {type(request).__name__} and returns {reply_type.__name__}")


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
