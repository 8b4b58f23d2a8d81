import os
import subprocess

import grpc
import pytest
from proxy import Proxy
from rig import PATIENCE, Server, eventually, free_port, state

import tenure
from tenure.v1 import lock_pb2


@pytest.mark.parametrize("address", ["", "localhost", "a:1,", "http://a:1", "redis://:secret@a:1"])
def test_a_bad_address_is_refused(address):
    with pytest.raises(tenure.InvalidArgumentError, match="HOST:PORT") as caught:
        tenure.Client(address)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(("field", "value"), [("api_key", "a\nb"), ("namespace", "é"), ("retry_for", -1)])
def test_a_bad_setting_is_refused(server, field, value):
    with pytest.raises(tenure.InvalidArgumentError, match=field):
        tenure.Client(server.address, **{field: value})


def test_retries_end(proxy):
    proxy.refuse()
    with tenure.Client(proxy.address, retry_for=0.2) as client, pytest.raises(tenure.UnavailableError) as caught:
        client.get_session("any")
    assert caught.value.reason == ""


def test_namespaces_are_apart(server, client, name):
    with tenure.Client(server.address, namespace="other") as other, client.lock(name), other.lock(name, wait=0):
        assert len(state(other, name).holders) == 1


def test_calls_are_spread_over_the_servers_that_answer(server, proxy, name):
    second = Proxy(server.port)
    with tenure.Client(f"127.0.0.1:{free_port()}, {proxy.address}, {second.address}") as client:
        eventually(lambda: state(client, name) is not None and proxy.requests and second.requests)
        second.refuse()
        for _ in range(4):
            state(client, name)
        second.heal()
        seen = len(second.requests)
        eventually(lambda: state(client, name) is not None and len(second.requests) > seen)
    second.close()


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_holder_and_a_waiter_outlive_their_server(start_server, proxy, client, name, threads, stop):
    doomed = start_server()
    proxy.refuse()
    with tenure.Client(f"{doomed.address},{proxy.address}") as pair:
        with pair.lock(name, ttl=6) as lease:
            waiter = threads.submit(pair.acquire, name)
            eventually(lambda: state(client, name).waiters == 1)
            proxy.heal()
            getattr(doomed.child, stop)()
            doomed.child.wait(PATIENCE)
            last = lease.deadline
            eventually(lambda: lease.deadline > last or not lease.held)
        successor = waiter.result(PATIENCE)
        assert successor.fence > lease.fence
        successor.release()


def test_a_long_wait_keeps_its_retries_and_asks_for_what_is_left(proxy, client, name, threads):
    with tenure.Client(proxy.address, retry_for=5) as patient:
        with client.lock(name):
            waiter = threads.submit(patient.acquire, name, wait=600)
            eventually(lambda: state(client, name).waiters == 1)
            with pytest.raises(TimeoutError):
                waiter.result(5.1)
            proxy.heal()
            eventually(lambda: len(proxy.requests) == 2)
        waiter.result(PATIENCE).release()
    first, second = map(lock_pb2.AcquireLockRequest.FromString, proxy.requests[:2])
    assert first.request_id == second.request_id
    assert 0 < second.wait.seconds < first.wait.seconds


def test_an_overloaded_server_is_tried_again(start_server, client, name, threads):
    server = start_server("--max-waiters", "1")
    proxy = Proxy(server.port)
    with tenure.Client(proxy.address) as patient, tenure.Client(server.address, retry_for=0.001) as hasty:
        with client.lock(name):
            waiters = [threads.submit(lambda: patient.acquire(name).release()) for _ in range(2)]
            eventually(lambda: len(proxy.requests) > 2)
            with pytest.raises(tenure.OverloadedError):
                hasty.acquire(name)
        assert [waiter.exception(PATIENCE) for waiter in waiters] == [None, None]
    proxy.close()


def test_a_repeat_that_is_turned_away_does_not_hide_an_unknown_outcome(start_server, proxy, proxied, name, threads):
    refusing = start_server("--disable-recipe", "ratelimits")
    trap = proxy.hold_reply(lose=True)
    call = threads.submit(proxied.allow, name, tenure.RateLimit(1))
    assert trap.caught.wait(PATIENCE)
    proxy.port = refusing.port
    trap.released.set()
    with pytest.raises(tenure.UnavailableError, match="a repeat was turned away"):
        call.result(PATIENCE)
    with pytest.raises(tenure.RecipeDisabledError):
        proxied.allow(name, tenure.RateLimit(1))


def test_a_repeat_that_finds_redis_full_does_not_hide_an_unknown_outcome(own_redis, tmp_path, proxy, proxied, threads):
    full = Server(tmp_path, own_redis)
    try:
        own_redis.limit_memory(1)
        trap = proxy.hold_reply(lose=True)
        call = threads.submit(proxied.allow, "full", tenure.RateLimit(1))
        assert trap.caught.wait(PATIENCE)
        proxy.port = full.port
        trap.released.set()
        with pytest.raises(tenure.UnavailableError, match="a repeat was turned away"):
            call.result(PATIENCE)
    finally:
        full.kill()


def test_a_forked_child_gets_an_error_and_not_a_hang(client, monkeypatch):
    monkeypatch.setattr(os, "getpid", os.getppid)
    with pytest.raises(tenure.TenureError, match="fork"):
        client.get_session("any")
    monkeypatch.undo()


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_tls_and_api_keys(tmp_path, start_server, name):
    cert, key, keys = tmp_path / "cert", tmp_path / "key", tmp_path / "keys"
    new_certificate = "openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=test"
    output(*new_certificate, "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key)
    api_key = output(os.environ["TENURE_BINARY"], "key", "new", "app", "--keys-file", keys, "--services", "locks")
    server = start_server("--tls-cert", cert, "--tls-key", key, "--keys-file", keys)
    tls = grpc.ssl_channel_credentials(cert.read_bytes())

    # The certificate does not cover the first name, and the second is verified under its own.
    misnamed = f"localhost:{server.port}"
    with tenure.Client(f"{misnamed},{server.address}", tls=tls, api_key=api_key) as client, client.lock(name):
        with pytest.raises(tenure.PermissionDeniedError):
            client.create_session()
    with tenure.Client(server.address, tls=tls, api_key="wrong") as client, pytest.raises(tenure.UnauthenticatedError):
        client.acquire(name)
    for address, credentials in (misnamed, tls), (server.address, grpc.ssl_channel_credentials()):
        with tenure.Client(address, tls=credentials, api_key=api_key, retry_for=0.1) as client:
            with pytest.raises(tenure.UnavailableError):
                state(client, name)


def test_a_call_says_why_no_server_is_ready(own_redis, tmp_path):
    server = Server(tmp_path, own_redis)

    def failure(client):
        with pytest.raises(tenure.UnavailableError) as caught:
            state(client, "door")
        return str(caught.value)

    try:
        with tenure.Client(server.address, retry_for=0.01) as client:
            own_redis.kill()
            assert "Redis" in eventually(lambda: (text := failure(client)).startswith("no server is ready: ") and text)
    finally:
        server.kill()
