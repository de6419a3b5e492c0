"""A request is planned before it is sent: each hop's address, host, listener, virtual host and upstreams."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from handrail.diagnosis.collector import Collector
from handrail.diagnosis.privileges import NETFILTER, REQUESTS
from handrail.diagnosis.request import apache, haproxy, nginx
from handrail.diagnosis.request.site import Site, Upstream, binds
from handrail.diagnosis.storage import processes_of
from handrail.facts import requests
from handrail.facts.connections import ADDRESSES
from handrail.facts.packet_filter import RULESET, Fate, Packet
from handrail.facts.requests import Answer, Lookup, Route, Target, endpoint, is_address, off_limits
from handrail.facts.sockets import LISTENERS, Socket

Gate = Callable[[str], Awaitable[str]]  # gives the reason against a GET of this URL, if there is one
SERVERS = {"nginx": nginx.choose, "apache2": apache.choose, "httpd": apache.choose, "haproxy": haproxy.choose}
MOST_HOPS = 24
LINK_LOCAL = "it leads to a link-local or metadata address"


@dataclass(eq=False)
class Hop:
    client: Collector  # the host that sends it
    upstream: Upstream
    lookup: Lookup
    address: str = ""
    route: Route | None = None
    packet: Packet | None = None  # as the server's firewall sees it, after NAT
    nat: str = ""
    server: Collector | None = None  # none for a host that was not named
    listener: Socket | None = None
    site: Site = field(default_factory=Site)
    onward: list["Hop"] = field(default_factory=list)
    withheld: str = ""  # why nothing is sent
    answer: Answer | None = None

    @property
    def target(self) -> Target:
        return self.upstream.target

    @property
    def endpoint(self) -> str:
        return endpoint(self.address, self.target.port) if self.address else self.target.name

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Hop"]]:
        yield depth, self
        for hop in self.onward:
            yield from hop.walk(depth + 1)


async def fate(ask: Collector, packet: Packet, hook: str, *actions: str) -> Fate:
    if not ask.sandboxed:
        ask.gap("the firewall", "its rules are read only with root, in the sandbox.")
        return Fate()
    rules = await ask.maybe(RULESET, NETFILTER)
    return rules.fate(packet, (hook,), actions) if rules else Fate()


@dataclass
class Tracer:
    hosts: Sequence[Collector]
    gate: Gate
    planned: int = 0
    sent: int = 0

    async def plan(self, client: Collector, upstream: Upstream, way: tuple[Target, ...] = ()) -> list[Hop]:
        """This gives a hop for each address of the target. Nothing is sent but the query for its name."""
        target, self.planned = upstream.target, self.planned + 1
        unsent = Hop(client, upstream, Lookup([]))
        if target.scheme == "unix":
            return [replace(unsent, server=client)]
        if is_address(target.name) and off_limits(target.name):
            return [replace(unsent, withheld=LINK_LOCAL)]
        if self.planned > MOST_HOPS or target in way:
            return [replace(unsent, withheld="the hops are too many, or go in a circle")]
        if objection := await self.gate(f"http://{endpoint(target.name, target.port)}/"):
            return [replace(unsent, withheld=LINK_LOCAL if target.name.startswith("metadata") else objection)]
        found = Lookup([target.name])
        if not is_address(target.name):
            found = await client.one(requests.lookup(target.name), REQUESTS[0])
        if any(map(off_limits, found.addresses)):
            return [replace(unsent, withheld=LINK_LOCAL)]
        hops = [Hop(client, upstream, found, address) for address in found.addresses[:3]]
        await asyncio.gather(*(self._locate(hop, (*way, target)) for hop in hops))
        return hops or [replace(unsent, lookup=found)]

    async def _locate(self, hop: Hop, way: tuple[Target, ...]) -> None:
        hop.client.prefetch(LISTENERS)
        hop.route = route = await hop.client.maybe(requests.route(hop.address))
        if not route or not route.device:
            return
        packet = await _translated(
            hop, hop.client, Packet(route.source, hop.address, hop.target.port), "output"
        )
        hop.server, device = (hop.client, "lo") if route.local else await self.owner(packet.address)
        hop.packet = packet = replace(packet, incoming=device)
        if hop.server and not route.local:
            hop.packet = packet = await _translated(hop, hop.server, packet, "prerouting")
        if off_limits(packet.address):
            hop.withheld = LINK_LOCAL
        elif packet.address != hop.address and not packet.address.startswith("127."):
            hop.server, _ = await self.owner(packet.address)
        if hop.withheld or not (server := hop.server):
            return
        fits = [
            (binds(re.sub(r"%\w+", "", f"{each.address}:{each.port}"), packet.address, packet.port), each)
            for each in await server.maybe(LISTENERS) or []
            if each.protocol == "tcp" and each.address != ("0.0.0.0" if packet.family == "ipv6" else "[::]")
        ]
        hop.listener = max((pair for pair in fits if pair[0]), key=lambda pair: pair[0], default=(0, None))[1]
        processes = await processes_of(server)
        holders = (
            [processes[pid] for _, pid in hop.listener.holders if pid in processes] if hop.listener else []
        )
        if hop.listener and not holders:  # without root, only its unit is known
            holders = [each for each in processes.values() if each.unit == hop.listener.unit != ""]
        if (master := max(holders, key=lambda each: each.age, default=None)) and master.name in SERVERS:
            arrived = replace(hop.target, port=packet.port)
            hop.site = await SERVERS[master.name](server, master.command, arrived, packet.address)
            planned = await asyncio.gather(*(self.plan(server, each, way) for each in hop.site.upstreams))
            hop.onward = [each for hops in planned for each in hops]
            if any(each.withheld == LINK_LOCAL for each in hop.onward):
                hop.withheld = LINK_LOCAL  # or the proxy would go there for us

    async def owner(self, address: str) -> tuple[Collector | None, str]:
        """This finds the named host that has an address, and the interface that it is on."""
        lists = await asyncio.gather(*(host.maybe(ADDRESSES) for host in self.hosts))
        for host, addresses in zip(self.hosts, lists, strict=True):
            for each in addresses or []:
                if re.split("[/ ]", each)[0] == address:
                    return host, each.rpartition(" ")[2]
        return None, ""

    async def send(self, hop: Hop) -> None:
        """The upstreams are tried after their proxy, so that neither request slows the other."""
        if hop.address and hop.target.is_http:
            hop.withheld = hop.withheld or await self.gate(str(hop.target))
        if hop.address and not hop.withheld:
            probe = requests.connection(hop.address, hop.target.port)
            if hop.target.is_http:
                probe = requests.get(hop.target, hop.address)
            self.sent += 1
            hop.answer = await hop.client.maybe(probe, REQUESTS[self.sent % len(REQUESTS)])
        if hop.withheld:
            hop.client.gap(str(hop.target), f"nothing was sent: {hop.withheld}.")
        await asyncio.gather(*map(self.send, hop.onward))


async def _translated(hop: Hop, host: Collector, packet: Packet, hook: str) -> Packet:
    if not (rule := (await fate(host, packet, hook, "dnat", "redirect")).rule):
        return packet
    address, port = rule.translate(packet)
    hop.nat = f"NAT on {host.host.name} sends it to {endpoint(address, port)}: {rule}"
    return replace(packet, address=address, port=port)
