"""However a change breaks the way in, the host opens it again. Each test waits out the 20 seconds, side by side."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import types

from tests.changes.conftest import repair
from tests.client import Session, allow
from tests.processes import server_of

ALLOW_USERS = "echo 'AllowUsers deploy' >/etc/ssh/sshd_config.d/only.conf; systemctl reload ssh"
DROP = "nft add table inet f; nft 'add chain inet f in { type filter hook input priority 0; policy drop; }'"
LOCKOUTS = {
    "sshd": ALLOW_USERS,
    "firewall": DROP,
    "sudoers": "echo 'admin ALL=(ALL) ALL' >/etc/sudoers.d/admin",
    "link": "ip link set eth0 down",
    "unknown program": "harden",
    "beyond the usual places": "mv /usr/lib/*/libwrap.so.0 /root/",
}
HARDEN = "printf '#!/bin/sh\\nchmod 777 /home/admin; chage -E 0 admin\\n' | install /dev/stdin /usr/local/bin/harden"


def can_log_in(host):
    words = ["ssh", "-F", host.ssh_config, "-oBatchMode=yes", "-oConnectTimeout=5", host.name, "sudo -n true"]
    return subprocess.run(words, capture_output=True).returncode == 0


def lock_out(host, home, script):
    host.run(HARDEN)
    with Session(home, host, elicit=allow) as client:
        text = client.error("run_change", **repair(f"echo 1 >/etc/app.conf; {script}"), wait=150)
    return text, can_log_in(host), (host.root / "etc/app.conf").exists()


def lose_the_server(host, home, script):
    with Session(home, host, elicit=allow) as client:
        call = repair(
            f"echo 1 >/etc/app.conf; {script}; touch /run/held; until [ -e /run/go ]; do sleep 0.1; done"
        )
        id = client.ok("run_change", **call, wait=0).data["change_id"]
        host.wait_until("[ -e /run/held ]", 90)
        os.kill(server_of(client), signal.SIGKILL)
    host.run("touch /run/go")
    host.wait_until(f"grep '\"done\"' /var/lib/handrail-undo/{id}/status", 90)
    with Session(home, host) as later:
        return later.call("get_change", id=id), host.run("cat /etc/app.conf; id -un bob 2>&1 || true")


def waive(host, home, script):
    answer = types.ElicitResult(action="accept", content={"approve": True, "waive_login": True})
    with Session(home, host, elicit=lambda _: answer) as client:
        client.ok("run_change", **repair(script))
        return can_log_in(host), client.terminal("log", "--event", "approval", "--json").stdout


def need_a_second_factor(host, home, script):
    with Session(home, host, elicit=allow) as client:
        client.ok("run_command", command="true", host="web1")
        host.run(
            "printf 'Match User admin\\nAuthenticationMethods publickey,password\\n' >>/etc/ssh/sshd_config"
        )
        host.run("systemctl reload ssh")
        text = client.error("run_change", **repair(script), wait=150)
        return client.questions[0].message, text, host.exists("/etc/ssh/sshd_config.d/only.conf")


STORIES = {
    **{name: (lock_out, script) for name, script in LOCKOUTS.items()},
    "silent, locked out": (lose_the_server, ALLOW_USERS),
    "silent, harmless": (lose_the_server, "useradd -r bob"),
    "waived": (waive, ALLOW_USERS),
    "second factor": (need_a_second_factor, ALLOW_USERS),
}


@pytest.fixture(scope="module")
def stories(boot, tmp_path_factory):
    def tell(story, script, home):
        with boot() as host:
            return story(host, home, script)

    with ThreadPoolExecutor(5) as pool:
        return {
            name: pool.submit(tell, *each, tmp_path_factory.mktemp("home")) for name, each in STORIES.items()
        }


@pytest.mark.parametrize("way", LOCKOUTS)
def test_the_way_in_is_put_back(stories, way):
    text, admitted, other_work_stands = stories[way].result()
    assert admitted and "A new login works again" in text
    assert other_work_stands == (way != "beyond the usual places")


def test_a_silent_server_reverses_access_and_nothing_else(stories):
    locked_out, left = stories["silent, locked out"].result()
    assert (
        locked_out.is_error
        and "taken back: create /etc/ssh/sshd_config.d/only.conf" in locked_out.text
        and left.startswith("1\n")
    )
    harmless, left = stories["silent, harmless"].result()
    assert not harmless.is_error and left == "1\nbob"


def test_the_approver_can_waive_it(stories):
    admitted, approval = stories["waived"].result()
    assert not admitted and "waived" in approval


def test_where_no_new_login_can_be_tried_the_host_tests_itself(stories):
    question, text, still_broken = stories["second factor"].result()
    assert "the host tests its own way in" in question and "governs access" in text and not still_broken


def test_settings_that_sshd_has_not_read_yet_cannot_lock_the_login_out_later(host, client, person):
    edit = "echo 'AllowUsers {}' >/etc/ssh/sshd_config.d/only.conf"
    assert "AllowUsers leaves admin out" in client.error("run_change", **repair(edit.format("deploy")))
    assert not host.exists("/etc/ssh/sshd_config.d/only.conf")
    client.ok("run_change", **repair(edit.format("admin root")))


def test_no_argument_waives_it(client):
    assert "no such argument" in client.error("run_change", **repair("true"), waive_login=True)
