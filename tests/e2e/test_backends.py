"""Backends that are kept alive, dead, silent, busy or wrong."""

from collections import Counter

import pytest

from support.wire import GET, OK, post, request, response
from tools.lab.errors import wait_until


def test_one_backend_connection_serves_many_clients(site):
    site.start()
    for _ in range(20):
        site.exchange(request("Connection: close"))
    assert len(site.backend.connections) == 1
    assert site.count("levee_backend_connections_total") == 1


def test_a_backend_that_says_close_is_not_used_again(site):
    site.start()
    received, answer = site.exchange(response=response("Connection: close", "Content-Length: 0"))
    assert received.connection.ending() in {"closed", "reset"}
    site.assert_serves(answer.connection)
    assert len(site.backend.connections) == 2


def test_an_idle_backend_connection_is_closed(site):
    site.start(app={"idle_timeout": "200ms"})
    received, _ = site.exchange()
    assert received.connection.ending() == "closed"


def test_a_get_is_retried_when_a_kept_connection_closes_under_it(site):
    site.start()
    site.assert_serves()
    client = site.connect().send(request(target="/again"))
    site.backend.receive().connection.close()
    assert site.backend.answer().target == "/again"
    assert client.read().status == 200
    assert site.count("levee_backend_retries_total") == 1


def test_a_post_that_the_backend_may_have_seen_is_not(site):
    site.start()
    site.assert_serves()
    client = site.connect().send(post("Content-Length: 3") + "pay")
    site.backend.receive().connection.close()
    assert client.read().status == 502
    assert site.backend.is_quiet()


def test_a_dead_backend_gives_502_until_it_is_back(site):
    site.start()
    site.backend.close()
    answer = site.connect().send(GET).read()
    assert answer.status == 502
    assert answer["Content-Type"][0].startswith("text/plain")
    assert site.count("levee_backend_errors_total", reason="unreachable") >= 1

    site.backend = site.add_backend(site.backend.address.port)
    site.assert_serves()


def test_a_silent_backend_gives_504(site):
    site.start(app={"response_timeout": "1s"})
    client = site.connect().send(GET)
    received = site.backend.receive()
    assert client.read().status == 504
    assert received.connection.ending() in {"closed", "reset"}  # a late answer goes to nobody
    assert site.count("levee_backend_errors_total", reason="timeout") == 1


def test_a_backend_that_never_completes_the_handshake_gives_504(site, lab):
    site.start(app={"connect_timeout": "300ms"})
    lab.edge.filter_packets("input", f"tcp dport {site.backend.address.port} drop")
    assert site.connect().send(GET).read().status == 504


BAD_RESPONSES = {
    "not HTTP": "SSH-2.0-OpenSSH_9.2\r\n\r\n",
    "two lengths": response("Content-Length: 2", "Content-Length: 3") + "ok!",
    "a folded header": response("X-Note: a", " b", "Content-Length: 0"),
    "a head over the limit": response("X-Note: " + "a" * 70_000, "Content-Length: 0"),
}


@pytest.mark.parametrize("text", BAD_RESPONSES.values(), ids=BAD_RESPONSES)
def test_a_bad_response_gives_502(site, text):
    site.start()
    received, answer = site.exchange(response=text)
    assert answer.status == 502
    assert received.connection.ending() in {"closed", "reset"}
    assert site.count("levee_backend_errors_total", reason="bad_response") == 1


CUT_SHORT = {
    "by length": (response("Content-Length: 10") + "hello", "close"),
    "in chunks": (response("Transfer-Encoding: chunked") + "5\r\nhello\r\n", "close"),
    "until close": (response() + "hello", "reset"),
}


@pytest.mark.parametrize(("text", "end"), CUT_SHORT.values(), ids=CUT_SHORT)
def test_a_response_cut_short_never_looks_whole(site, text, end):
    site.start()
    client = site.connect().send(GET)
    server = site.backend.answer(text).connection
    answer = client.read_head()
    getattr(server, end)()
    with pytest.raises((EOFError, ConnectionResetError)):
        answer.with_body()


def test_bytes_after_a_response_reach_no_other_client(site):
    site.start()
    received, answer = site.exchange(response=OK + response("Content-Length: 6") + "poison")
    assert answer.body == b"ok"
    site.assert_serves()
    assert site.backend.connections[-1] is not received.connection


def test_an_answer_that_comes_before_the_whole_body_is_passed_on(site):
    site.start()
    client = site.connect().send(post("Content-Length: 1000000") + "x" * 100_000)
    server = site.backend.receive_head().connection
    server.send(response("Content-Length: 0", "Connection: close", status="413 Too Large"))
    assert client.read().status == 413


def test_requests_wait_for_a_free_connection(site):
    site.start(app={"connections": 1})
    clients = [site.connect().send(GET) for _ in range(5)]
    wait_until(lambda: site.pools_in_use().get("sessions") == 5, "five sessions")
    for _ in clients:
        site.backend.answer()
    assert [client.read().status for client in clients] == [200] * 5
    assert len(site.backend.connections) == 1


def test_a_request_that_waits_too_long_gets_503(site):
    site.start(app={"connections": 1, "queue_timeout": "300ms"})
    first = site.connect().send(GET)
    held = site.backend.receive()
    assert site.connect().send(GET).read().status == 503
    held.connection.send(OK)
    assert first.read().status == 200
    assert site.backend.is_quiet()


def test_servers_take_turns_by_weight(site):
    heavy = site.add_backend(8081)
    site.settings["upstream.app"]["servers"].append({"address": str(heavy.address), "weight": 3})
    site.start()
    client, turns = site.connect(), Counter()
    for _ in range(16):
        client.send(GET)
        [chosen] = wait_until(
            lambda: [each for each in (site.backend, heavy) if not each.is_quiet()], "a request"
        )
        chosen.answer()
        assert client.read().status == 200
        turns[chosen] += 1
    assert turns == {site.backend: 4, heavy: 12}


def test_a_server_that_cannot_be_reached_is_passed_over(site):
    site.settings["upstream.app"]["servers"].insert(0, "127.0.0.1:8081")
    site.start()
    for _ in range(4):
        received, answer = site.exchange(post("Content-Length: 5") + "hello")
        assert (received.body, answer.status) == (b"hello", 200)
    assert site.count("levee_backend_errors_total", reason="unreachable") >= 1
