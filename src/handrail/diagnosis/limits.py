"""Processes and units that are at a limit, or cannot run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, Severity, critical, warning
from handrail.diagnosis.storage import processes_of, who
from handrail.diagnosis.wording import size
from handrail.facts.open_files import OPEN_FILES
from handrail.facts.processes import Process
from handrail.facts.services import UnitState

MANY_ZOMBIES = 10


def nearness(used: float, limit: float) -> Severity:
    return Severity(bool(limit) and (used >= 0.85 * limit) + (used >= 0.97 * limit))


async def descriptors(ask: Collector, unit: str = "") -> Findings:
    ask.prefetch(OPEN_FILES)
    processes = await processes_of(ask)
    for pid, held in (await ask.one(OPEN_FILES)).counts.items():
        process = processes.get(pid)
        if process and unit in ("", process.unit) and (severity := nearness(held.used, held.limit)):
            yield Finding(
                severity,
                f"{who(process)} has {held.used} files open; its limit is {held.limit}",
                [f"most of them: {held.commonest}"],
                "If the count only ever grows, it leaks: restart it. Otherwise raise LimitNOFILE=.",
            )


def unit_limits(unit: UnitState, processes: Sequence[Process]) -> Iterator[Finding]:
    threads = sum(process.threads for process in processes)
    for name, used in (("TasksMax", unit.number("TasksCurrent") or threads), ("LimitNPROCSoft", threads)):
        if (limit := unit.number(name)) > 2 and (severity := nearness(used, limit)):
            setting = name.removesuffix("Soft")
            yield Finding(
                severity,
                f"{unit.name} has {used} tasks; {setting} is {limit}",
                [],
                f"Find what multiplies, or raise {setting}=.",
            )
    # MemoryCurrent counts page cache, which fills any limit harmlessly.
    held, limit = min(sum(p.rss for p in processes), unit.number("MemoryCurrent")), memory_limit(unit)
    if nearness(held, limit):
        yield warning(
            f"{unit.name} holds {size(held)}; its memory limit is {size(limit)}",
            [],
            "Raise MemoryMax=, or look for a leak.",
        )


def memory_limit(unit: UnitState) -> int:
    return unit.number("MemoryMax") or unit.number("MemoryLimit")


async def stuck_processes(ask: Collector, unit: str = "") -> Findings:
    processes = await processes_of(ask)
    zombies = defaultdict(list)
    for process in processes.values():
        owner = processes.get(process.parent, process) if process.state == "Z" else process
        if unit not in ("", owner.unit):
            continue
        if process.state == "Z":
            zombies[process.parent].append(process.name)
        elif (
            process.state == "T"
            and process.unit.endswith(".service")
            and not process.unit.startswith("user@")
        ):
            yield critical(
                f"{who(process)} is stopped by a signal (state T), so it does no work",
                [],
                f"kill -CONT {process.pid}",
            )
    for parent, names in zombies.items():
        if len(names) >= MANY_ZOMBIES:
            yield warning(
                f"{len(names)} zombie processes under {who(processes.get(parent), parent)}",
                [f"it never waits for its children ({max(set(names), key=names.count)})"],
                "Zombies cannot be killed. Restart their parent, and fix it.",
            )
