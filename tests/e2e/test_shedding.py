"""A full pool refuses new work, counts it, and serves again once there is room."""

import os
import signal
import socket
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress

import pytest

from support.wire import GET, post
from tools.lab.errors import wait_until
from tools.lab.nginx import LARGE_BODY, LARGE_TARGET
from tools.lab.traffic import Wrk, curl


def outcome(client, text):
    """The status of the answer to `text`, or "reset"."""
    try:
        return client.send(text).read().status
    except ConnectionError:
        return "reset"


def test_connections_over_the_limit_are_reset(site):
    site.start(memory={"connections": 8})
    admitted = [site.connect() for _ in range(8)]
    for client in admitted:
        site.assert_serves(client)
    assert site.count("levee_shed_total") == 0

    for _ in range(3):
        with pytest.raises(ConnectionResetError):
            site.connect().send(GET).read()
    assert site.count("levee_shed_total") >= 3
    assert site.backend.is_quiet()
    for client in admitted:
        site.assert_serves(client)

    admitted.pop().close()
    wait_until(lambda: site.pools_in_use().get("sessions") == 7, "a session to end")
    site.assert_serves()


@contextmanager
def paused(engine):
    """Whatever is sent meanwhile reaches the workers in one burst."""
    os.kill(engine, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(engine, signal.SIGCONT)


@pytest.mark.parametrize("burst", [False, True], ids=["one by one", "in a burst"])
def test_requests_are_shed_when_buffers_run_low(site, lab, burst):
    site.start_with_nginx(memory={"buffers": "1MiB"})

    # A body this short is gathered whole, so each client ties up its share until it is finished.
    length, roomy = 60_000, [(socket.SOL_SOCKET, socket.SO_SNDBUF, 200_000)]
    clients = []
    with paused(site.engine_pid()) if burst else nullcontext():
        for _ in range(64):
            with suppress(ConnectionError):
                client = site.connect(options=roomy)
                clients.append(client.send(post(f"Content-Length: {length}") + "x" * (length - 1)))
    site.wait_for_count("levee_shed_total", pool="pages")

    outcomes = Counter(outcome(client, "x") for client in clients)
    assert outcomes.keys() <= {200, 503, "reset"}
    assert 0 < outcomes[200] < 64, outcomes

    for client in clients:
        client.close()
    site.wait_for_empty_pools()
    assert curl(lab, site.address.url(LARGE_TARGET)) == LARGE_BODY


def test_overload_of_small_pools_leaks_nothing(site, lab):
    site.start_with_nginx(memory={"buffers": "1MiB", "connections": 128})
    report = Wrk(lab, site.address.url(LARGE_TARGET), connections=512, seconds=2).report()
    assert report.failures > 0
    assert site.count("levee_http_requests_total", code="200") > 0
    assert site.count("levee_shed_total") > 0

    site.wait_for_empty_pools()
    assert curl(lab, site.address.url(LARGE_TARGET)) == LARGE_BODY
