"""Real clients under load: on one queue and four, over IPv4 and IPv6, over both transports."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from support import procfs, wire
from support.site import Site, both_ip_versions, one_and_four_queues, xdp_only
from support.streams import MIB, digest, pattern, pattern_digest
from tools.lab.build import built
from tools.lab.errors import wait_until
from tools.lab.levee import Levee
from tools.lab.network import Lab
from tools.lab.nginx import LARGE_BODY, LARGE_TARGET, SMALL_BODY, start_origin
from tools.lab.traffic import CURL, Flood, Wrk, curl

GIB = 1024 * MIB


@contextmanager
def piped_curl(site, *options):
    command = site.lab.client.command(*CURL, "--fail", "--max-time", "240", *options)
    with subprocess.Popen(
        [*command, site.address.url("/body")], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            yield process
            assert process.wait(30) == 0
        finally:
            process.kill()


def download(site, length):
    def serve():
        connection = site.backend.receive().connection
        connection.send(wire.response(f"Content-Length: {length}")).send_all(pattern(length))

    with piped_curl(site) as client:
        served = site.in_background(serve)
        received = digest(iter(lambda: client.stdout.read1(MIB), b""))
    served.result()
    return received


def upload(site, length):
    def serve():
        request = site.backend.receive_head()
        received = digest(request.pieces())
        request.connection.send(wire.OK)
        return received

    by_length = ("--header", "Transfer-Encoding:", "--header", f"Content-Length: {length}")
    with piped_curl(site, "--upload-file", "-", *by_length) as client:
        served = site.in_background(serve)
        client.stdin.writelines(pattern(length))
        client.stdin.close()
        assert client.stdout.read() == b"ok"
    return served.result()


def start_other_service(site, ip_version):
    """Stands for SSH: a server of the host's own, on the listener's address."""
    address = site.lab.edge.endpoint(2222, ip_version)
    start_origin(site.lab, address, name="other")
    return address


@one_and_four_queues
@both_ip_versions
def test_a_gibibyte_each_way_arrives_whole_in_flat_memory(site):
    site.start()
    site.assert_serves()
    processes = (site.levee.process.pid, site.engine_pid())
    before = sum(map(procfs.peak_resident_bytes, processes))

    assert download(site, GIB) == pattern_digest(GIB)
    assert upload(site, GIB) == pattern_digest(GIB)

    assert sum(map(procfs.peak_resident_bytes, processes)) - before < 4 * MIB
    assert site.count("levee_shed_total") == 0


@one_and_four_queues
@both_ip_versions
def test_4096_connections_see_no_error_and_leave_the_pools_empty(site, lab, ip_version):
    other = start_other_service(site, ip_version)
    site.levee = Levee(lab, ["prlimit", "--nofile=1024:", built("levee")])  # a login's usual limit
    # wrk ends in a burst of resets. Nobody sends a lost one again, so only a deadline can clear up.
    site.start_with_nginx(http={"idle_timeout": "8s"})

    wrk = Wrk(lab, site.address.url(), connections=4096, seconds=5)
    wrk.process.wait_until(lambda: site.pools_in_use().get("sessions") == 4096, "connect in full")
    on_edge = lab.edge.sockets("established", "sport = 80")
    on_client = lab.client.sockets("established", "dport = 80")
    assert curl(lab, other.url()) == SMALL_BODY
    assert wrk.process.running(), "the run was over before it had been looked at"
    report = wrk.report()

    assert len(on_client) == 4096
    assert len(on_edge) == (0 if site.transport == "xdp" else 4096)
    assert not report.failures, report.errors
    assert report.requests >= 4096

    stats = site.levee.stats()
    assert stats.total("levee_http_requests_total", code="200") >= report.requests
    assert stats.total("levee_connections_total", transport=site.transport) >= 4096
    assert stats.total("levee_shed_total") == 0
    if site.transport == "xdp":
        admitted = stats.by("levee_xdp_packets_total", "queue", reason="admitted")
        assert sum(count > 0 for count in admitted.values()) == lab.queues
    site.wait_for_empty_pools()


@one_and_four_queues
@both_ip_versions
def test_the_host_stays_reachable_after_kill_9(site, lab, ip_version):
    other = start_other_service(site, ip_version)
    site.start_with_nginx()
    session = site.connect(other)
    wrk = Wrk(lab, site.address.url(), connections=16, seconds=30)
    site.wait_for_count("levee_http_requests_total", at_least=100)
    assert session.send(wire.GET).read().status == 200

    engine = site.engine_pid()
    site.levee.process.signal(signal.SIGSTOP)  # so that it starts no other engine
    os.kill(engine, signal.SIGKILL)
    site.levee.process.signal(signal.SIGKILL)
    assert site.levee.process.wait() == -signal.SIGKILL
    wait_until(lambda: not procfs.is_alive(engine), "the engine to end")
    wrk.process.stop()

    assert "xdp" in lab.edge.link()
    for host in (lab.client, lab.edge):  # ARP and neighbour discovery must still pass
        host.run("ip", "neighbour", "flush", "all")
    assert curl(lab, other.url()) == SMALL_BODY
    assert session.send(wire.GET).read().status == 200


@one_and_four_queues
def test_a_new_connection_for_each_request(site, lab):
    site.start_with_nginx()
    report = Wrk(lab, site.address.url(), 64, seconds=2, headers=["Connection: close"]).report()
    assert not report.failures, report.errors
    assert site.count("levee_connections_total") >= report.requests > 64


def test_large_responses_on_many_connections(site, lab):
    site.start_with_nginx()
    report = Wrk(lab, site.address.url(LARGE_TARGET), 256, seconds=2).report()
    assert not report.failures, report.errors
    assert report.received_bytes > report.requests * len(LARGE_BODY) > 0
    assert curl(lab, site.address.url(LARGE_TARGET)) == LARGE_BODY


@xdp_only
@one_and_four_queues
def test_a_syn_flood_is_answered_in_xdp_and_leaves_no_state(site, lab):
    site.start()
    flood = Flood(lab, site.address, rate=20_000, seconds=2)
    visits = 0
    while flood.process.running() and visits < 500:
        site.assert_serves()
        visits += 1
    sent = flood.sent()

    assert sent > 1000
    site.wait_for_count("levee_xdp_packets_total", sent + visits, verdict="tx", reason="syn_cookie")
    assert site.count("levee_xdp_packets_total", reason="admitted") == visits > 0
    assert site.count("levee_connections_total") == visits
    assert not lab.edge.sockets("syn-recv", "sport = 80")


@pytest.fixture(scope="session")
def site_after_load():
    """Stays up through the whole run, so that other tests fill the minute of TIME-WAIT."""
    with Lab(queues=4) as lab:
        site = Site(lab, "xdp", 4).start_with_nginx()
        Wrk(lab, site.address.url(), 64, seconds=1, headers=["Connection: close"]).report()
        wait_until(lambda: "time_wait" in site.pools_in_use(), "connections in TIME-WAIT")
        yield site


@pytest.mark.first
def test_closed_connections_hold_only_a_time_wait_record(site_after_load):
    site_after_load.wait_for_empty_pools()
    assert site_after_load.pools_in_use().keys() == {"time_wait"}


@pytest.mark.last
def test_time_wait_drains(site_after_load):
    wait_until(lambda: not site_after_load.pools_in_use(), "TIME-WAIT to drain", seconds=150)
    assert curl(site_after_load.lab, site_after_load.address.url()) == SMALL_BODY
    site_after_load.assert_ends_clean()
