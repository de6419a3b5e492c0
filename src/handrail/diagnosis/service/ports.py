"""The ports that a service wants, holds and connects to."""

import re

from handrail.diagnosis import log_lines
from handrail.diagnosis.collector import Findings
from handrail.diagnosis.findings import critical, note, warning
from handrail.diagnosis.network import holder, is_loopback, listed
from handrail.diagnosis.privileges import NETFILTER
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
from handrail.facts.sockets import LISTENERS, Socket

_IN_USE = r"already in use|EADDRINUSE|address in use|port is already"
_NAME = re.compile(r"(?<![\w/.-])[a-z][\w-]*(?:\.[a-z][\w-]*)+", re.IGNORECASE)


def is_its(service: Service, socket: Socket) -> bool:
    return socket.unit in (service.name, *service.unit.words("TriggeredBy"))


async def _ports(service: Service, pattern: str | re.Pattern[str]) -> list[Mention]:
    """Those in matching errors, then those in its settings."""
    logged = [
        m
        for fault in await service.says(pattern)
        for m in mentions_in(fault.line.replace("#", " "), "its log")
    ]
    return [mention for mention in [*logged, *await service.mentions()] if mention.kind != "path"]


async def conflicts(service: Service) -> Findings:
    in_use = await service.says(_IN_USE)
    if service.running and not in_use:
        return
    unprivileged = (
        service.unit["User"] not in ("", "root") and "bind_service" not in service.unit["AmbientCapabilities"]
    )
    if unprivileged and (denied := await service.says("denied|EACCES")) and not PATH.search(denied[0].line):
        for low in [
            m for m in await _ports(service, "denied") if m.kind != "connect" and int(m.value) < 1024
        ][:1]:
            title = f"{service.unit['User']} may not listen on port {low.value}: ports below 1024 need a privilege"
            yield critical(title, [f"named in {low.place}"], "Add AmbientCapabilities=CAP_NET_BIND_SERVICE.")
    others = [socket for socket in await service.ask.one(LISTENERS) if not is_its(service, socket)]
    processes, ports = await processes_of(service.ask), await _ports(service, _IN_USE)
    logged = [mention for mention in ports if mention.source == "its log" and in_use]
    wanted = logged or [m for m in ports if m.kind == "listen" or (in_use and m.kind == "port")]
    taken = [
        (m, s) for m in wanted for s in others if s.port == int(m.value) and (in_use or s.protocol == "tcp")
    ]
    for mention, socket in taken:
        process = processes.get(socket.holders[0][1]) if socket.holders else None
        yield (critical if in_use else warning)(
            f"Port {socket.port}, which it wants, is held by {holder(socket, processes)}",
            [
                f"the holder runs: {process.command}" if process else "",
                f"{socket.port} is named in {mention.place}",
            ],
            "Stop that process, or give one of them another port.",
        )
    if in_use and not taken:
        strays = sorted(others, key=lambda socket: socket.unit.endswith(".service"))
        held = dict.fromkeys(f"{socket.port} is held by {holder(socket, processes)}" for socket in strays)
        yield warning("The address that it wants was in use", list(held)[:6])


async def foreign_address(service: Service) -> Findings:
    if await service.says("assign requested address|EADDRNOTAVAIL"):
        yield critical(
            "It asks for an address that this host does not have",
            [f"the host has {some(await service.ask.one(connections.ADDRESSES), 8)}"],
            "Correct the address, or bring it up before the service starts.",
        )


