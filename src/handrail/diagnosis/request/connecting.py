"""These checks work out why a hop does not connect: its name, its route, a firewall, its listener or TLS."""

import re
from dataclasses import replace

from handrail.diagnosis import access
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, critical, warning, warning_if
from handrail.diagnosis.network import holder, is_loopback, listed
from handrail.diagnosis.privileges import AS_LOGIN, NETFILTER, REQUESTS
from handrail.diagnosis.reading import texts
from handrail.diagnosis.request.hops import Hop, fate
from handrail.diagnosis.resolution import resolution
from handrail.diagnosis.service.evidence import Service
from handrail.diagnosis.storage import processes_of, walk_all
from handrail.diagnosis.wording import day, some
from handrail.facts import requests
from handrail.facts.certificates import certificates
from handrail.facts.clock import CLOCK
from handrail.facts.configuration import naming
from handrail.facts.packet_filter import RULESET, Fate
from handrail.facts.permissions import account
from handrail.facts.services import NOTABLE
from handrail.facts.sockets import LISTENERS

SAVED_RULES = ("nftables.conf", "sysconfig/nftables.conf", "sysconfig/iptables", "iptables/rules.v4")


async def quoted(ask: Collector, paths: list[str], *phrases: str) -> list[str]:
    """This gives the lines of these files that hold one of the phrases, each with its place."""
    return [
        f"{path}:{number}: {line.strip()}"
        for path, text in (await texts(ask, paths, optional=True)).items()
        for number, line in enumerate(text.split("\n"), 1)
        if any(phrase in line for phrase in phrases) and not line.lstrip().startswith(("#", ";"))
    ]


async def name(hop: Hop) -> Findings:
    unknown = hop.target.scheme != "unix" and not hop.address and not hop.withheld
    if unknown:
        yield critical("name-unresolved", hop.target.name, f"{hop.target.name} does not resolve")
    elif hop.lookup.seconds > 2:
        yield warning(
            "name-slow", hop.target.name, f"{hop.target.name} takes {hop.lookup.seconds:.1f} s to resolve"
        )
    if unknown or hop.lookup.seconds > 2:
        async for finding in resolution(hop.client, complained=False):
            yield finding


async def connection(hop: Hop) -> Findings:
    if not hop.answer or hop.answer.connected:
        return
    said, packet, server = [hop.answer.error, hop.lookup.pinned, hop.nat], hop.packet, hop.server
    if hop.route and not hop.route.device:
        yield critical(
            "no-route", hop.address, f"There is no route to {hop.address}", [hop.route.text, *said]
        )
        return
    for host, hook in ((hop.client, "output"), (server, "input")):
        if host and packet and hop.route:
            seen = packet if hook == "input" else replace(packet, incoming="", outgoing=hop.route.device)
            if (found := await fate(host, seen, hook, "drop", "reject")).rule:
                title = f"The firewall of {host.host.name} stops {packet.source} on its way to {hop.endpoint}"
                yield critical("firewall-blocks", hop.endpoint, title, await _rules(host, found))
                return
    if not (server and packet) or hop.listener or (sockets := await server.maybe(LISTENERS)) is None:
        step = "" if server else f"To look further, add the host that has {hop.address} to `host`."
        route = f"route: {hop.route.text}" if hop.route else ""
        yield critical(
            "unreachable", hop.endpoint, f"{hop.endpoint} takes no connection", [*said, route], step
        )
    elif other := next((s for s in sockets if s.port == packet.port and s.protocol == "tcp"), None):
        owner = holder(other, await processes_of(server))
        title = (
            f"On {server.host.name}, {owner} listens on {other.address}:{other.port}, not on {packet.address}"
        )
        units = [
            Service(server, unit) for unit in await server.maybe(NOTABLE) or [] if unit.name == other.unit
        ]
        places = [m.place for unit in units for m in await unit.mentions() if m.value == str(other.port)]
        yield critical(
            "listens-elsewhere", hop.endpoint, title, [*(f"set in {p}" for p in places[:2]), *said]
        )
    else:
        title = f"Nothing on {server.host.name} listens on port {packet.port}"
        evidence = [*said[1:], f"listening: {listed(sockets, 12, by_unit=True)}"]
        yield critical("not-listening", hop.endpoint, title, evidence)


