"""The lab's own tools: the demo, the benchmark and the flood's guards."""

import json
import signal
import sys
from pathlib import Path

import pytest

from support import procfs
from tools.bench.contenders import CONTENDERS
from tools.bench.measure import Sample
from tools.bench.report import Result
from tools.bench.rows import ROWS
from tools.lab.build import BUILD, ROOT, built
from tools.lab.traffic import Flood


class Tool:
    """Runs a tool with a temporary folder of its own, and remembers what it starts."""

    def __init__(self, lab, name, *arguments, build=BUILD):
        self._temporary = lab.folder / "tmp"
        self._temporary.mkdir()
        self._seen = set()
        environment = ("env", "-C", ROOT, f"TMPDIR={self._temporary}", f"LEVEE_BUILD={build}")
        self.process = lab.start(
            name, *environment, sys.executable, "-m", f"tools.{name}", *arguments
        )

    def watch_until(self, condition):
        def look():
            self._seen |= procfs.descendants(self.process.pid)
            return condition()

        self.process.wait_until(look, "get that far", seconds=120)

    def namespaces(self):
        return list(Path("/run/netns").glob(f"levee-{self.process.pid}-*"))

    def end(self):
        """Waits for its exit status, and checks that it has left nothing behind."""
        self.watch_until(lambda: not self.process.running())
        assert self._seen
        assert [pid for pid in self._seen if procfs.is_alive(pid)] == []
        assert self.namespaces() == []
        assert list(self._temporary.iterdir()) == []
        return self.process.wait()


def test_the_demo_holds_and_leaves_nothing_behind(lab):
    demo = Tool(lab, "demo")
    assert demo.end() == 0
    for shown in ("AF_XDP", "forged SYNs", "syn_cookie"):
        assert shown in demo.process.output()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_an_interrupted_demo_leaves_nothing_behind(lab, number):
    demo = Tool(lab, "demo")
    demo.watch_until(lambda: "wrk holds" in demo.process.output())
    assert len(demo.namespaces()) == 2
    demo.process.signal(number)
    assert demo.end() == 130


def test_a_demo_that_fails_says_so_and_leaves_nothing_behind(lab):
    lab.write("levee", "#!/bin/sh\nsleep 0.5; echo out of order; exit 1\n").chmod(0o755)
    demo = Tool(lab, "demo", build=lab.folder)
    assert demo.end() == 1
    assert "out of order" in demo.process.output()


def test_the_benchmark_runs_every_contender(lab):
    file = lab.folder / "bench.json"
    bench = Tool(lab, "bench", "--rows", "small", "--seconds", 1, "--rounds", 1, "--json", file)
    assert bench.end() == 0
    results = json.loads(file.read_text())["rows"]["small"]["contenders"]
    assert results.keys() == CONTENDERS.keys()
    for name, result in results.items():
        assert (result["failures"], result["core_microseconds"] > 0) == (0, True)
        assert f"| {name} |" in bench.process.output()


@pytest.mark.parametrize(
    ("costs", "failures", "peers", "verdict"),
    [
        ([9, 10, 90], 0, {"nginx": 30, "haproxy": 12.5, "h2o": 20}, "met"),
        ([1, 11, 12], 0, {"nginx": 30, "haproxy": 12.5, "h2o": 20}, "missed"),
        ([9, 10, 11], 1, {"nginx": 30, "haproxy": 12.5, "h2o": 20}, "missed"),
        ([9, 10, 11], 0, {"nginx": 30}, "not judged"),
    ],
)
def test_the_target_is_the_median_against_the_best_of_all_peers(costs, failures, peers, verdict):
    samples = {name: [Sample(cost, 1, 1, 0)] for name, cost in peers.items()}
    samples["levee-xdp"] = [Sample(cost, 1, 1, failures) for cost in costs]
    assert Result(ROWS["small"], samples).verdict() == verdict


def flood(lab, **changes):
    """Runs the flood on the client host. Returns its outcome and the SYNs that the edge got."""
    lab.edge.filter_packets("prerouting", "ip saddr 198.19.0.0/16 tcp flags syn counter drop")
    options = {"dev": lab.client.interface, "mac": lab.edge.mac, "address": lab.edge.ipv4}
    options |= {"port": 80, "count": 100, "rate": 1000, "seconds": 30} | changes
    arguments = [f"--{name}={value}" for name, value in options.items() if value is not None]
    outcome = lab.client.run(built("lab/flood"), *arguments, check=False)
    return outcome, lab.edge.packets_counted()["prerouting"]


def assert_refused(result, reason):
    outcome, arrived = result
    assert (outcome.returncode, arrived) == (2, 0)
    assert reason in outcome.stderr


def test_the_flood_stops_at_its_count(lab):
    outcome, arrived = flood(lab)
    assert (outcome.stdout, arrived) == ("100\n", 100)


def test_the_flood_keeps_to_its_rate_and_time(lab):
    outcome, arrived = flood(lab, count=1_000_000, rate=640, seconds=1)
    assert 0 < int(outcome.stdout) == arrived <= 640


def test_the_flood_sends_syns_that_linux_accepts(lab):
    sent = Flood(lab, lab.edge.endpoint(), rate=100, seconds=1).sent()
    counters = json.loads(lab.edge.run("nstat", "--json", "-asz").stdout)["kernel"]
    assert counters["TcpOutRsts"] == sent > 0  # nothing listens, and a bad SYN earns no reset


@pytest.mark.parametrize("bound", ["count", "rate", "seconds"])
def test_the_flood_needs_every_bound(lab, bound):
    assert_refused(flood(lab, **{bound: None}), bound)
    assert_refused(flood(lab, **{bound: 10**9}), bound)


# Every target below is an address of the edge host, so a guard that failed would harm nobody.


def test_the_flood_refuses_an_address_outside_the_labs_range(lab):
    for number, host in enumerate((lab.edge, lab.client), start=1):
        host.run("ip", "address", "add", f"192.0.2.{number}/24", "dev", host.interface)
    assert_refused(flood(lab, address="192.0.2.1"), "outside the lab's range")


def test_the_flood_refuses_an_address_that_is_not_on_the_link(lab):
    lab.edge.run("ip", "address", "add", "198.18.1.1/32", "dev", "lo")
    assert_refused(flood(lab, address="198.18.1.1"), "subnet")


def test_the_flood_refuses_an_interface_that_is_no_veth(lab):
    assert_refused(flood(lab, dev="lo"), "not a veth")


def test_the_flood_refuses_a_host_with_another_link(lab):
    lab.client.run("ip", "link", "add", "uplink0", "up", "type", "bridge")
    assert_refused(flood(lab), "uplink0")
