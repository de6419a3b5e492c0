"""A rehearsal runs the config tests of what a script touched, and its copy refuses what the host would."""

import asyncio

import pytest

from handrail.execution.config_tests import known_tests
from handrail.hosts import Hosts
from handrail.sandbox import rehearse
from handrail.script import Script
from handrail.settings import Settings
from handrail.verdict import Effect, Kind


@pytest.fixture(scope="module")
def host(boot):
    with boot(stack=True) as booted:
        yield booted


@pytest.fixture(scope="module")
def rehearsed(host):
    hosts = Hosts(Settings(ssh_config=host.ssh_config))

    async def run(text, skipped, written, units):
        effects = [Effect(Kind.WRITE, "", "", files_only=True, paths=tuple(written))]
        options = {"trees": [], "nodes": written, "words": [], "tests": known_tests(), "units": units}
        target = hosts.get(host.name)
        return await rehearse(target, Script(text), "changes.rehearse", 10, 128, skipped, effects, **options)

    with asyncio.Runner() as runner:
        yield lambda text, skipped=(), written=(), units=(): runner.run(
            run(text, list(skipped), list(written), list(units))
        )
        runner.run(hosts.close())


def outcomes(report):
    return {test["name"]: test["outcome"] for test in report["tests"]}


def paths(report):
    return [entry["path"] for entry in report["entries"]]


SITE = "/etc/nginx/conf.d/a.conf"
RULES = "*filter\n-A INPUT {} -j ACCEPT\nCOMMIT"
EDITS = [  # the test, a file, and a good and a bad text to append
    ("sshd", "/etc/ssh/sshd_config", "MaxAuthTries 4", "MaxAuthTrys 4"),
    ("sudoers", "/etc/sudoers.d/a", "plain ALL=(ALL) /bin/ls", "plain ALL=(ALL /bin/ls"),
    ("fstab", "/etc/fstab", "tmpfs /mnt tmpfs defaults 0 0", "tmpfs /mnt"),
    ("systemd", "/etc/systemd/system/a.service", "[Service]\nExecStart=/bin/ls", "[Service]\nExecStart=/no"),
    ("systemd", "/etc/systemd/system/cron.service.d/a.conf", "[Service]\nNice=1", "[Service]\nNize=1"),
    (
        "nftables",
        "/etc/nftables.conf",
        "add rule inet filter input accept",
        "add rule inet filter input acept",
    ),
    ("iptables", "/etc/iptables/rules.v4", RULES.format("-p tcp --dport 22"), RULES.format("--dprt 22")),
    ("ip6tables", "/etc/iptables/rules.v6", RULES.format("-p tcp --dport 22"), RULES.format("--dprt 22")),
    ("nginx", SITE, "server { listen 81; }", "server { listen 81 }"),
    ("Apache", "/etc/apache2/apache2.conf", "Timeout 9", "Timeot 9"),
    ("HAProxy", "/etc/haproxy/haproxy.cfg", "listen a\n bind :81", "listen a\n bnd :81"),
    ("BIND", "/etc/bind/db.local", "www IN A 127.0.0.2", "www IN A 127.0.0"),
    ("Postfix", "/etc/postfix/main.cf", "biff = yes", "biff yes"),
    ("PHP-FPM", "/etc/php/8.2/fpm/pool.d/www.conf", "pm.max_children = 9", "pm.max_children = 0"),
    ("logrotate", "/etc/logrotate.d/a", "/var/log/dpkg.a {\nmissingok\n}", "/var/log/a {\nrotate x\n}"),
    ("rsyslog", "/etc/rsyslog.d/a.conf", "*.* /var/log/a", "action(type="),
    ("dnsmasq", "/etc/dnsmasq.d/a.conf", "cache-size=9", "cache-sise=9"),
    ("chrony", "/etc/chrony/chrony.conf", "makestep 1 4", "makestop 1 4"),
    (
        "MariaDB or MySQL",
        "/etc/mysql/conf.d/a.cnf",
        "[mysqld]\nmax_connections=90",
        "[mysqld]\nmax_conexions=9",
    ),
    ("PostgreSQL", "/etc/postgresql/15/main/postgresql.conf", "work_mem = 8MB", "work_mem = 8XB"),
    ("cron", "/etc/cron.d/a", "1 * * * * root true", "61 * * * * root true"),
    ("passwd", "/etc/passwd", "a:*:4000:100::/:/bin/sh", "a:*:4000"),
    ("group", "/etc/group", "a:x:4000:", "a"),
    ("PAM", "/etc/pam.d/sshd", "auth required pam_permit.so", "auth required pam_absent.so"),
    ("shell profile", "/etc/profile.d/a.sh", "A=1", "if true; then"),
    ("JSON", "/etc/a/a.json", "{}", "{,}"),
]


