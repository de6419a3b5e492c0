"""These checks work out why a hop that connects answers wrongly or slowly."""

from dataclasses import replace

from handrail.diagnosis import log_lines
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Severity, critical, warning
from handrail.diagnosis.reading import log_tails
from handrail.diagnosis.request.connecting import usable
from handrail.diagnosis.request.hops import SERVERS, Hop
from handrail.diagnosis.service import diagnose_service
from handrail.diagnosis.service.evidence import FRESH, Service
from handrail.diagnosis.storage import processes_of, walk_all
from handrail.facts.clock import CLOCK
from handrail.facts.requests import unix_listener
from handrail.facts.services import NOTABLE
from handrail.facts.sockets import LISTENERS, SOCKETS

SLOW = 1  # seconds
WANTS_MORE = (401, 405, 407)  # than a plain GET, which is no fault


def is_wrong(hop: Hop, proxy: Hop | None = None) -> bool:
    """An upstream may refuse a request that lacks its proxy's headers, so a 4xx counts only if it gets through."""
    if not (answer := hop.answer):
        return False
    passed_on = not proxy or not proxy.answer or proxy.answer.status == answer.status
    refused = answer.status >= 400 and (
        hop.upstream.is_health_check or (passed_on and answer.status not in WANTS_MORE)
    )
    return bool(answer.error) or answer.status >= 500 or refused or answer.seconds > SLOW


async def outcome(hop: Hop) -> Findings:
    """This reports the answer, after the setting or the file that explains it."""
    if not (answer := hop.answer) or not answer.connected:
        return
    site, where = hop.site, str(hop.target)
    if site.file and hop.server and hop.listener and answer.status in (403, 404):
        async for finding in usable(hop.server, hop.listener.unit, site.file, "r"):
            yield replace(finding, evidence=[*finding.evidence, str(site.root)])
    evidence = [
        f"it says: {answer.text}" if answer.text else "",
        hop.lookup.pinned,
        hop.nat,
        *await logged(hop),
    ]
    if reason := site.reasons.get(answer.status):
        title = f"{where} gets {answer.status} from the server's own rule"
        yield warning("refused-by-rule", where, title, [str(reason), *evidence])
    elif hop.upstream.is_health_check and answer.status >= 400:
        yield critical("health-check-fails", where, f"The health check {where} answers {answer}", evidence)
    elif answer.error or answer.status >= 500:
        yield critical("request-fails", where, f"{where} fails: {answer}", evidence)
    elif answer.status >= 400:
        yield warning("request-refused", where, f"{where} answers {answer}", evidence)
    else:
        yield warning("request-slow", where, f"{where} takes {answer.seconds:.1f} s", evidence)


async def _loaded(ask: Collector, unit: str) -> float:
    """A reload starts new workers, so the configuration is no newer than the youngest."""
    ages = [each.age for each in (await processes_of(ask)).values() if each.unit == unit]
    return (await ask.one(CLOCK)).now - min(ages) if ages else 0


async def logged(hop: Hop, cured: str | None = None) -> list[str]:
    """This gives the site's latest errors, after any limit that they name. Lines that hold `cured` are history."""
    if not (hop.server and hop.site.log):
        return []
    clock = await hop.server.one(CLOCK)
    tails = await log_tails(hop.server, [hop.site.log], start := clock.now - FRESH)
    lines = [line for tail in tails.values() for line in log_lines.since(tail, start, clock.zone)]
    own = f'host: "{hop.target.host_header or hop.target.authority}"'
    lines = [line for line in lines if log_lines.is_fault(line) and ('host: "' not in line or own in line)]
    if cured:
        lines = [line for line in lines if hop.target.path in line and cured not in line and own in line]
    lines = log_lines.grouped(lines)[:2]
    limits = [setting for phrase, setting in hop.site.limits.items() if phrase in " ".join(lines)]
    return [*limits, *(f"{hop.site.log}: {line}" for line in lines)]


async def site(hop: Hop) -> Findings:
    """These faults show in other requests, or in which page answers, and not in this request's status."""
    for finding in hop.site.findings:
        yield finding
    if not (hop.server and hop.listener and hop.site.settings):
        return
    loaded = await _loaded(hop.server, hop.listener.unit)
    for path, walk in (await walk_all(hop.server, [each.file for each in hop.site.settings])).items():
        if walk.end and walk.end.modified > loaded + 5 > 5:
            title = (
                f"{path} was edited after {hop.listener.unit} loaded it, so the request may go another way"
            )
            yield warning("config-not-loaded", path, title, [], "Test the configuration, and reload.")
    if not is_wrong(hop) and (lines := await logged(hop, cured=f'"GET {hop.target.path} ')):
        title = f"A plain GET of {hop.target} passes, but other requests for it failed lately"
        yield warning("errors-logged", str(hop.target), title, lines)


async def suspects(hop: Hop) -> list[str]:
    """This names the service behind a wrong hop and the local ones that it uses, or those that should listen."""
    if not (ask := hop.server) or hop.site.settings:
        return []
    unit = hop.listener.unit if hop.listener else ""
    if hop.target.scheme == "unix":
        pids, processes = await ask.maybe(unix_listener(hop.target.name)) or [], await processes_of(ask)
        unit = next((processes[pid].unit for pid in reversed(pids) if pid in processes), "")
    if not unit.endswith(".service"):
        wanted = hop.target.name if hop.target.scheme == "unix" else str(hop.target.port)
        down = [
            Service(ask, each) for each in await ask.maybe(NOTABLE) or [] if each.name.endswith(".service")
        ]
        down = [service for service in down if not service.running and service.unit["Type"] != "oneshot"]
        return [each.name for each in down[:10] if any(m.value == wanted for m in await each.mentions())][:2]
    if hop.answer and 400 <= hop.answer.status < 500:
        return [unit]
    # A connection that has just closed belongs to no process, but it may have been made for this request.
    recent = [s for s in await ask.maybe(SOCKETS) or [] if s.unit == unit or s.state == "TIME-WAIT"]
    ports = {each.peer.rpartition(":")[2] for each in recent}
    peers = {s.peer for s in recent if s.unit == unit and s.state in ("ESTAB", "SYN-SENT")}
    peers -= {s.peer for s in recent if hop.listener and s.port == hop.listener.port}
    ask.background[f"{unit} talks to"] = [", ".join(sorted(peers)[:8])] if peers else []
    listeners = [s for s in await ask.maybe(LISTENERS) or [] if s.holders and s.holders[0][0] not in SERVERS]
    used = [
        s.unit for s in listeners if str(s.port) in ports and s.unit.endswith(".service") and s.port != 22
    ]
    return list(dict.fromkeys([unit, *used]))[:4]


async def service(ask: Collector, unit: str, is_first: bool) -> Findings:
    """The service that answers also gives its notes on errors. Those that it may use give only warnings."""
    for finding in (await diagnose_service(ask, unit)).findings[:3]:
        if finding.severity > Severity.NOTE or (is_first and "error" in finding.code):
            named = replace(finding, title=f"{unit} on {ask.host.name}: {finding.title}")
            yield named if is_first else named.at_most(Severity.WARNING)
