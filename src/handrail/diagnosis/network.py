"""Listening sockets that take no connections, and what the firewall does to them."""

from collections.abc import Callable, Iterable

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, Severity, critical, note, warning
from handrail.diagnosis.privileges import NETFILTER
from handrail.diagnosis.storage import processes_of, who
from handrail.diagnosis.wording import some
from handrail.facts import firewall
from handrail.facts.connections import HALF_CLOSED, MANY
from handrail.facts.processes import Process
from handrail.facts.sockets import LISTENERS, Socket


def is_loopback(address: str) -> bool:
    return address.startswith(("127.", "[::1]", "[::ffff:127.")) or address == "localhost"


def holder(socket: Socket, processes: dict[int, Process]) -> str:
    if not socket.holders:
        return f"a process of uid {socket.uid} {socket.unit}".strip()
    pid = socket.holders[0][1]
    return socket.unit if pid == 1 and socket.unit != "init.scope" else who(processes.get(pid), pid)


def listed(
    sockets: Iterable[Socket], most: int = 8, may_name: Callable[[str], bool] = lambda _: False
) -> str:
    """Each TCP port with its program, or with its service if that may be named."""

    def name(socket: Socket) -> str:
        if socket.unit.endswith(".service") and may_name(socket.unit):
            return socket.unit.removesuffix(".service")
        return socket.holders[0][0] if socket.holders else ""

    widest_last = sorted(sockets, key=lambda socket: not is_loopback(socket.address))
    named = {s.port: f"{s.address}:{s.port} {name(s)}".strip() for s in widest_last if s.protocol == "tcp"}
    return some([named[port] for port in sorted(named)], most) or "nothing"


async def backlogs(ask: Collector, concerns: Callable[[Socket], bool] = bool) -> Findings:
    for socket in filter(concerns, await ask.one(LISTENERS)):
        if socket.protocol == "tcp" and socket.received > socket.unsent > 0:
            yield critical(
                f"Port {socket.port} accepts no more connections: its queue is full",
                [
                    f"{socket.received} waiting, backlog {socket.unsent}",
                    f"held by {holder(socket, await processes_of(ask))}",
                ],
                "It is stuck or overloaded. See what it waits for, then restart it.",
            )


async def half_closed(ask: Collector, unit: str = "") -> Findings:
    ask.prefetch(HALF_CLOSED)
    processes = await processes_of(ask)
    for pid, number in (await ask.one(HALF_CLOSED)).most_common(3):
        process = processes.get(pid)
        if number >= MANY and unit in ("", process.unit if process else ""):
            yield warning(
                f"{who(process, pid) if pid else 'A process of another user'} has {number} connections in CLOSE-WAIT",
                ["their other ends have closed them, and it never does"],
                "It leaks connections. A restart frees them until it is fixed.",
            )


async def filtered(ask: Collector, concerns: Callable[[Socket], bool] | None = None) -> Findings:
    """Closed ports are what a firewall is for: across a host, only a rule against a port in use is noted."""
    if not ask.sandboxed:
        ask.gap("the firewall", "its rules are read only with root, in the sandbox.")
        return
    ask.prefetch(firewall.FIREWALL, channel=NETFILTER)
    sockets = [s for s in filter(concerns, await ask.one(LISTENERS)) if s.protocol == "tcp"]
    found = await ask.one(firewall.FIREWALL, NETFILTER)
    for port, socket in {socket.port: socket for socket in sockets}.items():
        rules = [rule for rule in found.rules if rule.covers(port) and "udp" not in rule.text]
        held = f"held by {holder(socket, await processes_of(ask))}"
        if against := [rule for rule in rules if not rule.accepts]:
            severity = Severity(bool(concerns) and not rules[0].accepts)
            yield Finding(
                severity,
                f"The firewall blocks port {port}",
                [str(against[0]), held],
                "If that is not meant, remove the rule.",
            )
        elif concerns and found.catch_all and not rules and not is_loopback(socket.address):
            yield note(
                f"No firewall rule names port {port}, and the rest is turned away",
                [found.catch_all],
                f"With firewalld: firewall-cmd --add-port={port}/tcp",
            )
