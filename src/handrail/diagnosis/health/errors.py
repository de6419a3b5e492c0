"""This check finds what programs have complained of lately, in the journal and in log files."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from handrail.diagnosis import log_lines
from handrail.diagnosis.apps.catalog import UNKNOWN
from handrail.diagnosis.apps.signs import logged
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import note, ranked, warning
from handrail.diagnosis.health.units import troubled, with_cause
from handrail.diagnosis.log_lines import LOG_DAEMONS
from handrail.diagnosis.reading import journal_entries, log_tails
from handrail.diagnosis.registry import check
from handrail.diagnosis.service.evidence import FRESH, Fault, Service, boot_end
from handrail.diagnosis.storage import open_files, processes_of
from handrail.diagnosis.wording import count
from handrail.facts import history
from handrail.facts.clock import CLOCK
from handrail.facts.journal import Entry
from handrail.facts.log_files import WRITTEN_LATELY
from handrail.facts.services import NOTABLE

# Other checks speak for these.
PASSED_OVER = (*history.LOGIN_PROGRAMS, "kernel", "audit", "cron", "CRON", "crond", "CROND")
SHOWN, EXPLAINED = 5, 3
MANY = 10  # fresh errors, which are alarming however much else goes well


@dataclass(frozen=True)
class Line:
    text: str
    file: str = ""  # none for the journal
    fresh: bool = True
    grave: bool = False  # by its priority in the journal


@check(host=260)
async def recent_errors(ask: Collector) -> Findings:
    """A service gets a warning only if its errors go on, and are many, its latest lines or the greater part."""
    ask.prefetch(history.LATEST, history.GRAVE, NOTABLE, WRITTEN_LATELY)
    units = {unit.name: Service(ask, unit) for unit in await ask.maybe(NOTABLE) or []}
    down = {unit.name for unit, _ in await troubled(ask)} if units else set()
    said = await _from_files(ask, units)
    if not (await ask.gather(history.LATEST, history.GRAVE)).gaps:
        entries = {*await journal_entries(ask, history.LATEST), *await journal_entries(ask, history.GRAVE)}
        for source, lines in (await _from_journal(ask, entries)).items():
            said[source] += lines
    alarms, notes, signs = [], [], []
    for source, lines in said.items():
        if source in down:
            continue
        service = None if source.startswith("user@") else units.get(source)
        app = await service.app() if service else UNKNOWN
        if service and app.signs:
            signs.append(logged(service, [line.text for line in lines if line.fresh]))
        worded = set(log_lines.faults_among(line.text for line in lines))
        faults = [f for f in lines if (f.grave or f.text in worded) and not app.harmless.search(f.text)]
        if not faults:
            continue
        fresh = [fault for fault in faults if fault.fresh]
        title = f"{source} logged {count(len(fresh or faults), 'error')} {'lately' if fresh else 'earlier'}"
        shown = log_lines.grouped(str(Fault(fault.text, fault.file)) for fault in faults)[:2]
        last_word = set(fresh) & set({line.file: line for line in lines}.values())
        prevail = fresh and (last_word or len(fresh) >= MANY or 2 * len(faults) > len(lines))
        if service and prevail and await service.is_alarming(len(faults)):
            alarms.append((service, warning("errors-logged", source, title, shown)))
        else:
            notes.append(note("errors-logged", source, title, shown, is_symptom=bool(fresh)))
    explained = await ask.run([*signs, *(with_cause(*alarm) for alarm in alarms[:EXPLAINED])])
    notes = [found for at, found in enumerate(ranked(notes), len(alarms)) if at < SHOWN or found.is_symptom]
    for finding in [*explained, *(alarm for _, alarm in alarms[EXPLAINED:]), *notes]:
        yield finding


async def _from_journal(ask: Collector, entries: Iterable[Entry]) -> dict[str, list[Line]]:
    """This skips what a service said while the host booted, or before it was last stopped."""
    now, booted = (await ask.one(CLOCK)).now, await boot_end(ask)
    said: dict[str, list[Line]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.time):
        if entry.pid == 1 and entry.message.startswith("Stopped "):
            said.pop(entry.unit, None)
        elif entry.pid == 1 and entry.message.startswith("Reloading "):
            said[entry.unit] = [replace(line, fresh=False) for line in said[entry.unit]]
        elif entry.identifier.startswith("("):
            continue  # systemd's child before it became the program: the unit has failed
        elif entry.pid != 1 and entry.identifier not in PASSED_OVER and entry.time > booted:
            line = Line(entry.message, "", now - entry.time < FRESH, entry.priority <= 3)
            said[entry.unit if entry.unit.endswith(".service") else entry.identifier].append(line)
    return said


async def _from_files(ask: Collector, services: dict[str, Service]) -> dict[str, list[Line]]:
    clock, files, processes = await ask.one(CLOCK), await open_files(ask), await processes_of(ask)
    units = [(f.path, processes[f.pid].unit) for f in files if f.pid in processes and not f.deleted]
    owners = {path: unit for path, unit in units if unit.endswith(".service") and unit not in LOG_DAEMONS}
    held = {file.path for file in files}
    owners |= {path: path for path in await ask.maybe(WRITTEN_LATELY) or [] if path not in held}
    since, errors_first = clock.now - FRESH, sorted(owners, key=lambda path: "err" not in path)
    said: dict[str, list[Line]] = defaultdict(list)
    for path, lines in (await log_tails(ask, errors_first, since)).items():
        if owner := owners.get(path):
            started = (await services[owner].started())[0] - 1 if owner in services else 0
            said[owner] += [
                Line(text, path) for text in log_lines.since(lines, max(since, started), clock.zone)
            ]
    return said
