# SPDX-License-Identifier: GPL-2.0
"""Adding, renaming and deleting links, and the netdevs and addresses that they work with."""

import re
from functools import partial

import pytest

from ..harness.guest import Guest, in_background, repeating
from ..harness.waiting import eventually
from ..lib.device import DEBUGFS, Device
from ..lib.disk import IO_LENGTH, IO_OFFSET, Disk, Medium, connect
from ..lib.fixtures import each_transport, with_fresh_module
from ..lib.link import Link, with_peer


@pytest.fixture(autouse=True)
def _netdevs(guest: Guest) -> None:
    guest.load("veth")
    guest.batch("ip", "link add net0 up type veth peer name net1", "link set net1 up")


def add_command(name: str, netdev: str) -> str:
    return f"rdma link add {name} type rsig netdev {netdev}"


def add(guest: Guest, name: str = "rsig0", netdev: str = "net0", netns: str = "") -> Device:
    device = Device(guest, name, netdev, netns=netns)
    device.add()
    return device


def add_in_a_namespace(guest: Guest) -> Device:
    guest.run("ip netns add far")
    guest.run("ip -netns far link add net2 up type veth peer name net3")
    return add(guest, "rsig0", "net2", "far")


def add_rxe(guest: Guest) -> Device:
    device = Device(guest, "rxe0", "net1", "rxe")
    device.add()
    return device


def links(guest: Guest) -> dict[str, str]:
    return dict(re.findall(r"^link (\S+)/1 .* (\S+) *$", guest.run("rdma link show"), re.M))


def sockets(guest: Guest, prefix: str = "", options: str = "") -> str:
    return guest.run(f"{prefix} ss --no-header --udp --all {options} sport = 4791")


def await_free_port(guest: Guest) -> None:
    eventually(lambda: not sockets(guest))


def test_add_loads_the_module_and_delete_undoes_it(guest):
    guest.unload("rdma_rsig")
    guest.run(add_command("rsig0", "net0"))
    assert links(guest) == {"rsig0": "net0"}
    assert guest.has_module("rdma_rsig") and guest.exists(f"{DEBUGFS}/rsig0/corrupt")
    Device(guest, "rsig0").delete()
    await_free_port(guest)


def test_state_follows_the_netdev(guest):
    def await_state(state: str) -> None:
        eventually(lambda: f"state {state} " in guest.run("rdma link show rsig0/1"))

    add(guest)
    await_state("ACTIVE")
    guest.run("ip link set net0 down")
    await_state("DOWN")
    guest.run("ip link set net0 up")
    await_state("ACTIVE")


@with_fresh_module
def test_duplicate_name_is_refused(guest):
    device, log = add(guest), guest.log.watch()
    guest.fails("File exists", add_command("rsig0", "net1"))
    assert log.lines("rdma_rsig: .*name is taken")
    assert links(guest) == {"rsig0": "net0"}
    assert device.rule == "off"
    device.delete()
    await_free_port(guest)


def test_second_link_on_a_netdev_is_refused(guest):
    add(guest)
    guest.fails("File exists", add_command("rsig1", "net0"))
    assert links(guest) == {"rsig0": "net0"}


@with_fresh_module
def test_racing_adds_do_not_blame_rxe(guest):
    """One of each pair wins, and the other is told the truth."""
    log = guest.log.watch()
    for _ in range(10):
        racers = [
            in_background(partial(guest.attempt, add_command(name, "net0")))
            for name in ("rsig0", "rsig1")
        ]
        assert sorted("File exists" in racer.result().text for racer in racers) == [False, True]
        (winner,) = guest.names("/sys/class/infiniband/*")
        Device(guest, winner).delete()
    assert not log.lines("rxe|UDP port")


def test_parent_names_the_netdev(guest):
    guest.run("ip link add net2 type veth peer name net3")
    parent = f"{add(guest, netdev='net2').sysfs}/parent"
    assert guest.read(parent) == "net2"
    guest.run("ip link set net2 name net4")
    assert guest.read(parent) == "net4"


def test_debugfs_follows_a_rename(guest):
    device = add(guest)
    device.inject("data send")
    rule = device.rule
    guest.run("rdma dev set rsig0 name storage")
    old, new = Device(guest, "storage"), add(guest, netdev="net1")
    assert guest.names(f"{DEBUGFS}/*") == ["rsig0", "software_path", "storage"]
    assert (old.rule, new.rule) == (rule, "off")
    old.delete()
    new.delete()
    assert guest.names(f"{DEBUGFS}/*") == ["software_path"]


def test_debugfs_tells_namesakes_apart_by_their_index(guest):
    first = add(guest)

    def share_devices(mode: str) -> None:
        # The core refuses while another namespace exists, and one takes a while to go.
        eventually(lambda: guest.attempt("rdma system set netns", mode).status == 0)

    share_devices("exclusive")
    guest.defer(share_devices, "shared")
    guest.run("ip netns add far")
    guest.defer(guest.run, "ip netns delete far")
    guest.run("ip -netns far link add net2 up type veth peer name net3")
    guest.run(f"ip netns exec far {add_command('rsig0', 'net2')}")

    index = guest.run("ip netns exec far rdma dev show rsig0").split(":")[0]
    second = Device(guest, f"rsig0.{index}")
    assert guest.names(f"{DEBUGFS}/*") == ["rsig0", second.name, "software_path"]
    second.inject("data send")
    assert (first.rule, second.rule) == ("off", "data send block=0")
    guest.run("ip netns exec far rdma link delete rsig0")
    assert guest.names(f"{DEBUGFS}/*") == ["rsig0", "software_path"]


