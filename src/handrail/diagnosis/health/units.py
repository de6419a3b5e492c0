"""Units that have failed, flap or were left stopped, each with its likeliest cause."""

import asyncio
from collections import defaultdict

from handrail.diagnosis import limits
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, note
from handrail.diagnosis.service import causes, outcome
from handrail.diagnosis.service.evidence import Service
from handrail.diagnosis.service.state import trouble
from handrail.diagnosis.storage import processes_of
from handrail.diagnosis.wording import some
from handrail.facts.kernel import KERNEL_STATE
from handrail.facts.services import NOTABLE, UnitState

EXAMINED = 10


async def troubled(ask: Collector) -> list[tuple[UnitState, Finding]]:
    """The gravest and latest first."""
    seen = await ask.gather(NOTABLE, KERNEL_STATE)
    found = [(unit, t) for unit in seen[NOTABLE] if (t := trouble(unit, seen[KERNEL_STATE].uptime))]
    return sorted(found, key=lambda pair: (-pair[1].severity, -pair[0].moment("StateChange")))


async def failed_units(ask: Collector) -> Findings:
    everything = await troubled(ask)
    if len(found := [pair for pair in everything if ask.bounds.may_name(pair[0].name)]) < len(everything):
        ask.gap("some units", "they are not among this server's allowed_services.")
    for finding in await ask.run(with_cause(Service(ask, unit)) for unit, _ in found[:EXAMINED]):
        yield finding
    if rest := found[EXAMINED:]:
        yield Finding(
            rest[0][1].severity,
            f"{len(rest)} more units are down",
            [some([unit.name for unit, _ in rest], 12)],
        )


async def with_cause(service: Service, found: Finding | None = None) -> Findings:
    """The finding, or else the unit's state, headed by the first cause that the checks of a service see."""
    own, reasons = await asyncio.gather(
        service.ask.run([] if found else [outcome(service)]), service.ask.run(causes(service))
    )
    for state in [found] if found else own:
        timers = [name for name in service.unit.words("TriggeredBy") if name.endswith(".timer")]
        evidence = [
            line
            for reason in reasons[:1]
            for line in (f"cause: {reason.title}", *filter(None, reason.evidence[:2]))
        ]
        yield Finding(
            state.severity,
            state.title + f"; it is the job of {some(timers)}" * bool(timers),
            [*evidence, *state.evidence][:5],
            state.next_step or f"diagnose_service {service.name}",
        )


def _has_left(unit: UnitState) -> bool:
    """Packages ship some that are meant to, so only the administrator's own count."""
    return (
        (unit["ActiveState"], unit["UnitFileState"], unit["ExecMainCode"]) == ("inactive", "enabled", "1")
        and unit["Type"] != "oneshot"
        and unit["FragmentPath"].startswith("/etc/")
        and not (unit["TriggeredBy"] or trouble(unit, 0))
    )


async def unit_limits(ask: Collector) -> Findings:
    units, members = await ask.one(NOTABLE), defaultdict(list)
    for process in (await processes_of(ask)).values():
        members[process.unit].append(process)
    for unit in units:
        for finding in limits.unit_limits(unit, members[unit.name]):
            yield finding
    if ended := [unit.name for unit in units if _has_left(unit) and ask.bounds.may_name(unit.name)]:
        yield note(f"Enabled services that ended by themselves, with success: {some(ended)}")
    timers = [unit for unit in units if unit.name.endswith(".timer") and ask.bounds.may_name(unit.name)]
    if idle := [
        t.name
        for t in timers
        if t["ActiveState"] == "inactive" and t["UnitFileState"] in ("disabled", "static")
    ]:
        yield note(f"Timers that are installed but neither enabled nor running: {some(idle)}")
    if stale := [u.name for u in units if u["NeedDaemonReload"] == "yes" and ask.bounds.may_name(u.name)]:
        yield note(
            f"Unit files changed after systemd loaded them: {some(stale)}", [], "systemctl daemon-reload"
        )
