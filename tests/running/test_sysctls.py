"""Sysctls, in a directory that stands for /proc/sys: lab hosts share the real one."""

import pytest

from handrail.remote.running import sysctls


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sysctls, "SYSCTL_ROOT", str(tmp_path))

    def write(values, mode=0o644):
        for name, value in values.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")
            (tmp_path / name).chmod(mode)

    return write


def test_only_steady_writable_values_are_blamed_and_put_back(write):
    steady = ["vm/swappiness", "net/ipv4/conf/eth0.7/rp_filter"]
    unsteady = ["kernel/ns_last_pid", "net/ipv4/conf/veth12ab/rp_filter"]
    write(dict.fromkeys(steady + unsteady, 1))
    write({"fs/file-nr": 1}, 0o444)
    before = sysctls.capture_sysctls()
    write(dict.fromkeys(steady + unsteady, 2))
    write({"fs/file-nr": 2}, 0o444)
    altered = sysctls.sysctl_alterations(before, sysctls.capture_sysctls())
    assert {each["subject"]: each["access"] for each in altered} == {
        "net.ipv4.conf.eth0/7.rp_filter": True,
        "vm.swappiness": False,
    }
    assert sysctls.reinstate_sysctls(altered) == {}
    assert sysctls.capture_sysctls() == before


def test_an_interface_keeps_its_own_value_when_that_of_all_is_put_back(write):
    write({"net/ipv4/ip_forward": 0, "net/ipv4/conf/eth0/forwarding": 1})
    before = sysctls.capture_sysctls()
    write({"net/ipv4/ip_forward": 1})
    altered = sysctls.sysctl_alterations(before, sysctls.capture_sysctls())
    write({"net/ipv4/conf/eth0/forwarding": 0})  # as the kernel would, when ip_forward is written
    sysctls.reinstate_sysctls(altered)
    assert sysctls.capture_sysctls() == before