@with_fresh_module
def test_card_on_the_netdev_is_named(guest):
    """Also when the card's netdev is below ours."""
    guest.run("ip link add above link net0 type macvlan")
    guest.load("rdma_card", "netdev=net0")
    guest.defer(guest.unload, "rdma_card")
    for netdev, warnings in ("net0", 1), ("above", 1), ("net1", 0):
        log = guest.log.watch()
        add(guest, netdev=netdev).delete()
        pattern = f"rsig0: {netdev} already has .* card0, .*4791.*enable_roce"
        assert len(log.lines(pattern)) == warnings


def test_non_ethernet_netdev_is_refused(guest):
    guest.load("tun")
    guest.run("ip tuntap add tun0 mode tun")
    for netdev in "tun0", "lo":
        guest.fails("Invalid argument", add_command("rsig0", netdev))
    assert links(guest) == {}


def test_vlans_share_the_link_below_them(guest):
    def listening() -> list[str]:
        return sorted(re.findall("%([^:]*)", sockets(guest, options="-4")))

    guest.run("ip link add vlan5 link net0 type vlan id 5")
    guest.run("ip link add vlan6 link net1 type vlan id 6")
    guest.fails("not supported", add_command("rsig0", "vlan5"))
    device = add(guest)
    guest.run("ip link add vlan7 link net0 type vlan id 7")
    assert listening() == ["net0", "vlan5", "vlan7"]

    disk = connect(Link(device, device, vlans=("vlan7", "vlan7")), "nvme")
    disk.expect_protected_io()
    disk.disconnect()

    guest.run("ip link delete vlan5")
    assert listening() == ["net0", "vlan7"]
    device.delete()
    await_free_port(guest)


@pytest.mark.parametrize(
    "command", ["netns delete far", "-netns far link set net2 netns 1"], ids=["deleted", "moved"]
)
def test_sockets_do_not_outlive_their_namespace(guest, command):
    device = add_in_a_namespace(guest)
    assert "4791" in sockets(guest, "ip netns exec far")
    guest.run(f"ip {command}")
    eventually(device.is_gone)
    guest.attempt("ip netns delete far")
    guest.attempt("ip link delete net2")
    guest.unload("rdma_rsig")


def test_netdev_can_move_in_with_rxe(guest):
    """The link goes, but its netdev must arrive whole where the port is taken."""
    device, rxe = add_in_a_namespace(guest), add_rxe(guest)
    guest.run("ip -netns far link set net2 netns 1")
    eventually(device.is_gone)
    guest.batch("ip", "address add 198.51.100.1/24 dev net2", "link delete net2")
    rxe.delete()
    await_free_port(guest)


@with_fresh_module
def test_udp_port_held_by_rxe_is_refused(guest):
    rxe, log = add_rxe(guest), guest.log.watch()
    guest.fails("Address already in use", add_command("rsig0", "net0"))
    assert log.lines("rdma_rsig: .*UDP port 4791.*rdma_rxe")
    assert links(guest) == {"rxe0": "net1"}
    rxe.delete()
    await_free_port(guest)
    add(guest)


def test_links_work_side_by_side_and_outlive_each_other(guest):
    first, second = add(guest), add(guest, "rsig1", "net1")
    assert links(guest) == {"rsig0": "net0", "rsig1": "net1"}
    iser = connect(Link(first, first, "198.51.100.1"), "iser", medium=Medium(pi_type=3))
    nvme = connect(Link(second, second), "nvme")
    meters, rounds = {disk: disk.link.meter() for disk in (iser, nvme)}, {iser: 0, nvme: 0}

    def exchange(disk: Disk) -> None:
        disk.expect_data(IO_OFFSET, disk.write_random())
        rounds[disk] += 1

    with repeating(lambda: exchange(iser)), repeating(lambda: exchange(nvme)):
        eventually(lambda: min(rounds.values()) >= 3)
    for disk, meter in meters.items():
        disk.expect_blocks_protected(meter, 2 * rounds[disk] * IO_LENGTH // 512)

    iser.disconnect()
    first.delete()
    nvme.expect_protected_io()


@each_transport
def test_io_is_protected_over_ipv6(guest, transport):
    device = add(guest)
    disk = connect(Link(device, device, "2001:db8::1"), transport)
    assert any("dst-addr 2001:db8::1:" in line for line in device.connections())
    disk.expect_protected_io()


def test_io_is_protected_in_another_namespace(guest, conformance):
    """The stock PI ULPs stay in the first namespace, so this takes the conformance module."""
    conformance.passes_block_for_block(with_peer(guest).initiator, "immediate_pi", "peer=rsig0")
