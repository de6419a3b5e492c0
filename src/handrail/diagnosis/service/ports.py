"""These checks examine the ports that a service wants, holds and connects to."""

import re

from handrail.diagnosis import log_lines
from handrail.diagnosis.collector import Findings
from handrail.diagnosis.findings import critical, note, warning
from handrail.diagnosis.network import holder, is_loopback, listed
from handrail.diagnosis.privileges import NETFILTER
from handrail.diagnosis.registry import check
from handrail.diagnosis.service.evidence import Service
from handrail.diagnosis.service.state import trouble
from handrail.diagnosis.storage import processes_of
from handrail.diagnosis.wording import some
from handrail.facts import connections
from handrail.facts.configuration import PATH, Mention, mentions_in
from handrail.facts.connections import ipv4_addresses
from handrail.facts.firewall import FIREWALL
from handrail.facts.kernel import KERNEL_STATE
from handrail.facts.resolver import pinned
from handrail.facts.services import NOTABLE
from handrail.facts.sockets import LISTENERS

LOG = "its log"  # the source of a mention that is in no file
_IN_USE = r"already in use|EADDRINUSE|address in use|port is already"
_NAME = re.compile(r"(?<![\w/.-])[a-z][\w-]*(?:\.[a-z][\w-]*)+", re.IGNORECASE)


async def _ports(service: Service, pattern: str | re.Pattern[str]) -> list[Mention]:
    """This returns the ports in matching errors, and then those in its settings."""
    lines = [fault.claim.replace("#", " ") for fault in await service.says(pattern)]
    logged = [mention for line in lines for mention in mentions_in(line, LOG)]
    return [mention for mention in [*logged, *await service.mentions()] if mention.kind != "path"]


@check(cause=40)
async def conflicts(service: Service) -> Findings:
    in_use = await service.says(_IN_USE)
    if service.running and not in_use:
        return
    unit = service.unit
    unprivileged = unit["User"] not in ("", "root") and "bind_service" not in unit["AmbientCapabilities"]
    if unprivileged and (denied := await service.says("denied|EACCES")) and not PATH.search(denied[0].line):
        named = await _ports(service, "denied")
        if low := next((m for m in named if m.kind != "connect" and int(m.value) < 1024), None):
            title = f"{service.unit['User']} may not listen on port {low.value}: ports below 1024 need a privilege"
            step = "Add AmbientCapabilities=CAP_NET_BIND_SERVICE."
            yield critical("port-privileged", low.value, title, [f"named in {low.place}"], step)
    others = [socket for socket in await service.ask.one(LISTENERS) if not service.owns_socket(socket)]
    processes, ports = await processes_of(service.ask), await _ports(service, _IN_USE)
    logged = [mention for mention in ports if mention.source == LOG and in_use]
    wanted = logged or [m for m in ports if m.kind == "listen" or (in_use and m.kind == "port")]
    others_in_way = [socket for socket in others if in_use or socket.protocol == "tcp"]
    taken = [(m, socket) for m in wanted for socket in others_in_way if socket.port == int(m.value)]
    for mention, socket in taken:
        process = processes.get(socket.holders[0][1]) if socket.holders else None
        title = f"Port {socket.port}, which it wants, is held by {holder(socket, processes)}"
        runs = f"the holder runs: {process.command}" if process else ""
        evidence = [runs, f"{socket.port} is named in {mention.place}"]
        step = "Stop that process, or give one of them another port."
        yield (critical if in_use else warning)("port-in-use", str(socket.port), title, evidence, step)
    if in_use and not taken:
        strays = sorted(others, key=lambda socket: socket.unit.endswith(".service"))
        held = dict.fromkeys(f"{socket.port} is held by {holder(socket, processes)}" for socket in strays)
        yield warning("address-in-use", service.name, "The address that it wants was in use", list(held)[:6])


@check(cause=110)
async def foreign_address(service: Service) -> Findings:
    if await service.says("assign requested address|EADDRNOTAVAIL"):
        title = "It asks for an address that this host does not have"
        evidence = [f"the host has {some(await service.ask.one(connections.ADDRESSES), 8)}"]
        step = "Correct the address, or bring it up before the service starts."
        yield critical("address-not-local", service.name, title, evidence, step)


