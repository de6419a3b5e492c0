"""These checks find cron jobs that fail or never run. Cron seldom logs a failure, so its tables are checked too."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from handrail.diagnosis import access, log_lines
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, Severity, note, warning, warning_if
from handrail.diagnosis.reading import journal_entries, log_tails
from handrail.diagnosis.registry import check
from handrail.diagnosis.scripts import first_lines
from handrail.diagnosis.storage import walk_all
from handrail.facts import history
from handrail.facts.clock import CLOCK
from handrail.facts.cron import CRON_TABLES, PERIODIC, Job, Table
from handrail.facts.permissions import Account, Walk, account

_COMPLAINT = re.compile(
    r"bad (minute|hour|day|month|user|command)|syntax error|WRONG|INSECURE|BAD FILE|ORPHAN|missing newline"
    r"|FAILED to|failed with exit|ERROR|expired|no longer valid|Authentication failure",
    re.IGNORECASE,
)
_PROGRAM = re.compile(r"(?:cd \S+ && )?(?:\w+=\S* +)*(/[\w./@+-]+)(?:\s|$)(?!.*\|\|)")
_OUTPUT = re.compile(r">>? *(/(?!dev/)[\w./@+-]+)(?:\s|$)")
_BARE_PERCENT = re.compile(r"(?:\$\(|`)date [^)`]*(?<!\\)%")
_BARE_PROGRAM = re.compile(r"(?:cd \S+ && )?([A-Za-z][\w.+-]*)(?:\s|$)(?!.*\|\|)")
_SHELL_WORDS = (
    "cd command eval exec export for if case while until set source time trap type ulimit umask unset"
)
_SET_ASIDE = re.compile(r"\.(dpkg|rpm|bak|disabled|orig|old)|~$|README")
_SKIPPED = {"dotted": (warning, "its name has a dot"), "not-executable": (note, "it is not executable")}
DAEMONS = ("cron.service", "crond.service")  # they run well while their jobs fail
DEFAULT_PATH = "/usr/bin:/bin"
ELSEWHERE = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/sbin"
MOST = 100


@check(host=180, service=240, units=DAEMONS)
async def cron_log(ask: Collector) -> Findings:
    messages = [entry.message for entry in await journal_entries(ask, history.CRON)]
    faults = [m for m in messages if _COMPLAINT.search(m) or ("CMDOUT" in m and log_lines.is_fault(m))]
    if faults:
        yield warning("cron-failures", "", "Cron reports failures", log_lines.grouped(faults)[:4])


@check(host=280, service=250, units=DAEMONS)
async def periodic_scripts(ask: Collector) -> Findings:
    """Taking the execute bit away is also how one turns a script off."""
    for path, kind in (await ask.one(PERIODIC)).items():
        if not _SET_ASIDE.search(path):
            rank, why = _SKIPPED[kind]
            yield rank("cron-script-skipped", path, f"run-parts skips {path}, since {why}")


@check(host=170, service=230, units=DAEMONS)
async def cron_tables(ask: Collector) -> Findings:
    tables = await ask.one(CRON_TABLES)
    jobs = [(table, job) for table in tables for job in table.jobs][:MOST]
    for table in tables:
        for finding in _ignored(table):
            yield finding
    ask.prefetch(*(account(job.user) for _, job in jobs))
    outputs = [path for _, job in jobs for path in _OUTPUT.findall(job.command)]
    programs = [found[1] for _, job in jobs if (found := _PROGRAM.match(job.command))]
    sought = [p for _, job in jobs for p in _places(job, f"{job.search_path or DEFAULT_PATH}:{ELSEWHERE}")]
    walks, unstartable = await asyncio.gather(
        walk_all(ask, programs + outputs + sought), ask.run([first_lines(ask, programs)])
    )
    for finding in unstartable:
        yield replace(finding, severity=Severity.WARNING, title=f"A cron job cannot run: {finding.title}")
    for table, job in jobs:
        user = await ask.one(account(job.user))
        for finding in _obstacles(job, user, walks):
            place = f"{table.path}:{job.line}"
            title = f"A cron job {'cannot' if finding.severity else 'may not'} run: {finding.title}"
            evidence = [f"{place}: {job.user} {job.command}", *finding.evidence]
            yield replace(finding.at_most(Severity.WARNING), subject=place, title=title, evidence=evidence)
    for path, lines in (await log_tails(ask, outputs, (await ask.one(CLOCK)).now - 2 * 86400)).items():
        places = [f"{table.path}:{job.line}: {job.command}" for table, job in jobs if path in job.command]
        if faults := [line for line in lines[-2:] if log_lines.is_fault(line)]:
            title = f"A cron job's log, {path}, ends in an error"
            yield warning("cron-log-error", path, title, [faults[-1], *places[:1]])


def _ignored(table: Table) -> Iterator[Finding]:
    path = PurePosixPath(table.path)
    if not table.jobs:
        return
    if table.path.startswith("/etc/") and (table.owner != "root" or table.mode & 0o22):
        why = f"owner {table.owner}, mode {table.mode:04o}: only root may own it or be able to write it"
        step = f"chown root {path}; chmod 644 {path}"
        yield warning("cron-table-insecure", table.path, f"Cron ignores {path}", [why], step)
    if not table.ends_in_newline:
        title = f"{path} lacks its last newline, so cron skips its last job or all of it"
        yield warning("cron-table-unterminated", table.path, title)
    dotted = "." in path.name and not _SET_ASIDE.search(path.name)
    if table.debian and path.parent.name == "cron.d" and dotted:
        title = f"Cron ignores {path}, since its name has a dot"
        yield warning("cron-table-misnamed", table.path, title, [], "Rename it.")


def _places(job: Job, search_path: str) -> list[str]:
    """This returns where a program that is given by its name alone would be sought."""
    bare = _BARE_PROGRAM.match(job.command)
    if not bare or bare[1] in _SHELL_WORDS.split():
        return []
    return [f"{directory}/{bare[1]}" for directory in search_path.split(":") if directory.startswith("/")]


def _obstacles(job: Job, user: Account | None, walks: dict[str, Walk]) -> Iterator[Finding]:
    if not user:
        step = "In /etc, a user's name comes before the command."
        yield warning("user-missing", job.user, f"there is no user {job.user}", [], step)
        return
    if _BARE_PERCENT.search(job.command):
        title = "cron ends its command at the first unescaped %"
        yield warning("cron-bare-percent", "", title, [], "Write each % as \\%.")
    path = job.search_path or DEFAULT_PATH
    if (tried := _places(job, path)) and all(place in walks and walks[place].missing for place in tried):
        lies = [f"it is at {at}" for at in _places(job, ELSEWHERE) if at in walks and walks[at].end]
        # Some crons pass on their own PATH, which has the usual directories.
        severity = warning_if(job.search_path or not lies)
        title = f"{PurePosixPath(tried[0]).name} is not found in cron's PATH, {path}"
        step = "Give its full path, or set PATH= in the table."
        yield Finding(severity, "cron-program-not-in-path", tried[0], title, lies[:1], step)
    if (program := _PROGRAM.match(job.command)) and (walk := walks.get(program[1])):
        if walk.missing:
            yield warning("path-missing", walk.path, f"{walk.path} does not exist", access.absence(walk))
        else:
            yield from access.obstacles(walk, user, "x")
    for walk in (walks[path] for path in _OUTPUT.findall(job.command) if path in walks):
        if walk.missing and walk.missing != walk.real:
            title = f"the directory for its output, {walk.missing}, does not exist"
            yield warning("path-missing", walk.missing, title)
        else:
            yield from access.obstacles(walk, user, "w")
