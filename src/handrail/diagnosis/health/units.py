"""These checks find units that have failed, flap or were left stopped, each with its likeliest cause."""

import asyncio
from collections import defaultdict
from dataclasses import replace

from handrail.diagnosis import limits
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, note
from handrail.diagnosis.registry import check, checks_for
from handrail.diagnosis.service import outcome
from handrail.diagnosis.service.evidence import Service
from handrail.diagnosis.service.state import trouble
from handrail.diagnosis.storage import processes_of
from handrail.diagnosis.wording import some
from handrail.facts.kernel import KERNEL_STATE
from handrail.facts.services import NOTABLE, UnitState

EXAMINED = 10


async def troubled(ask: Collector) -> list[tuple[UnitState, Finding]]:
    """This returns the units in trouble, the gravest and latest first."""
    seen = await ask.gather(NOTABLE, KERNEL_STATE)
    found = [(unit, t) for unit in seen[NOTABLE] if (t := trouble(unit, seen[KERNEL_STATE].uptime))]
    return sorted(found, key=lambda pair: (-pair[1].severity, -pair[0].moment("StateChange")))


@check(host=80)
async def failed_units(ask: Collector) -> Findings:
    found = await troubled(ask)
    for finding in await ask.run(with_cause(Service(ask, unit)) for unit, _ in found[:EXAMINED]):
        yield finding
    if rest := found[EXAMINED:]:
        names = [unit.name for unit, _ in rest]
        title = f"{len(rest)} more units are down"
        evidence = [some(names, 12)]
        yield Finding(rest[0][1].severity, "more-units-down", ",".join(sorted(names)), title, evidence)


async def with_cause(service: Service, found: Finding | None = None) -> Findings:
    """This yields the finding, or else the unit's state, with the first cause that the checks see."""
    own, reasons = await asyncio.gather(
        service.ask.run([] if found else [outcome(service)]),
        service.ask.run(checks_for("cause", ask=service.ask, service=service)),
    )
    for state in [found] if found else own:
        timers = [name for name in service.unit.words("TriggeredBy") if name.endswith(".timer")]
        evidence = [f"cause: {reasons[0].title}", *filter(None, reasons[0].evidence[:2])] if reasons else []
        yield replace(
            state,
            title=f"{state.title}; it is the job of {some(timers)}" if timers else state.title,
            evidence=[*evidence, *state.evidence][:5],
            next_step=state.next_step or f"diagnose_service {service.name}",
            cause=(state.cause, *((reason.code, reason.subject) for reason in reasons[:1])),
        )


def _has_left(unit: UnitState) -> bool:
    """This says whether a local service ended by itself. Packages ship some that are meant to."""
    return (
        (unit["ActiveState"], unit["UnitFileState"], unit["ExecMainCode"]) == ("inactive", "enabled", "1")
        and unit["Type"] != "oneshot"
        and unit["FragmentPath"].startswith("/etc/")
        and not (unit["TriggeredBy"] or trouble(unit, 0))
    )


@check(host=110)
async def unit_limits(ask: Collector) -> Findings:
    units, members = await ask.one(NOTABLE), defaultdict(list)
    for process in (await processes_of(ask)).values():
        members[process.unit].append(process)
    for unit in units:
        for finding in limits.unit_limits(unit, members[unit.name]):
            yield finding
    if ended := [unit.name for unit in units if _has_left(unit)]:
        title = f"Enabled services that ended by themselves, with success: {some(ended)}"
        yield note("services-exited", "", title)
    timers = [unit for unit in units if unit.name.endswith(".timer") and unit["ActiveState"] == "inactive"]
    if idle := [timer.name for timer in timers if timer["UnitFileState"] in ("disabled", "static")]:
        title = f"Timers that are installed but neither enabled nor running: {some(idle)}"
        yield note("timers-disabled", "", title)
    if stale := [u.name for u in units if u["NeedDaemonReload"] == "yes"]:
        title = f"Unit files changed after systemd loaded them: {some(stale)}"
        yield note("daemon-reload-needed", "", title, [], "systemctl daemon-reload")
