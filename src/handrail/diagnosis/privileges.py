"""This table holds all that diagnosis grants itself. No other module here may name a sandbox profile.

A probe is a fixed script that only reads, so no gatekeeper judges it and no person is asked. It is sent
on one of the channels below. A channel with a profile runs as root, in the read-only sandbox.
"""

from dataclasses import dataclass

from handrail.facts import firewall
from handrail.sandbox import Profile
from handrail.verdict import Need


@dataclass(frozen=True)
class Channel:
    """A channel is a way to run probes. Channels run side by side, so one that hangs holds up no other."""

    name: str
    profile: Profile | None  # None: as the login, without sudo and outside the sandbox
    timeout: float | None = None  # seconds, for probes that may hang beyond the reach of a signal


def _root(programs: tuple[str, ...] = (), *needs: Need) -> Profile:
    """Root may read every file, and these programs get what they need on top of that."""
    return Profile.for_programs(programs, *needs)


AS_LOGIN = Channel("login", None)  # for file content that is shown: it is what read_file could read
PRIVILEGED = Channel("privileged", _root())
SLOW = Channel("slow", _root())  # for the journal and for searches, which nothing else should wait for
FILE_TREES = Channel("file trees", _root(), timeout=8)
# The kernel gives the firewall's rules and other users' quotas only to a root with its capabilities.
NETFILTER = Channel("firewall", _root(firewall.PROGRAMS, Need.ROOT))
QUOTAS = Channel("quotas", _root(("xfs_quota", "repquota"), Need.ROOT))
# diagnose_request's lookups, connections and GETs. There are several, so that upstreams are tried side by side.
REQUESTS = tuple(Channel(f"requests {number}", _root((), Need.NETWORK)) for number in range(6))

# For the system's own copy of each program: its config test, and the option that names another file.
# Nothing else is ever run: not the unit's ExecStartPre, and no program that it names.
CONFIG_TESTS = {
    "nginx": ("nginx -t", "-c"),
    "httpd": ("httpd -t", "-f"),
    "apachectl": ("apachectl -t", "-f"),
    "sshd": ("sshd -t", "-f"),
    "haproxy": ("haproxy -c -f /etc/haproxy/haproxy.cfg", ""),
    "named": ("named-checkconf", ""),
    "unbound": ("unbound-checkconf", ""),
    "rsyslogd": ("rsyslogd -N1", "-f"),
    "php-fpm": ("php-fpm -t", ""),
    "smbd": ("testparm -s", ""),
    "dnsmasq": ("dnsmasq --test", "-C"),
    "squid": ("squid -k parse", "-f"),
    "logrotate": ("logrotate -d /etc/logrotate.conf", ""),
}
# A test writes logs, so it runs in a throw-away copy of the files. It binds ports and resolves names.
CONFIG_TEST_CHANNELS = {
    tester: Channel(tester, _root((tester,), Need.OVERLAY, Need.NETWORK))
    for tester in (command.split()[0] for command, _ in CONFIG_TESTS.values())
}