async def closed_to_others(hop: Hop) -> Findings:
    """A request from the host itself passes the rules that stop everyone else's."""
    if not (hop.server is hop.client and hop.packet and hop.listener) or is_loopback(hop.listener.address):
        return
    way_in = await hop.client.maybe(requests.route("192.0.2.1"))  # any far address shows the default route
    packet = replace(hop.packet, source="", incoming=way_in.device if way_in else "")
    if (found := await fate(hop.client, packet, "input", "drop", "reject")).rule:
        title = f"The firewall turns other hosts away from port {packet.port}"
        severity = warning_if(not any("addr" in r.text or "-s " in r.text for r in found.near_misses))
        yield Finding(
            severity, "firewall-blocks-others", str(packet.port), title, await _rules(hop.client, found)
        )


async def _rules(ask: Collector, found: Fate) -> list[str]:
    ruleset, rules = await ask.one(RULESET, NETFILTER), [*found.way[-1:], *filter(None, [found.rule])]
    sets = {
        name: text for rule in (*rules, *found.near_misses) for name, text in ruleset.sets_in(rule).items()
    }
    lines = [" -> ".join(map(str, rules)), *(f"does not match: {rule}" for rule in found.near_misses[:2])]
    phrases = [*filter(None, sets.values()), *(rule.text for rule in (*found.near_misses, *rules))]
    saved = await quoted(ask, [f"/etc/{path}" for path in SAVED_RULES], *phrases)
    return [*lines, *(f"@{name} is {text}" for name, text in sets.items()), *saved[:4]]


async def usable(ask: Collector, unit: str, path: str, right: str) -> Findings:
    """This finds what keeps a server's workers from a file or a socket."""
    users = [
        each.user for each in (await processes_of(ask)).values() if each.unit == unit and each.user != "root"
    ]
    if (walk := (await walk_all(ask, [path])).get(path)) and walk.missing:
        yield critical("path-missing", path, f"{path} does not exist", access.absence(walk))
    elif walk and unit and users and (user := await ask.one(account(users[0]))):
        for finding in access.obstacles(walk, user, right):
            yield finding


async def unix_socket(hop: Hop, unit: str) -> Findings:
    ask, path = hop.client, hop.target.name
    found = await ask.run([usable(ask, unit, path, "w")])
    if not found and await ask.one(requests.unix_listener(path)) is None:
        found = [critical("not-listening", path, f"Nothing listens on {path}")]
    for finding in found[:1]:
        files = [each.path for each in await ask.maybe(naming([path]), AS_LOGIN) or []]
        files = [file for file in files if not hop.upstream.named_in.startswith(f"{file}:")]
        step = "Correct it where the socket is made (PHP-FPM: listen, listen.owner, listen.group), and restart that."
        yield replace(finding, evidence=[*finding.evidence, *await quoted(ask, files, path)], next_step=step)


async def tls(hop: Hop) -> Findings:
    if not (hop.answer and hop.answer.distrust):
        return
    chain = await hop.client.maybe(requests.chain(hop.target, hop.address), REQUESTS[0]) or []
    now, setting, step = (await hop.client.one(CLOCK)).now, hop.site.certificate, ""
    code = "tls-wrong-name" if re.search("match.* host ?name", hop.answer.distrust) else "tls-untrusted"
    if any(not each.starts < now < each.ends for each in chain):
        code = "tls-out-of-date"
    elif code == "tls-untrusted" and len(chain) == 1 and chain[0].subject != chain[0].issuer:
        step = f"It sends no certificate for {chain[0].issuer}: add that to the chain, or trust it on the client."
    evidence = [str(setting or ""), hop.lookup.pinned]
    evidence += [
        f"sends {some(c.names) or c.subject}, by {c.issuer}, valid {day(c.starts)} to {day(c.ends)}"
        for c in chain
    ]
    stored = await hop.server.maybe(certificates([setting.value])) if setting and hop.server else None
    if chain and stored and stored.read and stored.read[0].ends != chain[0].ends:
        step = f"The file holds another certificate, valid to {day(stored.read[0].ends)}: reload the server."
    yield critical(
        code, hop.target.authority, f"{hop.target.authority}: {hop.answer.distrust}", evidence, step
    )
