"""What governs a login, and the host's own tests of it, held against real logins."""

import subprocess
from fnmatch import fnmatchcase
from pathlib import PurePath

import pytest

from handrail.remote.running.access import account_lines
from tests.running.driver import evaluate

DROP_IN = "/etc/ssh/sshd_config.d/demo.conf"


def problems(host, user="admin"):
    return evaluate(host, "access", f"login_problems({user!r}, os.environ['SSH_CONNECTION'])")


def logs_in(host):
    command = ["ssh", "-F", host.ssh_config, "-oBatchMode=yes", host.name, "sudo -n id -u"]
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).stdout == b"0\n"


def sshd_with(settings):
    reload = "systemctl reset-failed ssh; systemctl restart ssh"
    return f"echo '{settings}' >{DROP_IN}; {reload}", f"rm {DROP_IN}; {reload}"


def appended(path, line):
    return f"echo '{line}' >>{path}", f"sed -i '$d' {path}"


@pytest.mark.parametrize(
    ("damage", "repair", "words"),
    [
        (*sshd_with("AllowUsers deploy admin@192.0.2.0/24"), "AllowUsers"),
        (*sshd_with("DenyGroups adm*"), "DenyGroups"),
        (*sshd_with("Match Address 10.0.0.0/8\nPubkeyAuthentication no"), "pubkeyauthentication no"),
        (*sshd_with("Port 2222"), "does not answer"),
        (*sshd_with("Nonsense yes"), "Bad configuration option"),
        (*sshd_with("AuthorizedKeysFile /etc/keys/%u"), "/etc/keys/admin cannot be read"),
        (*sshd_with("AllowUsers root admin@10.231.0.0/16\nPasswordAuthentication no"), None),
        ("chmod 777 ~admin", "chmod 755 ~admin", "StrictModes"),
        ("chage -E 1 admin", "chage -E -1 admin", "expired"),
        ("usermod -s /usr/sbin/nologin admin", "usermod -s /bin/bash admin", "shell"),
        ("sed -i 1iexit ~admin/.bashrc", "sed -i 1d ~admin/.bashrc", "shell"),
        ("touch /etc/nologin", "rm /etc/nologin", "/etc/nologin"),
        (*appended("/etc/pam.d/sshd", "account required pam_deny.so"), "PAM"),
        (*appended("/etc/hosts.deny", "sshd: ALL"), "does not answer"),
        (*appended("/etc/sudoers.d/admin", "admin ALL=(ALL) ALL"), "password"),
        (*appended("/etc/sudoers.d/admin", "admin ALL=(ALL) !ALL"), "become root"),
        (*appended("/etc/sudoers.d/admin", "Defaults requiretty"), "tty"),
        ("chmod u-s /usr/bin/sudo", "chmod u+s /usr/bin/sudo", "setuid"),
    ],
)
def test_the_hosts_own_tests_agree_with_a_real_login(host, damage, repair, words):
    host.run(damage, check=False)
    try:
        found, admitted = problems(host), logs_in(host)
    finally:
        host.run(repair)
    assert admitted == (words is None)
    assert any(words in problem for problem in found) if words else found == []


def test_a_healthy_host_has_no_problem_and_sudo_refuses_nobody(host):
    cursor = host.run("journalctl --sync; journalctl -n0 --show-cursor").split()[-1]
    assert (
        problems(host)
        == problems(host, "root")
        == evaluate(host, "access", "login_problems('admin', '')")
        == []
    )
    assert problems(host, "plain") == ["sudo does not let plain become root"]
    assert problems(host, "ghost") == ["the host does not know the user ghost"]
    logged = host.run(f"journalctl --sync; journalctl --after-cursor='{cursor}' -t sudo -p warning -q")
    assert logged == ""


def test_access_paths_follow_includes_and_links(host):
    host.run(f"""
        mkdir -p /opt/ssh /opt/dot; echo 'Include /opt/ssh/*.conf' >{DROP_IN}; ln -s /opt/dot/env ~admin/.zshenv
        echo 'AuthorizedKeysFile .ssh/authorized_keys /opt/keys/%u' >/opt/ssh/keys.conf; touch /opt/dot/env
    """)
    globs, nodes = evaluate(host, "access", "access_paths('admin'), access_nodes('admin')")
    host.run(f"rm {DROP_IN} ~admin/.zshenv")

    def governs(path):
        return any(fnmatchcase(str(step), glob) for step in (path, *PurePath(path).parents) for glob in globs)

    governing = """/opt/ssh/new.conf /opt/keys/admin /opt/dot/env /etc/sudoers.d/x /etc/pam.d/common-auth /etc/nologin
        /home/admin/.ssh/authorized_keys /etc/systemd/system/ssh.service /etc/systemd/system/ssh.socket.d/port.conf
        /etc/systemd/system/multi-user.target.wants/ssh.service /etc/nftables.conf"""
    others = "/etc/nginx/nginx.conf /home/admin/notes /home/plain/.bashrc /etc/systemd/system/shop.service"
    assert [path for path in governing.split() + others.split() if governs(path)] == governing.split()
    assert {"/", "/etc", "/home", "/home/admin", "/home/admin/.ssh", "/opt/keys", "/usr/bin/sudo"} <= set(
        nodes
    )


def test_other_peoples_accounts_do_not_bear_on_a_login():
    passwd = "root:x:0:0::/root:/bin/sh\nann:x:4321:4321::/home/ann:/bin/sh\n"
    assert account_lines(passwd + "redis:x:99:99::/:/bin/false\n", "ann") == passwd.splitlines()
    assert account_lines("wheel:x:10:ann,bob\nredis:x:99:\n", "ann") == account_lines(
        "wheel:x:10:ann\n", "ann"
    )
    assert account_lines("wheel:x:10:bob,joann\n", "ann") != account_lines("wheel:x:10:ann\n", "ann")
