"""These checks work out who uses a path and what they say of it, and what stands out in it."""

import re
from dataclasses import replace

from handrail.diagnosis import access, log_lines
from handrail.diagnosis.certificates import describe, judge
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Severity, note, symptom
from handrail.diagnosis.privileges import AS_LOGIN, FILE_TREES
from handrail.diagnosis.reading import journal_entries
from handrail.diagnosis.registry import check
from handrail.diagnosis.scripts import first_lines
from handrail.diagnosis.storage import inside, walk_all
from handrail.diagnosis.wording import count, day, span
from handrail.facts import history
from handrail.facts.certificates import ENDINGS, certificates
from handrail.facts.clock import CLOCK
from handrail.facts.configuration import PATH, naming
from handrail.facts.inventory import DANGLING, inventory
from handrail.facts.permissions import Walk
from handrail.facts.services import NOTABLE, states

DAY = 86400
_UNIT_FILE = re.compile(r"^/etc/systemd/system/(\w[\w.-]*\.service)(?:$|\.d/)")
_EVERYONES = ("/", "/etc", "/var", "/var/log", "/var/lib", "/usr", "/run", "/opt", "/srv", "/home", "/tmp")


@check(mount=80)
async def complaints(ask: Collector, walk: Walk) -> Findings:
    """This reports the journal's errors about it, and what stops the services that name it or complain of it."""
    if walk.path in _EVERYONES:
        return
    named = re.compile(rf"(?<![\w/])(?:{re.escape(walk.path)}|{re.escape(walk.real)})(?![\w.-]\w)")
    ask.prefetch(NOTABLE)
    entries = [
        entry
        for entry in await journal_entries(ask, history.LATEST)
        if named.search(entry.message)
        and entry.identifier not in history.LOGIN_PROGRAMS
        and log_lines.is_fault(entry.message)
    ]
    lines = ask.mask("\n".join(f"{e.unit or e.identifier}: {e.message}" for e in entries)).splitlines()
    if lines:
        title = "Errors of the last hour name it"
        yield symptom("errors-name-path", walk.path, title, log_lines.grouped(lines)[:3])
    refused = {e.unit: e.message for e in entries if access.DENIED.search(e.message)}
    users = [
        unit
        for unit in await ask.one(NOTABLE)
        if unit.name in refused
        or named.search(f"{unit['ExecStart']} {unit['Environment']} {unit['WorkingDirectory']}")
    ][:4]
    ask.background["Used by"] = [f"{u.name} ({u['ActiveState']}, user {u['User'] or 'root'})" for u in users]
    for unit in users:
        if not (user := await access.account_in(ask, unit, unit["User"])):
            continue
        exact = [path for path in PATH.findall(refused.get(unit.name, "")) if named.match(path)]
        target = (await walk_all(ask, exact[:1])).get(exact[0], walk) if exact else walk
        for finding in access.refusals(target, user, refused.get(unit.name, ""))[:1]:
            explained = replace(finding, evidence=[*finding.evidence, f"{unit.name} runs as {user.name}"])
            yield explained if unit.name in refused else explained.at_most(Severity.NOTE)


@check(mount=110)
async def references(ask: Collector, walk: Walk) -> Findings:
    """This reports the settings and scripts that name it, and the services behind them that are down."""
    if not walk.end or walk.path in _EVERYONES:
        return
    parent = walk.path.rpartition("/")[0]
    sought = [walk.path, *([parent] if walk.end.kind == "f" and parent not in ("", *_EVERYONES) else [])]
    files = [each.path for each in await ask.one(naming(sought), AS_LOGIN)][:4]
    if scripts := [path for path in files if inside(path, "/usr/local")]:
        files += [each.path for each in await ask.one(naming(scripts), AS_LOGIN)][:2]
    names = {name for path in files for name in _UNIT_FILE.findall(path)}
    for unit in await ask.one(states(*sorted(names))) if names else ():
        state = unit["ActiveState"]
        if state == "failed" or (state == "inactive" and unit["Type"] != "oneshot"):
            title = f"{unit.name}, which uses it, is {state} and {unit['UnitFileState']}"
            yield note("path-user-down", unit.name, title, [], f"diagnose_service {unit.name}")
    nodes = [found.end for found in (await walk_all(ask, files)).values() if found.end]
    ask.background["Named in"] = [str(node) for node in nodes]


@check(mount=100)
async def validity(ask: Collector, walk: Walk) -> Findings:
    """This checks whether a script can start, and whether a certificate is valid. Both are read as the login."""
    if not walk.end or walk.end.kind != "f" or any(map(ask.protected.refuses, (walk.path, walk.real))):
        return
    if walk.end.mode & 0o111:
        async for finding in first_lines(ask, [walk.real], AS_LOGIN):
            yield finding
    if walk.real.endswith(ENDINGS):
        read = (await ask.one(certificates([walk.real]), AS_LOGIN)).read
        ask.background["Certificate"] = [f"{describe(each)}, until {day(each.ends)}" for each in read]
        for finding in judge(read, (await ask.one(CLOCK)).now, in_use=[walk.real]):
            yield finding


@check(mount=90)
async def anomalies(ask: Collector, walk: Walk) -> Findings:
    if not (top := walk.end) or top.kind != "d":
        return
    nodes = [n for n in await ask.one(inventory([walk.real]), FILE_TREES) if n.path != walk.real]
    near = [node for node in nodes if node.path.count("/") <= walk.real.count("/") + 2]
    links = [node.path for node in near if node.kind == DANGLING]
    if walk.real.count("/") > 1 or top.uid:
        for link in (await walk_all(ask, links[:2])).values():
            yield note("link-dangling", link.path, f"{link.path} is a link to nothing", access.absence(link))
    if top.uid and (foreign := [node for node in nodes if node.uid != top.uid and node.kind in ("f", "d")]):
        title = f"{count(len(foreign), 'file')} seen in it with another owner than {top.owner}"
        evidence = [str(node) for node in sorted(foreign, key=lambda node: -node.changed)[:3]]
        yield note("mixed-owners", walk.real, title, evidence)
    now = (await ask.one(CLOCK)).now
    latest = sorted((n for n in near if n.kind == "f" and now - n.changed < DAY), key=lambda n: -n.changed)
    ask.background["Changed lately"] = [f"{node}, {span(now - node.changed)} ago" for node in latest[:3]]
