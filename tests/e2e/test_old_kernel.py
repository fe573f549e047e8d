"""Linux 6.1, the oldest kernel that Levee supports, under QEMU."""

import json
from pathlib import Path

import pytest

from tools.lab.build import built
from tools.lab.guest import boot

STEPS = {
    "release": "uname -r",
    "attach": "ip link set dev eth0 up; ip link set dev eth0 xdp obj levee.bpf.o sec xdp",
    "link": "ip -json link show dev eth0",
    "driver": "basename $(readlink /sys/class/net/eth0/device/driver)",
}


@pytest.fixture(scope="module")
def output_of():
    """Boots once. Gives a step's output, and fails with it if the step failed."""
    steps = boot("linux-6.1", STEPS, programs=[Path("/bin/ip")], files=[built("levee.bpf.o")])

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
