"""Requests that Levee must refuse, and odd ones that it must not."""

import pytest

from support.wire import GET, head, post, request

CHUNKED = post("Transfer-Encoding: chunked")
SMUGGLED = request(target="/smuggled")

AMBIGUOUS = {
    "two lengths": post("Content-Length: 0", "Content-Length: 5") + "hello",
    "a list of lengths": post("Content-Length: 0, 5") + "hello",
    "a signed length": post("Content-Length: +5") + "hello",
    "a length that overflows": post(f"Content-Length: {2**64 + 5}") + "hello",
    "length, then chunked": post("Content-Length: 5", "Transfer-Encoding: chunked") + "0\r\n\r\n",
    "chunked, then length": post("Transfer-Encoding: chunked", "Content-Length: 5") + "0\r\n\r\n",
    "chunked is not last": post("Transfer-Encoding: chunked, identity") + "0\r\n\r\n",
    "chunked in HTTP/1.0": head("POST / HTTP/1.0", "Transfer-Encoding: chunked") + "0\r\n\r\n",
    "a folded header": post("X-Note: a", " Content-Length: 5") + "hello",
    "a bare CR": post("X-Note: a\rContent-Length: 5") + "hello",
    "a NUL in a value": request("X-Note: a\0b"),
    "space before a colon": post("Content-Length : 5") + "hello",
    "tab before a colon": post("Transfer-Encoding\t: chunked") + "0\r\n\r\n",
    "a chunk size that is not hex": CHUNKED + "0x5\r\nhello\r\n0\r\n\r\n",
    "a chunk size that overflows": CHUNKED + "10000000000000005\r\nhello\r\n0\r\n\r\n",
    "a bad size after a good chunk": CHUNKED + "5\r\nhello\r\n-1\r\n\r\n",
    "a chunk longer than its size": CHUNKED + "3\r\nhello\r\n0\r\n\r\n",
    "a lone LF after a chunk size": CHUNKED + "5\nhello\r\n0\r\n\r\n",
    "two hosts": request("Host: example.net"),
    "no host": head("GET / HTTP/1.1"),
    "a space in the target": request(target="/a b"),
}


def assert_refused(site, client, status):
    """It gets that status and a close, and the next request is the first that a backend sees."""
    answer = client.read()
    assert answer.status == status
    assert answer["Connection"] == ["close"]
    assert answer["Content-Type"][0].startswith("text/plain")
    assert answer.body.strip()
    assert client.ending() == "closed"

    received, _ = site.exchange(request(target="/next"))
    assert received.start_line == "GET /next HTTP/1.1"
    assert site.backend.is_quiet()


@pytest.mark.parametrize("text", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_ambiguous_framing_gets_400_and_reaches_no_backend(site, text):
    site.start()
    assert_refused(site, site.connect().send(text + SMUGGLED), 400)
    assert site.count("levee_http_requests_total", code="400") == 1


def test_a_bad_chunk_that_comes_late_still_reaches_no_backend(site):
    site.start()
    client = site.connect().send(post("Transfer-Encoding: chunked", "Expect: 100-continue"))
    assert client.read_head().status == 100  # so the head has been taken, alone
    assert_refused(site, client.send("5\r\nhello\r\nzz\r\n" + SMUGGLED), 400)


def test_a_bad_chunk_in_a_streamed_body_never_completes_the_request(site):
    site.start()
    client = site.connect().send(CHUNKED + "20000\r\n" + "x" * 0x20000 + "\r\n")
    received = site.backend.receive_head()
    client.send("zz\r\n0\r\n\r\n" + SMUGGLED)

    body = bytearray()
    with pytest.raises((EOFError, ConnectionResetError)):
        body.extend(byte for piece in received.pieces() for byte in piece)
    assert b"smuggled" not in body + received.connection.unread
    received.connection.close()
    assert_refused(site, client, 400)


def test_a_bad_request_does_not_take_the_good_one_before_it(site):
    site.start()
    client = site.connect().send(GET + AMBIGUOUS["two lengths"] + SMUGGLED)
    assert site.backend.answer().target == "/"
    assert client.read().status == 200
    assert_refused(site, client, 400)


TOO_LARGE = {
    "target": (request(target="/" + "a" * 8192), 414),
    "unfinished target": ("GET /" + "a" * 40_000, 414),
    "field": (request("Cookie: " + "a" * 32768), 431),
    "unfinished head": (GET[:-2] + ("X-Note: " + "a" * 1000 + "\r\n") * 40, 431),
    "field count": (request(*(f"X-{number}: a" for number in range(128))), 431),
}


@pytest.mark.parametrize(("text", "status"), TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_head_over_the_limit_is_refused(site, text, status):
    site.start()
    assert_refused(site, site.connect().send(text), status)


def test_a_head_at_every_limit_is_served(site):
    site.start()
    target = "/" + "a" * 8191
    fields = [f"X-{number}: a" for number in range(126)]
    cookie = "a" * (32768 - len(request(*fields, "Cookie: ", target=target)))
    received, answer = site.exchange(request(*fields, f"Cookie: {cookie}", target=target))
    assert (received.target, received["Cookie"], answer.status) == (target, [cookie], 200)


def test_the_limits_are_settings(site):
    site.start(http={"max_head": "2KiB", "max_target": "1KiB", "max_fields": 8})
    assert_refused(site, site.connect().send(request(target="/" + "a" * 1024)), 414)
    assert_refused(site, site.connect().send(request("Cookie: " + "a" * 2048)), 431)
    assert_refused(site, site.connect().send(request(*["Accept: a"] * 8)), 431)


def test_a_head_that_never_ends_gets_408(site):
    site.start(http={"head_timeout": "1s"})
    assert_refused(site, site.connect().send("GET / HTTP/1.1\r\nHo"), 408)


def test_a_lone_lf_in_the_head_is_sent_on_as_crlf(site):
    site.start()
    # The scripted peers refuse a lone LF themselves.
    received, answer = site.exchange(
        "GET / HTTP/1.1\nHost: example.com\nX-Note: a\r\nAccept: b\n\n",
        "HTTP/1.1 200\nX-Note: c\nContent-Length: 2\n\nok",
    )
    assert (received["X-Note"], received["Accept"]) == (["a"], ["b"])
    assert (answer.status, answer["X-Note"], answer.body) == (200, ["c"], b"ok")


def test_what_browsers_leave_unescaped_is_accepted(site):
    site.start()
    target, cookie = "/café?a[]={b}|^", 'cart={"items": ["é", 2]}'
    received, _ = site.exchange(request(f"Cookie: {cookie}", target=target))
    assert (received.target, received["Cookie"]) == (target, [cookie])


def test_strict_alphabets_refuse_it(site):
    site.start(http={"alphabets": "strict"})
    assert_refused(site, site.connect().send(request(target="/?a={b}|^")), 400)
