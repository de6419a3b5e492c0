"""diagnose_request goes the way that a request goes, and reports each hop and the deepest that is wrong."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urljoin

from handrail.diagnosis.collector import Collector
from handrail.diagnosis.findings import Finding, Report, Severity, critical, note, ranked, warning
from handrail.diagnosis.request import answering, connecting
from handrail.diagnosis.request.hops import LINK_LOCAL, Gate, Hop, Tracer
from handrail.diagnosis.request.site import Upstream
from handrail.errors import HandrailError
from handrail.facts.requests import Target

MOST_REDIRECTS = 5
EXPLAINS_ALL = (
    "firewall-blocks",
    "write-denied",
    "execute-denied",
)  # the service behind these is not at fault


async def diagnose_request(hosts: Sequence[Collector], target: Target, gate: Gate) -> Report:
    """The request starts from the first host. No host but these is looked into."""
    tracer, report = Tracer(hosts, gate), Report(f"{target} from {hosts[0].host.name}")
    steps, redirects = await _follow(tracer, target)
    judged = [finding for hops in reversed(steps) for finding in await _judge_any(hops, None)]
    report.findings = ranked([*redirects, *judged])
    walked = [pair for hops in steps for top in hops for pair in top.walk()]
    report.background["Hops"] = [_line(depth, hop) for depth, hop in walked]
    report.background["Chosen by"] = [*dict.fromkeys(str(s) for _, hop in walked for s in hop.site.settings)][
        :16
    ]
    for _, hop in walked:
        if hop.address and not hop.server and not hop.withheld:
            hop.client.gap(f"the host at {hop.address}", "it is not among those named in `host`.")
    for host in hosts:
        report.background |= {
            key: lines for key, lines in host.background.items() if key.endswith("talks to")
        }
        for reason, subjects in host.gaps.items():
            report.gaps[f"{host.host.name}: {reason}" if len(hosts) > 1 else reason] = subjects
    return report


async def _follow(tracer: Tracer, target: Target) -> tuple[list[list[Hop]], list[Finding]]:
    """This gives the hops of the request and of each redirect, each planned and judged before it is sent."""
    steps: list[list[Hop]] = []
    upstream = Upstream(target, "")
    while True:
        steps.append(hops := await tracer.plan(tracer.hosts[0], upstream))
        await asyncio.gather(*map(tracer.send, hops))
        answers = [hop.answer for hop in hops if hop.answer and 300 <= hop.answer.status < 400]
        if not answers or not (location := answers[0].headers.get("location")):
            return steps, []
        try:
            upstream = Upstream(Target.of(urljoin(str(upstream.target), location)), "a redirect")
        except (HandrailError, ValueError):
            return steps, [
                warning("redirect-invalid", str(target), f"It redirects to {location}, which is no URL")
            ]
        way = [each[0].target for each in steps]
        if upstream.target in way or len(steps) > MOST_REDIRECTS:
            rules = [
                rule for each in steps for hop in each for s, rule in hop.site.reasons.items() if s < 400
            ]
            evidence = [" -> ".join(map(str, [*way, upstream.target])), *dict.fromkeys(map(str, rules))]
            return steps, [critical("redirect-loop", str(target), "The redirects do not end", evidence)]


async def _judge_any(hops: list[Hop], proxy: Hop | None) -> list[Finding]:
    """A client tries a name's next address, so one that fails beside one that works is only a note."""
    working = [hop.upstream for hop in hops if hop.answer and hop.answer.connected]
    spare = [hop for hop in hops if hop.upstream in working and hop.answer and not hop.answer.connected]
    judged = await asyncio.gather(*(_judge(hop, proxy) for hop in hops if hop not in spare))
    notes = [note("unreachable", hop.endpoint, f"{hop.endpoint} takes no connection") for hop in spare]
    return [*(finding for each in judged for finding in each), *notes]


async def _judge(hop: Hop, proxy: Hop | None) -> list[Finding]:
    """The causes come before the symptoms: a proxy's answer is reported only if no upstream explains it."""
    ask, unix = hop.client, hop.target.scheme == "unix"
    checks = [connecting.name(hop), connecting.connection(hop), answering.site(hop)]
    if not proxy:
        checks += (
            [connecting.tls(hop), connecting.closed_to_others(hop)]
            if hop.answer and hop.answer.connected
            else []
        )
    elif unix:
        checks.append(connecting.unix_socket(hop, proxy.listener.unit if proxy.listener else ""))
    own, deeper = await asyncio.gather(ask.run(checks), _judge_any(hop.onward, hop))
    wrong = answering.is_wrong(hop, proxy)
    if wrong and not any(finding.severity is Severity.CRITICAL for finding in deeper):
        own += await ask.run([answering.outcome(hop)])
    proxy_fails = proxy is not None and answering.is_wrong(proxy)
    explained = any(finding.code in EXPLAINS_ALL for finding in own)
    if hop.server and not explained and (wrong or (proxy_fails and not hop.target.is_http)):
        units = await answering.suspects(hop)
        units = [unit for unit in units if not (proxy and proxy.listener and proxy.listener.unit == unit)]
        own += await ask.run(answering.service(hop.server, unit, unit == units[0]) for unit in units)
    if hop.withheld == LINK_LOCAL or not (proxy or own or hop.answer):
        own.append(warning("not-sent", str(hop.target), f"Nothing was sent to {hop.target}", [hop.withheld]))
    if own and hop.upstream.named_in:
        own[0] = replace(own[0], evidence=[*own[0].evidence, f"it is reached by {hop.upstream.named_in}"])
    if proxy and proxy.answer and not proxy_fails:  # it has other upstreams, or a cache
        own = [finding.at_most(Severity.WARNING) for finding in own]
    return [*deeper, *own]


def _line(depth: int, hop: Hop) -> str:
    places = [f"{hop.client.host.name} -> {hop.target}"]
    places += [f"at {hop.address}"] if hop.address not in ("", hop.target.name) else []
    places += [f"on {hop.server.host.name}"] if hop.server else []
    places += [f"({hop.listener.unit})"] if hop.listener and hop.listener.unit else []
    served = f"file {hop.site.file}" if hop.site.file else ""
    details = [str(hop.answer or "nothing sent"), served, hop.lookup.pinned, hop.nat]
    return f"{'> ' * depth}{' '.join(places)}: {'; '.join(filter(None, details))}"
