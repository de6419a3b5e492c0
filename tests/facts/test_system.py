"""The system, storage, processes and the network, on a real host."""

import json
import os
import re
from contextlib import contextmanager

import pytest

from handrail.masking import MASK

# Answers until /run/freeze exists. Then it takes requests and keeps them, so that no signal frees the asker.
FREEZING = """
import os, stat, time, fusepy as fuse
class Freezing(fuse.Operations):
    def statfs(self, path):
        while os.path.exists("/run/freeze"):
            time.sleep(0.05)
        return {}
    def getattr(self, path, fh=None):
        return self.statfs(path) | {"st_mode": stat.S_IFDIR | 0o755, "st_nlink": 2}
fuse.FUSE(Freezing(), "/mnt/far away", foreground=True, allow_other=True, attr_timeout=0)
"""


@contextmanager
def meanwhile(host, do, undo):
    host.run(do)
    try:
        yield
    finally:
        host.run(undo)


def without(host, program):
    return meanwhile(host, f"mv /usr/bin/{program} /root/", f"mv /root/{program} /usr/bin/")


def mounts(client, **arguments):
    return {
        row["target"]: row
        for row in client.ok("get_disk_usage", host="web1", **arguments).data["filesystems"]
    }


def test_the_system_is_described_in_its_own_time_zone(client, host):
    with meanwhile(
        host,
        "touch /run/reboot-required; echo 'export TZ=XXX-5:30' >/home/plain/.bashrc",
        ": >/home/plain/.bashrc",
    ):
        about = client.ok("get_system_information", host="web1-plain").data
        files = client.ok("list_files", host="web1-plain", path="/etc", order_by="modified").data
    assert (about["hostname"], about["os_version"], about["kernel"]) == ("web1", "12", host.run("uname -r"))
    booted = int(host.run(f"date -d '{about['boot_time']} +0530' +%s"))
    assert abs(booted - int(host.run("awk '/btime/ {print $2}' /proc/stat"))) <= 5
    assert files["nodes"][0]["modified"].endswith("+05:30")
    assert about["virtualisation"] == "systemd-nspawn"
    assert "reboot-required" in about["pending_reboot"]
    assert about["clock"] == "no time daemon is running"
    assert about["pcp"]["installed"]


def test_memory_and_processors_agree_with_the_hosts_programs(client, host):
    ram = client.ok("get_memory_information", host="web1").data["ram"]
    assert ram["total"] == int(host.run("free -b").split()[7]) == ram["used"] + ram["available"]
    first = client.ok("get_cpu_information", host="web1").data
    assert first["logical_cores"] == int(host.run("getconf _NPROCESSORS_ONLN"))
    assert first["physical_cores"] == int(host.run("lscpu -p=core | grep -v '#' | sort -u | wc -l"))
    assert first["cpu_line_covers"].startswith("the last")
    host.run("timeout 0.4 sh -c 'while :; do :; done' || true")
    second = client.ok("get_cpu_information", host="web1").data
    assert second["cpu_line_covers"].startswith("the last")
    assert sum(map(float, re.findall(r"[\d.]+", second["cpu_line"]))) == pytest.approx(100, abs=0.5)


def test_a_missing_program_is_named_with_its_package(client, host):
    with without(host, "lspci"), without(host, "lsblk"):
        hardware = client.ok("get_hardware_information", host="web1").data
        assert "util-linux" in client.error("list_block_devices", host="web1")
    assert "lspci is not installed. Install the package pciutils" in hardware["lspci"]
    assert "Architecture" in hardware["lscpu"]
    devices = client.ok("list_block_devices", host="web1").data["blockdevices"]
    assert "/app1" in [device["mountpoint"] for device in devices]


