"""These checks find listening sockets that take no connections, and what the firewall does to them."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, critical, symptom, warning, warning_if
from handrail.diagnosis.privileges import NETFILTER
from handrail.diagnosis.registry import check
from handrail.diagnosis.storage import processes_of, who
from handrail.diagnosis.wording import some
from handrail.facts import firewall
from handrail.facts.connections import HALF_CLOSED, MANY
from handrail.facts.processes import Process
from handrail.facts.services import NOTABLE
from handrail.facts.sockets import LISTENERS, Socket


def is_loopback(address: str) -> bool:
    return address.startswith(("127.", "[::1]", "[::ffff:127.")) or address == "localhost"


def holder(socket: Socket, processes: dict[int, Process]) -> str:
    if not socket.holders:
        return f"a process of uid {socket.uid} {socket.unit}".strip()
    pid = socket.holders[0][1]
    return socket.unit if pid == 1 and socket.unit != "init.scope" else who(processes.get(pid), pid)


def listed(sockets: Iterable[Socket], most: int = 8, by_unit: bool = False) -> str:
    """This lists each TCP port with its program, or with its service."""

    def name(socket: Socket) -> str:
        if socket.unit.endswith(".service") and by_unit:
            return socket.unit.removesuffix(".service")
        return socket.holders[0][0] if socket.holders else ""

    widest_last = sorted(sockets, key=lambda socket: not is_loopback(socket.address))
    named = {s.port: f"{s.address}:{s.port} {name(s)}".strip() for s in widest_last if s.protocol == "tcp"}
    return some([named[port] for port in sorted(named)], most) or "nothing"


@check(host=130, service=90)
async def backlogs(ask: Collector, owns_socket: Callable[[Socket], bool] = bool) -> Findings:
    for socket in filter(owns_socket, await ask.one(LISTENERS)):
        if socket.protocol == "tcp" and socket.received > socket.unsent > 0:
            title = f"Port {socket.port} accepts no more connections: its queue is full"
            owner = holder(socket, await processes_of(ask))
            evidence = [f"{socket.received} waiting, backlog {socket.unsent}", f"held by {owner}"]
            step = "It is stuck or overloaded. See what it waits for, then restart it."
            yield critical("accept-queue-full", str(socket.port), title, evidence, step)


@check(host=240, service=140)
async def half_closed(ask: Collector, unit: str = "") -> Findings:
    ask.prefetch(HALF_CLOSED)
    processes = await processes_of(ask)
    for pid, number in (await ask.one(HALF_CLOSED)).most_common(3):
        process = processes.get(pid)
        if number >= MANY and unit in ("", process.unit if process else ""):
            label = process.label if process else ""
            owner = who(process, pid) if pid else "A process of another user"
            title = f"{owner} has {number} connections in CLOSE-WAIT"
            evidence = ["their other ends have closed them, and it never does"]
            step = "It leaks connections. A restart frees them until it is fixed."
            yield warning("close-wait-leak", label, title, evidence, step)


@check(host=270, service=100)
async def filtered(
    ask: Collector, owns_socket: Callable[[Socket], bool] | None = None, running: bool = True
) -> Findings:
    """Closed ports are what a firewall is for: across a host, those of packaged services pass without remark."""
    if not running:
        return
    if not ask.sandboxed:
        ask.gap("the firewall", "its rules are read only with root, in the sandbox.")
        return
    ask.prefetch(firewall.FIREWALL, channel=NETFILTER)
    sockets = [s for s in filter(owns_socket, await ask.one(LISTENERS)) if s.protocol == "tcp"]
    found = await ask.one(firewall.FIREWALL, NETFILTER)
    units = [] if owns_socket else await ask.maybe(NOTABLE) or []
    local_units = {unit.name for unit in units if unit["FragmentPath"].startswith("/etc/")}
    for port, socket in {socket.port: socket for socket in sockets}.items():
        rules = [rule for rule in found.rules if rule.covers(port) and "udp" not in rule.text]
        held = f"held by {holder(socket, await processes_of(ask))}"
        if against := [rule for rule in rules if not rule.accepts]:
            severity = warning_if(owns_socket and not rules[0].accepts)
            title = f"The firewall blocks port {port}"
            evidence, step = [str(against[0]), held], "If that is not meant, remove the rule."
            finding = Finding(severity, "firewall-blocks-port", str(port), title, evidence, step)
            yield replace(finding, is_symptom=not rules[0].accepts)
        elif found.catch_all and not rules and not is_loopback(socket.address):
            # A rule in a chain that nothing reaches shows that someone meant to open the port.
            meant = [f"not in force: {r}" for r in found.unreached if r.covers(port) and r.accepts]
            wall, how = "The firewall", "add a rule"
            if found.zones:
                wall = f"firewalld (zone {some(found.zones)})"
                how = (
                    f"firewall-cmd --zone={found.zones[0]} --add-port={port}/tcp, and again with --permanent"
                )
            title = f"{wall} does not open port {port}, so other hosts cannot connect"
            rank, evidence = warning if meant else symptom, [*meant[:1], found.catch_all, held]
            if owns_socket or meant or socket.unit in local_units:
                yield rank("firewall-port-not-open", str(port), title, evidence, f"If they should: {how}")