@check(cause=80)
async def upstreams(service: Service) -> Findings:
    """This runs only if the service complains, since settings name many addresses that are never used."""
    if not (complaints := await service.says(log_lines.UNREACHED)):
        return
    listeners = await service.ask.one(LISTENERS)
    open_ports = {socket.port for socket in listeners}
    named = await _ports(service, log_lines.UNREACHED)
    ports = [m for m in named if m.kind != "listen" and int(m.value) not in open_ports]
    refused = "refused" in complaints[0].line.lower()
    local = [mention for mention in ports if is_loopback(mention.host) or (refused and not mention.host)]
    logged = {mention.value for mention in local if mention.source == LOG}
    for port in list(dict.fromkeys(logged or [mention.value for mention in local]))[:3]:
        places = [mention.place for mention in local if mention.value == port]
        title = f"Nothing on this host listens on port {port}, which {places[-1]} names"
        evidence = [f"listening: {listed(listeners)}", *await _others_down(service, port)]
        step = "Start what should listen there, or correct the port."
        yield (critical if logged else warning)("upstream-not-listening", port, title, evidence, step)
    if service.unit["PrivateNetwork"] == "yes":
        title = "The unit's own PrivateNetwork=yes cuts it off from every address"
        yield critical("unit-private-network", service.name, title)
    hosts = {mention.host for mention in await service.mentions()}
    hosts |= {name for fault in complaints for name in _NAME.findall(fault.claim)}
    if names := sorted(name for name in hosts if name[:1].isalpha() and name != "localhost")[:30]:
        for name, line in (await service.ask.one(pinned(names))).items():
            title = f"/etc/hosts fixes the address of {name}"
            yield warning("hosts-entry", name, title, [line], "Check that this is still its address.")


async def _others_down(service: Service, port: str) -> list[str]:
    """This lists units that should perhaps listen: they name the port, its errors name them, or they are stopped."""
    uptime, units = (await service.ask.one(KERNEL_STATE)).uptime, await service.ask.maybe(NOTABLE) or []
    words = set(re.findall(r"[\w-]+", " ".join(fault.line for fault in await service.faults())))
    return [
        f"meanwhile, {found.title}"
        for unit in units
        if unit.name != service.name and (found := trouble(unit, uptime))
        if unit["ActiveState"] == "inactive"
        or unit.name.rpartition(".")[0] in words
        or re.search(
            rf"[ :=]{port}\b", f"{unit['Environment']} {' '.join(p.line for p in unit.programs('ExecStart'))}"
        )
    ][:2]


@check(cause=90)
async def routes(service: Service) -> Findings:
    if not (complaints := await service.says(log_lines.UNREACHED)):
        return
    logged = ipv4_addresses(" ".join(fault.claim for fault in complaints))
    named = ipv4_addresses(" ".join(m.host for m in await service.mentions() if m.kind != "listen"))
    if addresses := [a for a in dict.fromkeys(logged or named) if not a.startswith(("127.", "0."))][:8]:
        for address, covering in (await service.ask.one(connections.routes(addresses))).items():
            evidence = [f"route: {route}" for route in covering] or ["no route covers it, not even a default"]
            step = "Check ip route, ip rule and ip link."
            yield critical("no-route", address, f"This host has no way to {address}", evidence, step)


@check(cause=100)
async def blocked(service: Service) -> Findings:
    if not (service.ask.sandboxed and await service.says(log_lines.UNREACHED)):
        return
    wanted = {int(m.value): m for m in await _ports(service, log_lines.UNREACHED) if m.kind != "listen"}
    for rule in (await service.ask.one(FIREWALL, NETFILTER)).rules:
        for port in (port for port in wanted if rule.covers(port) and not rule.accepts):
            local = is_loopback(wanted[port].host) or not wanted[port].host
            if local or "out" in rule.chain.lower():
                title = f"The firewall blocks port {port}, which {wanted[port].place} names"
                yield warning("firewall-blocks-upstream", str(port), title, [str(rule)])


@check(service=80)
async def listening(service: Service) -> Findings:
    own = [socket for socket in await service.ask.one(LISTENERS) if service.owns_socket(socket)]
    if not service.running or not (own or service.ask.privileged):
        return
    addresses = dict.fromkeys(f"{socket.address}:{socket.port}/{socket.protocol}" for socket in own)
    service.ask.background["Listens on"] = [" ".join(addresses) or "no TCP or UDP port"]
    if own and all(is_loopback(socket.address) for socket in own):
        ports = [mention for mention in await service.mentions() if mention.kind != "path"]
        wanted = [mention.place for mention in ports if int(mention.value) == own[0].port]
        title = f"It listens on loopback only, so other hosts cannot connect: {' '.join(addresses)}"
        yield note("loopback-only", service.name, title, [f"named in {place}" for place in wanted[:2]])
