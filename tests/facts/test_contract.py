"""What a client of linux-mcp-server relies on, with Debian's sh and with RHEL's."""

import json

import pytest

LOG = "entries unit path lines_count"
NODES = "nodes total"
# Each tool's arguments besides the host, and its structured fields.
CALLS = {
    "get_system_information": ({}, "hostname os_name os_version kernel arch uptime boot_time pcp"),
    "get_cpu_information": ({}, "model logical_cores physical_cores frequency_mhz load_avg_1m cpu_line"),
    "get_memory_information": ({}, "ram swap"),
    "get_disk_usage": ({}, "filesystems"),
    "get_hardware_information": ({}, "lscpu lspci lsusb"),
    "list_block_devices": ({}, "blockdevices total"),
    "list_services": ({}, "result"),
    "get_service_status": ({"service_name": "nginx"}, "result"),
    "get_service_logs": ({"service_name": "nginx", "lines": 5}, "result"),
    "list_processes": ({}, "result"),
    "get_process_info": ({"pid": 1}, "result"),
    "get_network_interfaces": ({}, "result"),
    "get_network_connections": ({}, "result"),
    "get_listening_ports": ({}, "result"),
    "get_journal_logs": (
        {"unit": "", "priority": "", "since": "-1h", "transport": None, "last_lines": None},
        LOG,
    ),
    "read_log_file": ({"log_path": "/var/log/app.log", "first_lines": None}, LOG),
    "list_directories": ({"path": "/var/lib", "order_by": "size", "sort": "descending", "top_n": 3}, NODES),
    "list_files": ({"path": "/usr/bin", "top_n": None}, NODES),
    "read_file": ({"path": "/etc/os-release"}, "result"),
}


@pytest.mark.parametrize(("shell", "awk"), [("dash", "mawk"), ("bash", "gawk")])
def test_every_tool_answers_with_its_fields(connect, host, put, shell, awk):
    host.run(f"ln -sf {shell} /usr/bin/sh; ln -sf {awk} /usr/bin/awk")
    client = connect(
        host, "--toolset", "fixed", "--no-use-sudo", "--allowed-log-paths", put("/var/log/app.log", "one\n")
    )
    listed = client.tools()
    for name, (arguments, fields) in CALLS.items():
        assert listed[name].annotations.read_only_hint
        answer = client.ok(name, host="web1", **arguments)
        assert set(fields.split()) <= answer.data.keys() & listed[name].output_schema["properties"].keys()
        assert answer.data == ({"result": answer.text} if fields == "result" else json.loads(answer.text))
        assert "Could not see" not in answer.text
        assert 0 < len(answer.text.encode()) <= 10_000
    assert "(pid=" in client.ok("get_listening_ports", host="web1-root").text
    assert "Permission denied" in connect(host).error("read_file", host="web1", path="/etc/sudoers")
    assert "COMMAND=" not in host.run("journalctl -t sudo")