def test_exhausted_inodes_come_first_and_read_only_mounts_show(client, host):
    host.run(r"""mkdir -p /mnt/{few,frozen/under} /mnt/$'a b\n1\351'; mount -t tmpfs -o nr_inodes=4 few /mnt/few
        mkdir /mnt/few/{a,b,c}; mount -t tmpfs under /mnt/frozen/under; mount -t tmpfs -o ro frozen /mnt/frozen
        mount -t tmpfs -o size=3m 'odd one' /mnt/a\ b*""")
    found = mounts(client)
    assert next(iter(found)) == "/mnt/few"
    assert [found["/mnt/few"][key] for key in ("inodes", "inodes_free", "inodes_use%", "use%")] == [
        "4",
        "0",
        "100%",
        "0%",
    ]
    assert found["/mnt/frozen"]["read_only"]
    assert not found["/app1"]["read_only"]
    assert "/mnt/frozen/under" not in found
    assert [found["/mnt/a b\n1\\xe9"][key] for key in ("source", "size")] == ["odd one", "3M"]
    assert list(mounts(client, path="/mnt/few/a")) == ["/mnt/few"]
    assert "No such file" in client.error("get_disk_usage", host="web1", path="/mnt/nothing")


def test_a_hung_mount_hides_nothing_else(connect, host, put):
    client, server = connect(host, "--command-timeout", 6), put("/srv/freezing.py", FREEZING)
    host.run(
        f"mknod -m666 /dev/fuse c 10 229; mkdir -p '/mnt/far away' /mnt/near; systemd-run -qu far python3 {server}"
    )
    host.wait_until("grep far /proc/mounts")
    with meanwhile(host, "touch /run/freeze", "rm /run/freeze; umount -l '/mnt/far away'"):
        usage = client.start("get_disk_usage", host="web1")
        one = client.start("get_disk_usage", host="web1", path="/mnt/far away")
        listing = client.start("list_directories", host="web1", path="/mnt")
        hung, *others = usage.result().structured_content["filesystems"]
        assert (hung["target"], hung["size"]) == ("/mnt/far away", None)
        assert "hung" in hung["problem"]
        assert {"/", "/app1"} <= {row["target"] for row in others if row["size"]}
        assert "in time" in one.result().content[0].text
        assert {"name": "near"} in listing.result().structured_content["nodes"]
    host.run("systemctl stop far || true")


def test_processes_show_their_units_and_no_secrets(client, host):
    host.run(f"""cp /bin/sleep $'/srv/a) R 1\\nb'; systemd-run -qu odd /srv/a\\)* 600
        systemd-run -qu keeper --uid plain sh -c 'sleep 600; :' {"x" * 140} --password 'tango foxtrot'""")
    pid = int(host.run("systemctl show --value -p MainPID keeper"))
    host.wait_until(f"grep -q tango /proc/{pid}/cmdline && pgrep -f '^/srv/a'")
    listing = client.ok("list_processes", host="web1").text
    assert re.search(rf"^{pid} plain [\d.]+ [\d.]+ \S+ [SR] keeper.service /\S*sh -c", listing, re.MULTILINE)
    assert "odd.service /srv/a) R 1\\nb 600" in listing
    assert not re.search(r"exec 3|grep|find| cat$", listing, re.MULTILINE)
    about = client.ok("get_process_info", host="web1", pid=pid).text
    assert "Unit: keeper.service\nParent: 1\n" in about
    assert about.endswith(f"--password '{MASK}'")
    assert "Open files: 3;" in about
    assert "Open files: hidden" in client.ok("get_process_info", host="web1-plain", pid=1).text
    assert "Open files: 3;" in client.ok("get_process_info", host="web1-plain", pid=pid).text
    assert " 0 match" in client.ok("list_processes", host="web1", search="tang|foxtrot").text
    assert "no such process" in client.error("get_process_info", host="web1", pid=4_999_999)


def test_among_many_processes_the_busiest_and_largest_are_shown(client, host):
    crowd = """systemd-run -qu crowd sh -c 'for _ in $(seq 300); do sleep 600 & done; wait'
        systemd-run -qu hog python3 -c 'import time; x = b"x" * 50_000_000; time.sleep(600)'
        systemd-run -qu spin sh -c 'while :; do :; done'"""
    with meanwhile(host, crowd, "systemctl stop crowd hog spin"):
        host.wait_until("[ $(pgrep -cx sleep) -ge 300 ]")
        text = client.ok("list_processes", host="web1").text
        assert " 301 match" in client.ok("list_processes", host="web1", search="crowd.service").text
    heading, _, *rows, rest = text.split("\n")
    assert "spin.service" in "".join(rows[:10])
    assert "hog.service" in text
    assert len(text) <= 10_000
    assert int(heading.split()[0]) == len(rows) + int(rest.split()[0][1:]) > 300


