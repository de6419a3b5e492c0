"""These facts cover TCP and UDP sockets, each with the processes and the unit that hold it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from handrail.facts.fact import Fact, failure
from handrail.facts.units import unit_of
from handrail.hosts import Output

# One process tells all, where ss knows control groups (not on RHEL 8). But it tries every process on the host,
# even for a login that may look only into its own.
_SS_ALONE = """cd /proc; set -- [0-9]*; true 2>/dev/null <1/maps && privileged=1 || privileged=
if [ $# -lt 500 -o "$privileged" ] && [ -e /sys/fs/cgroup/init.scope -o -e /sys/fs/cgroup/unified ]; then
    table=$(ss -tunpe$which 2>/dev/null)
    case $table in *" cgroup:/"*) printf '%s\\n' "$table"; exit ;; esac
fi"""
_OPEN_SOCKETS = r"""if [ "$privileged" ]; then set -- [0-9]*/fd
else set -- self/fd $(for pid in [0-9]*; do [ -O $pid ] && echo $pid/fd; done); fi
exec find "$@" -maxdepth 1 -lname 'socket:*' -printf 'open %h %l\n' 2>/dev/null"""
# Passes the table on, then adds who holds its sockets, and the name and control group of each holder.
_JOIN = r"""awk '
$1 != "open" {
    print
    if (match($0, / ino:[0-9]+/)) listed["socket:[" substr($0, RSTART + 5, RLENGTH - 5) "]"]
    else listed["socket:[" $NF "]"]
    next
}
$3 in listed && $2 + 0 { print "held", substr($3, 9, length($3) - 9), $2 + 0; pids[$2 + 0] }
END {
    for (pid in pids) {
        name = group = ""; file = "/proc/" pid
        getline name <(file "/comm"); close(file "/comm")
        while ((getline group <(file "/cgroup")) > 0 && group !~ /^0::|:name=systemd:/) continue
        close(file "/cgroup"); print "process", pid, name "\t" group
    }
}'"""
# Before iproute 4.20, no space need follow the state.
_SS = re.compile(
    r"^(tcp|udp|mptcp) *([A-Z-]+(?:(?<=-)[12])?) *(\d+) +(\d+) +(\S+):(\d+|\*) +(\S+):(\d+|\*)(.*)",
    re.MULTILINE,
)
_NETSTAT = re.compile(
    r"^(tcp|udp)6? +(\d+) +(\d+) +(\S+):(\d+|\*) +(\S+):(\d+|\*) +([A-Z_12]*) +(\d+) +(\d+)", re.MULTILINE
)
_HOLDER = re.compile(r'\("(.*?)",pid=(\d+),fd=\d+\)')
_HELD = re.compile(r"^held (\d+) (\d+)$", re.MULTILINE)
_PROCESS = re.compile(r"^process (\d+) (.*)\t(.*)", re.MULTILINE)
_DETAIL = re.compile(r" (uid|ino|cgroup):(\S+)")
_AS_SS_SAYS = {"": "UNCONN", "ESTABLISHED": "ESTAB", "FIN_WAIT1": "FIN-WAIT-1", "FIN_WAIT2": "FIN-WAIT-2"}


@dataclass(frozen=True, slots=True)
class Socket:
    protocol: str
    state: str  # as ss names it: LISTEN, UNCONN, ESTAB, TIME-WAIT...
    address: str  # IPv6 in brackets; may end in %interface
    port: int
    peer: str  # address:port
    received: int  # unread bytes; of a listener, connections not yet accepted
    unsent: int  # of a listener, its backlog's size
    holders: tuple[tuple[str, int], ...]  # name and pid, lowest first. Only root sees other users'.
    unit: str
    uid: int | None  # None where no process has it, as in TIME-WAIT

    @property
    def listening(self) -> bool:
        return self.state in ("LISTEN", "UNCONN")


def _fact(subject: str, which: str) -> Fact[list[Socket]]:
    script = f"""LC_ALL=C; which={which}; {_SS_ALONE}
        netstat=; command -v ss >/dev/null || netstat=$(command -v netstat) ||
            {{ echo ss is not installed. Install the package iproute, on Debian iproute2 >&2; exit 127; }}
        {{ ${{netstat:-ss}} -tune$which ${{netstat:+--wide}}; {_OPEN_SOCKETS}; }} | {_JOIN}"""
    # mawk ends with 2 if a process ends while it is read.
    return Fact(subject, script, _parse, ("awk", "find"), codes=(0, 2), limit=64 << 20)


def _parse(output: Output) -> list[Socket]:
    text = output.text
    rows = list(_netstat_rows(text) if text.startswith("Active") else _ss_rows(text))
    if not rows and (output.error or not text.startswith(("Netid", "Active"))):
        raise failure(output)
    processes = {int(pid): (name, unit_of(cgroup)) for pid, name, cgroup in _PROCESS.findall(text)}
    held = defaultdict(set)
    for inode, pid in _HELD.findall(text):
        held[inode].add(int(pid))
    sockets = []
    for (protocol, state, received, unsent, address, port, peer), details in rows:
        pids = sorted(processes.keys() & held.get(details.get("ino", ""), ()))
        unit = processes[pids[0]][1] if pids else ""
        names = {int(pid): name for name, pid in _HOLDER.findall(details.get("users", ""))}
        if unit in ("", "init.scope") and "cgroup" in details:  # the socket's own, which any login may see
            unit = unit_of(details["cgroup"]) or unit
        holders = tuple((processes[pid][0] if pids else names[pid], pid) for pid in pids or sorted(names))
        uid = None if details.get("ino") == "0" else int(details.get("uid", 0))
        number = 0 if port == "*" else int(port)
        sockets.append(
            Socket(protocol, state, address, number, peer, int(received), int(unsent), holders, unit, uid)
        )
    return sockets


def _ss_rows(text: str) -> Iterator[tuple[list[str], dict[str, str]]]:
    for *fields, peer, peer_port, rest in _SS.findall(text):
        details = dict(_DETAIL.findall(rest.rpartition("))")[2]), users=rest)
        yield [*fields, f"{peer}:{peer_port}"], details


def _netstat_rows(text: str) -> Iterator[tuple[list[str], dict[str, str]]]:
    for row in _NETSTAT.findall(text):
        protocol, received, unsent, address, port, peer, peer_port, state, uid, inode = row
        address, peer = (f"[{end}]" if ":" in end else end for end in (address, peer))
        state = _AS_SS_SAYS.get(state, state.replace("_", "-"))
        details = {"uid": uid, "ino": inode}
        yield [protocol, state, received, unsent, address, port, f"{peer}:{peer_port}"], details


SOCKETS = _fact("the sockets", "a")
LISTENERS = _fact("the listening ports", "l")
