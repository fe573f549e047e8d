"""Linux 6.1, the oldest kernel that Levee supports, under QEMU."""

import json
from pathlib import Path

import pytest

from tools.lab.build import built
from tools.lab.guest import boot
from tools.lab.levee import Stats

STEPS = {
    "release": "uname -r",
    "attach": "ip link set dev eth0 up; ip link set dev eth0 xdp obj levee.bpf.o sec xdp",
    "link": "ip -json link show dev eth0",
    "driver": "basename $(readlink /sys/class/net/eth0/device/driver)",
    "lab": """
        ip netns add client
        ip link add edge0 type veth peer name client0 netns client
        ip netns exec client ethtool --offload client0 gro on tx off
        ip address add 198.18.0.1/24 dev edge0
        ip -n client address add 198.18.0.2/24 dev client0
        ip link set lo up
        ip link set edge0 up
        ip -n client link set client0 up
        mkdir www
        seq 100000 >www/numbers
        httpd -p 127.0.0.1:8080 -h /www
    """,
    "start": """
        echo 110 >/proc/sys/vm/nr_hugepages
        levee run --dev edge0 --listen 198.18.0.1:80 --upstream 127.0.0.1:8080 >levee.log 2>&1 &
        until grep -qx 'levee: ready' levee.log; do
            kill -0 $! || { cat levee.log; exit 1; }
            sleep 0.2
        done
    """,
    "fetch": """
        ip netns exec client timeout 60 wget -q http://198.18.0.1/numbers || cat levee.log
        cmp numbers www/numbers
    """,
    "stats": "levee stats --dev edge0 --json | tr -d '\\n'",
    "status": "levee status --json",
    "free_huge_pages": "cat /sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages",
}


@pytest.fixture(scope="module")
def output_of():
    """Boots once. Gives a step's output, and fails with it if the step failed."""
    programs = [Path("/bin/ip"), Path("/sbin/ethtool"), built("levee")]
    steps = boot("linux-6.1", STEPS, programs, files=[built("levee.bpf.o")])

    def output(name):
        if steps[name].status != 0:
            pytest.fail(f"`{name}` failed in the guest:\n{steps[name].output}", pytrace=False)
        return steps[name].output

    return output


def test_ip_link_attaches_the_filter_to_virtio_net(output_of):
    assert output_of("release").startswith("6.1.")
    assert output_of("driver") == "virtio_net\n"
    output_of("attach")  # a failure shows the verifier's log
    [link] = json.loads(output_of("link"))
    assert link["xdp"]["mode"] == 1  # XDP_ATTACHED_DRV
    assert link["xdp"]["prog"]["id"] > 0


def test_a_request_is_proxied_over_af_xdp(output_of):
    for step in ("lab", "start", "fetch"):
        output_of(step)
    stats = Stats(json.loads(output_of("stats")))
    assert stats.by("levee_connections_total", "transport") == {"xdp": 1, "kernel": 0}
    assert stats.by("levee_http_requests_total", "code") == {"200": 1}


def test_reserved_huge_pages_are_used(output_of):
    """Here, because reserving them on the machine itself is not the lab's to do."""
    [worker] = json.loads(output_of("status"))["workers"]
    assert worker["pages"] == "hugetlb"
    assert (110 - int(output_of("free_huge_pages"))) * 2**21 == worker["memory_bytes"]
