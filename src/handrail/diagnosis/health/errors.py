"""This check finds what programs have complained of lately, in the journal and in log files."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from handrail.diagnosis import log_lines
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import note, warning
from handrail.diagnosis.health.units import troubled, with_cause
from handrail.diagnosis.reading import journal_entries, log_tails
from handrail.diagnosis.registry import check
from handrail.diagnosis.service.evidence import FRESH, Fault, Service, boot_end
from handrail.diagnosis.storage import open_files, processes_of
from handrail.diagnosis.wording import count, span
from handrail.facts import history
from handrail.facts.clock import CLOCK
from handrail.facts.journal import Entry
from handrail.facts.log_files import WRITTEN_LATELY
from handrail.facts.services import NOTABLE

# Other checks speak for these, and the syslog daemons write everyone's errors again.
PASSED_OVER = (*log_lines.LOGIN_PROGRAMS, "kernel", "audit", "cron", "CRON", "crond", "CROND")
LOG_DAEMONS = [f"{name}.service" for name in ("rsyslog", "syslog-ng", "auditd", "fail2ban", "cron", "crond")]
SHOWN, EXPLAINED = 5, 3


@dataclass
class ErrorTally:
    faults: list[Fault] = field(default_factory=list)
    lines: int = 0  # all that it logged, faults or not
    age: float = math.inf  # of the last fault, in seconds
    last_word: bool = False

    def add(self, faults: list[Fault], lines: int, age: float, last_word: bool) -> None:
        self.faults += faults
        self.lines += lines
        self.age = min(self.age, age)
        self.last_word |= last_word

    @property
    def prevail(self) -> bool:
        return self.age < FRESH and (self.last_word or 2 * len(self.faults) > self.lines)


@check(host=260)
async def recent_errors(ask: Collector) -> Findings:
    """A service gets a warning only if its errors go on, and are its latest lines or the greater part."""
    ask.prefetch(history.LATEST, history.GRAVE, NOTABLE, WRITTEN_LATELY)
    said: dict[str, ErrorTally] = defaultdict(ErrorTally)
    units = {unit.name: unit for unit in await ask.maybe(NOTABLE) or []}
    down = {unit.name for unit, _ in await troubled(ask)} if units else set()
    await _from_files(ask, said)
    seen = await ask.gather(history.LATEST, history.GRAVE)
    if not seen.gaps:
        entries = {*await journal_entries(ask, history.LATEST), *await journal_entries(ask, history.GRAVE)}
        await _from_journal(ask, entries, said)
    alarms, notes = [], []
    for source, found in sorted(said.items(), key=lambda pair: pair[1].age):
        if not found.faults or source in down:
            continue
        title = f"{source} logged {count(len(found.faults), 'error')}"
        title += " lately" if found.age < FRESH else f", the last {span(found.age)} ago"
        lines = log_lines.grouped(map(str, found.faults))[:2]
        service = Service(ask, units[source]) if source in units and not source.startswith("user@") else None
        if service and found.prevail and await service.is_alarming(len(found.faults)):
            alarms.append((service, warning("errors-logged", source, title, lines)))
        else:
            notes.append(note("errors-logged", source, title, lines))
    for finding in await ask.run(with_cause(service, alarm) for service, alarm in alarms[:EXPLAINED]):
        yield finding
    for finding in [*(alarm for _, alarm in alarms[EXPLAINED:]), *notes[: max(0, SHOWN - len(alarms))]]:
        yield finding


async def _from_journal(ask: Collector, entries: Iterable[Entry], said: dict[str, ErrorTally]) -> None:
    """This skips what a service said before it was last stopped, and what it survived while the host booted."""
    now, booted = (await ask.one(CLOCK)).now, await boot_end(ask)
    by_source: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.time):
        if entry.pid == 1 and entry.message.startswith("Stopped "):
            by_source.pop(entry.unit, None)
        elif entry.identifier.startswith("("):
            continue  # systemd's child before it became the program: the unit has failed
        elif entry.pid != 1 and entry.identifier not in PASSED_OVER and entry.time > booted:
            by_source[entry.unit if entry.unit.endswith(".service") else entry.identifier].append(entry)
    for source, own in by_source.items():
        if faults := [entry for entry in own if entry.priority <= 3 or log_lines.is_fault(entry.message)]:
            lines = ask.mask("\n".join(entry.message for entry in faults)).splitlines()
            said[source].add([*map(Fault, lines)], len(own), now - faults[-1].time, own[-1] is faults[-1])


async def _from_files(ask: Collector, said: dict[str, ErrorTally]) -> None:
    clock, files, processes = await ask.one(CLOCK), await open_files(ask), await processes_of(ask)
    units = [(f.path, processes[f.pid].unit) for f in files if f.pid in processes and not f.deleted]
    owners = {path: unit for path, unit in units if unit.endswith(".service") and unit not in LOG_DAEMONS}
    held = {file.path for file in files}
    owners |= {path: path for path in await ask.maybe(WRITTEN_LATELY) or [] if path not in held}
    since, errors_first = clock.now - FRESH, sorted(owners, key=lambda path: "err" not in path)
    for path, lines in (await log_tails(ask, errors_first, since)).items():
        recent = log_lines.since(lines, since, clock.zone)
        if path in owners and (faults := [Fault(line, path) for line in recent if log_lines.is_fault(line)]):
            said[owners[path]].add(faults, len(recent), FRESH - 1, faults[-1].line == recent[-1])