def test_hidden_processes_are_not_taken_for_none(client, host):
    with meanwhile(host, "mount -o remount,hidepid=2 /proc", "mount -o remount,hidepid=0 /proc"):
        assert "hidepid" in client.ok("list_processes", host="web1-plain").text
        assert "hidepid" in client.error("get_process_info", host="web1-plain", pid=1)
        assert "hidepid" not in client.ok("list_processes", host="web1-root").text


def test_ports_show_their_process_and_unit_with_ss_or_netstat(client, host):
    master = host.run("systemctl show --value -p MainPID nginx")

    def check():
        ports = client.ok("get_listening_ports", host="web1-root").text
        assert re.search(rf"^tcp \[::\]:80 nginx.*\(pid={master}\b.* nginx.service$", ports, re.MULTILINE)
        assert "connect as root" in client.ok("get_listening_ports", host="web1-plain").text
        found = client.ok("get_network_connections", host="web1-root", search="estab").text
        assert re.search(rf"tcp {host.address}:22 [\d.:]+ ESTAB", found)
        assert "0.0.0.0:80" not in found

    own = "systemd-run -qu own --uid plain python3 -m http.server -b 127.0.0.1 8123"
    with meanwhile(host, own, "systemctl stop own"):
        host.wait_until("ss -tln | grep 8123")
        ports = client.ok("get_listening_ports", host="web1-plain").text
        with without(host, "ss"):
            ports += client.ok("get_listening_ports", host="web1-plain").text
    assert len(re.findall(r"tcp 127.0.0.1:8123 python3\(pid=\d+\) own.service", ports)) == 2
    check()
    with without(host, "ss"):
        check()
        with without(host, "netstat"):
            assert "iproute" in client.error("get_listening_ports", host="web1")


def test_interfaces_come_with_routes_and_name_servers(client, host):
    host.run(
        f"echo 'nameserver 127.0.0.53' >/etc/resolv.conf; ip route add 192.0.2.0/24 via {host.address[:-1]}1"
    )
    text = client.ok("get_network_interfaces", host="web1").text
    assert re.search(rf"eth0: UP .*\n  {host.address}/24.*\n  RX \S+, [1-9]\d* packets, 0 errors", text)
    assert "192.0.2.0/24 via" in text
    assert "DNS in /etc/resolv.conf: nameserver 127.0.0.53" in text


def test_host_modes(connect, host):
    local = connect(host, "--host-mode", "LOCAL_ONLY")
    assert not any("host" in tool.input_schema["properties"] for tool in local.tools().values())
    assert local.ok("get_memory_information").data["ram"]["total"]
    assert local.ok("get_memory_information", host="localhost").data["ram"]["total"]
    assert "local-only" in local.error("get_memory_information", host="web1")
    contained = connect(host, env={"LINUX_MCP_HOST_MODE": "", "container": "podman"})
    assert "remote-only" in contained.error("get_memory_information", host="localhost")
    assert "host: required" in contained.error("get_memory_information")
    assert contained.ok("get_system_information", host="web1").data["hostname"] == "web1"


@pytest.mark.parametrize(("level", "logged"), [("debug", True), ("WARNING", False)])
def test_log_settings(connect, tmp_path, level, logged):
    client = connect(env={"LINUX_MCP_LOG_DIR": str(tmp_path / "logs"), "LINUX_MCP_LOG_LEVEL": level})
    client.ok("read_file", host="localhost", path="/etc/passwd", search="password=tango-123")
    text, lines = ((tmp_path / "logs" / name).read_text() for name in ("server.log", "server.json"))
    assert ("read_file" in text) == ("/etc/passwd" in text) == logged
    assert any(json.loads(line).get("tool") == "read_file" for line in lines.splitlines()) == logged
    assert "tango-123" not in text + lines


def test_logs_are_rotated_and_old_ones_removed(connect, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for name in ("server.log", "server.log.2020-01-01", "server.log.2020-01-02"):
        (logs / name).write_text("old\n")
    os.utime(logs / "server.log", (1_600_000_000, 1_600_000_000))
    connect("--log-dir", logs, "--log-retention-days", 2).ok("get_memory_information", host="localhost")
    assert [path.suffix[:8] for path in sorted(logs.glob("server.log.*"))] == [".2020-01", ".2020-09"]
    assert "old" not in (logs / "server.log").read_text().split()