@pytest.mark.parametrize(("name", "path", "good", "bad"), EDITS, ids=[edit[0] for edit in EDITS])
def test_a_good_edit_passes_and_a_bad_one_is_broken(rehearsed, name, path, good, bad):
    for text, outcome in ((good, "passed"), (bad, "broken")):
        report = rehearsed(f"mkdir -p $(dirname {path}); echo '{text}' >>{path}")
        assert outcomes(report) == {name: outcome}, report["tests"]
        assert [changed for changed in paths(report) if not path.startswith(changed)] == []


def test_the_test_is_real_where_the_script_had_a_stand_in(host, rehearsed):
    host.run("truncate -s 1G /var/log/nginx/access.log")
    report = rehearsed(f"echo 'server {{ listen 81 }}' >{SITE}; nginx -t; /usr/sbin/nginx -t", ["nginx"])
    assert report["code"] == 0 and outcomes(report) == {"nginx": "broken"}
    assert f"{SITE}:1" in report["tests"][0]["output"]
    assert outcomes(rehearsed("true", units=["nginx.service"])) == {"nginx": "passed"}
    assert rehearsed("touch /srv/a")["tests"] == []


def test_what_only_the_confinement_lacks_is_no_fault(rehearsed):
    upstream = "upstream a { server app.invalid; }"
    assert outcomes(rehearsed(f"echo '{upstream}' >{SITE}")) == {"nginx": "untested"}
    assert outcomes(rehearsed(f"echo '{upstream} oops;' >{SITE}")) == {"nginx": "broken"}
    include = f"echo 'include /etc/letsencrypt/a.conf;' >{SITE}"
    assert outcomes(rehearsed(f"certbot; {include}", ["certbot"])) == {"nginx": "untested"}
    assert outcomes(rehearsed(include, ["systemctl"])) == {"nginx": "broken"}
    assert outcomes(rehearsed(f'echo "server {{ listen $(ip a); }}" >{SITE}', ["ip"])) == {
        "nginx": "untested"
    }
    assert outcomes(rehearsed("echo 'UUID=12-34 /mnt xfs defaults 0 0' >>/etc/fstab")) == {
        "fstab": "untested"
    }


def test_an_old_fault_is_not_blamed_on_the_script(host, rehearsed):
    host.run("echo oops >/etc/dnsmasq.d/old")
    report = rehearsed("echo cache-size=9 >/etc/dnsmasq.d/a; false")
    host.run("rm /etc/dnsmasq.d/old")
    assert outcomes(report) == {"dnsmasq": "still-failing"}


def test_the_copy_refuses_the_writes_that_the_host_would(host, rehearsed, folder):
    host.run(f"cd {folder}; mkdir ro rw; mount -t tmpfs x ro; mount -t tmpfs x rw; touch ro/f rw/f")
    host.run(f"cd {folder}; mount -o remount,ro ro; chattr +i rw/f")
    for path in (f"{folder}/ro/f", f"{folder}/rw/f"):
        report = rehearsed(f"echo 1 >>{path}", written=[path])
        assert report["code"] and not paths(report)


def test_a_mount_without_a_copy_is_named_only_if_used(host, rehearsed):
    host.run("mkdir -p /var/lib/docker/a; mount -t tmpfs x /var/lib/docker/a")
    assert rehearsed("touch /srv/a")["missing"] == []
    assert rehearsed("rm -f /var/lib/docker/a/*")["missing"] == ["/var/lib/docker/a"]


def test_a_program_with_a_stand_in_can_be_made_or_edited_first(host, rehearsed):
    old, new = "/usr/local/bin/reindex", "/opt/new"
    host.run(f"printf '#!/bin/sh\\ntouch /srv/ran\\n' >{old}; chmod +x {old}")
    assert paths(rehearsed(f"timeout 5 {old}; touch /srv/a", [old])) == ["/srv/a"]
    script = f"sed -i s/ran/run/ {old}; cp {old} {new}; {old}; sudo {old}; {new}"
    report = rehearsed(script, [old, new], [old, new])
    assert report["code"] == 0 and paths(report) == [old, new]
