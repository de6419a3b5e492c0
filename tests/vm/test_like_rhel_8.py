"""With cgroup v1 and no Landlock, a read keeps its limits, and doctor says what is missing."""

from tests.vm.conftest import PATIENT
from tests.vm.limits import assert_reads_are_limited

KIND = "like-rhel-8"


def test_reads_are_true_and_confined(host, client):
    with host.without_denials():
        text = client.ok(
            "run_command", host="web1", command="getenforce; nft list tables; findmnt -no OPTIONS /"
        ).text
    assert text.startswith("Enforcing\ntable inet firewalld\nrw,"), text


def test_a_read_is_limited_in_memory_and_tasks(host, client):
    assert_reads_are_limited(host, client)


def test_doctor_says_that_addresses_are_not_filtered(client):
    said = client.terminal("doctor", *PATIENT, "web1").stdout
    assert "namespace: seen to block" in said and "IPAddressDeny has no effect" in said, said
    assert "nothing limits" not in said