async def upstreams(service: Service) -> Findings:
    """Only when it complains, since settings name many addresses that are never used."""
    if not (complaints := await service.says(log_lines.UNREACHED)):
        return
    listeners = await service.ask.one(LISTENERS)
    open_ports = {socket.port for socket in listeners}
    ports = [
        m
        for m in await _ports(service, log_lines.UNREACHED)
        if m.kind != "listen" and int(m.value) not in open_ports
    ]
    local = [
        m for m in ports if is_loopback(m.host) or (not m.host and "refused" in complaints[0].line.lower())
    ]
    logged = {mention.value for mention in local if mention.source == "its log"}
    for port in list(dict.fromkeys(logged or [mention.value for mention in local]))[:3]:
        places = [mention.place for mention in local if mention.value == port]
        yield (critical if logged else warning)(
            f"Nothing on this host listens on port {port}, which {places[-1]} names",
            [f"listening: {listed(listeners)}", *await _others_down(service, port)],
            "Start what should listen there, or correct the port.",
        )
    if service.unit["PrivateNetwork"] == "yes":
        yield critical("The unit's own PrivateNetwork=yes cuts it off from every address")
    hosts = {mention.host for mention in await service.mentions()} | {
        n for f in complaints for n in _NAME.findall(f.line)
    }
    if names := sorted(name for name in hosts if name[:1].isalpha() and name != "localhost")[:30]:
        for name, line in (await service.ask.one(pinned(names))).items():
            yield warning(
                f"/etc/hosts fixes the address of {name}", [line], "Check that this is still its address."
            )


async def _others_down(service: Service, port: str) -> list[str]:
    """Those that may be what should listen: they name the port, its errors name them, or they were stopped."""
    uptime, units = (await service.ask.one(KERNEL_STATE)).uptime, await service.ask.maybe(NOTABLE) or []
    words = set(re.findall(r"[\w-]+", " ".join(fault.line for fault in await service.faults())))
    return [
        f"meanwhile, {found.title}"
        for unit in units
        if unit.name != service.name
        and service.ask.bounds.may_name(unit.name)
        and (found := trouble(unit, uptime))
        if unit["ActiveState"] == "inactive"
        or unit.name.rpartition(".")[0] in words
        or re.search(
            rf"[ :=]{port}\b", f"{unit['Environment']} {' '.join(p.line for p in unit.programs('ExecStart'))}"
        )
    ][:2]


async def routes(service: Service) -> Findings:
    if not (complaints := await service.says(log_lines.UNREACHED)):
        return
    logged = ipv4_addresses(" ".join(fault.line.partition("client: ")[0] for fault in complaints))
    named = ipv4_addresses(" ".join(m.host for m in await service.mentions() if m.kind != "listen"))
    if addresses := [a for a in dict.fromkeys(logged or named) if not a.startswith(("127.", "0."))][:8]:
        for address, covering in (await service.ask.one(connections.routes(addresses))).items():
            evidence = [f"route: {route}" for route in covering] or ["no route covers it, not even a default"]
            yield critical(
                f"This host has no way to {address}", evidence, "Check ip route, ip rule and ip link."
            )


async def blocked(service: Service) -> Findings:
    if not (service.ask.sandboxed and await service.says(log_lines.UNREACHED)):
        return
    wanted = {int(m.value): m for m in await _ports(service, log_lines.UNREACHED) if m.kind != "listen"}
    for rule in (await service.ask.one(FIREWALL, NETFILTER)).rules:
        for port in (port for port in wanted if rule.covers(port) and not rule.accepts):
            local = is_loopback(wanted[port].host) or not wanted[port].host
            if local or "out" in rule.chain.lower():
                yield warning(
                    f"The firewall blocks port {port}, which {wanted[port].place} names", [str(rule)]
                )


async def listening(service: Service) -> Findings:
    own = [socket for socket in await service.ask.one(LISTENERS) if is_its(service, socket)]
    if not service.running or not (own or service.ask.privileged):
        return
    addresses = dict.fromkeys(f"{socket.address}:{socket.port}/{socket.protocol}" for socket in own)
    service.ask.background["Listens on"] = [" ".join(addresses) or "no TCP or UDP port"]
    if own and all(is_loopback(socket.address) for socket in own):
        wanted = [
            m.place for m in await service.mentions() if m.kind != "path" and int(m.value) == own[0].port
        ]
        yield note(
            f"It listens on loopback only, so other hosts cannot connect: {' '.join(addresses)}",
            [f"named in {place}" for place in wanted[:2]],
        )
