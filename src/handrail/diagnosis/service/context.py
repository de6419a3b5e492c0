"""These checks show what an administrator would look at next, shown whether or not a check finds fault with it."""

import re
from dataclasses import replace

from handrail.diagnosis import access, log_lines, storage
from handrail.diagnosis.collector import Findings
from handrail.diagnosis.findings import Severity, note, symptom, warning
from handrail.diagnosis.path import unmounted
from handrail.diagnosis.reading import texts
from handrail.diagnosis.registry import check
from handrail.diagnosis.service.evidence import Service
from handrail.diagnosis.service.places import sandboxed_by
from handrail.diagnosis.storage import inside
from handrail.diagnosis.wording import size, span
from handrail.facts.clock import CLOCK
from handrail.facts.inventory import DANGLING
from handrail.facts.kernel import KERNEL_STATE
from handrail.facts.log_files import is_log
from handrail.facts.permissions import Node, Walk

_FILE = r"(?P<path>/[\w./@+-]*\w)"
_PLACES = (
    re.compile(rf"""{_FILE}["']?(?::|: |,? (?:at |on )?line |: line )(?P<line>\d{{1,6}})\b"""),
    re.compile(rf"""line (?P<line>\d{{1,6}}) (?:of|in) (?:file )?["']?{_FILE}"""),
)
_LIBRARY = re.compile(r"^/(usr/)?lib|/(site-packages|node_modules)/")
_IGNORED = re.compile(r"/etc/systemd/\S+:\d+: (Unknown|Assignment outside|Missing '=')")
_LOCAL = re.compile(r"/(?!(usr/)?(s?bin|lib\w*)/)[^*]*$")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/proc", "/sys", "/dev")
FILES = 6
DAY = 86400


@check(service=170)
async def quoted_lines(service: Service) -> Findings:
    """This reports the lines that its errors point at, from files that read_file would give."""
    said = [fault.line for fault in await service.faults()]
    if said:
        said += reversed((await service.journal_lines())[-30:])  # a traceback's innermost frame first
    found = (place for line in said for form in _PLACES for place in form.finditer(line[:1000]))
    places = dict.fromkeys((p["path"], int(p["line"])) for p in found if not _LIBRARY.search(p["path"]))
    paths = await storage.answering(service.ask, (path for path, _ in places))
    read = await texts(service.ask, paths[:2], optional=True)
    quoted = [
        f"{path}:{number}: {line.strip()}"
        for path, number in list(places)[:2]
        for line in read.get(path, "").split("\n")[number - 1 : number]
    ]
    if quoted:
        yield note("lines-in-errors", service.name, "Its errors point at", quoted)


@check(service=180)
async def last_lines(service: Service) -> Findings:
    """Not every program says "error" when it has one."""
    faults = {log_lines.kind_of(fault.line) for fault in await service.faults()}
    harmless = (await service.app()).harmless
    doubts = [
        f"{file or 'journal'}: {line}"
        for file, lines in (await service.logs()).items()
        for line in log_lines.grouped(
            line
            for line in lines
            if log_lines.is_doubt(line)
            and log_lines.kind_of(line) not in faults
            and not harmless.search(line)
        )[:2]
    ]
    if ignored := [line for line in doubts if _IGNORED.search(line)]:
        step = "Correct it, then: systemctl daemon-reload"
        yield warning("unit-line-ignored", service.name, "systemd ignores a line of its unit", ignored, step)
    if service.running and (doubts := [line for line in doubts if line not in ignored]):
        yield note("warnings-logged", service.name, "It logs warnings", doubts[:4])
    if service.running or (service.unit["Type"] == "oneshot" and not service.down):
        plain = [line for line in await service.journal_lines() if not log_lines.is_doubt(line)]
        service.ask.background["Last said"] = log_lines.grouped(plain)[:3][::-1]


@check(service=210)
async def running_processes(service: Service) -> Findings:
    """What a service that is up and idle waits for shows in its children."""
    oldest_first = sorted(await service.processes(), key=lambda process: (-process.age, process.pid))
    kinds = {process.command: process for process in oldest_first}
    if len(kinds) > 1:
        shown = [f"{p.pid} {p.user}, state {p.state}, {span(p.age)}: {p.command}" for p in kinds.values()]
        service.ask.background["Processes"] = shown if len(shown) <= 4 else [shown[0], *shown[-3:]]
    if blocked := [storage.who(process) for process in kinds.values() if process.state == "D"]:
        yield symptom("blocked-on-io", service.name, "Waiting for a disk or a mount (state D)", blocked[:3])


@check(service=160)
async def named_files(service: Service) -> Findings:
    """This reports the state of the paths that it names, and of the file systems that they are on."""
    ask, blamed = service.ask, await service.paths_in_errors()
    links = [node.path for node in await service.own_files() if node.kind == DANGLING]
    named = [path for path in await service.paths() if not any(inside(path, top) for top in _SYSTEM)]
    if service.down:
        searched = re.findall(r"\b(?:PYTHON|LD_LIBRARY_|CLASS|NODE_)PATH=(\S+)", service.unit["Environment"])
        local = [path for path in [*service.scripts, *":".join(searched).split(":")] if _LOCAL.match(path)]
        blamed = [*blamed, *local[:4]]
    directories = [node.path for node in await service.own_files() if node.path in service.directories]
    walks = await storage.walk_all(ask, [*blamed, *links[:3], *named[:30], *directories, *service.scripts])
    now, mounts = (await ask.one(CLOCK)).now, await storage.mounts_of(ask)
    troubled = not service.running or bool(await service.faults())
    telling = [
        walk
        for path, walk in walks.items()
        if path in blamed
        or (path in named and (len(named) <= FILES or (troubled and not blamed and walk.end)))
    ]
    ask.background["Files"] = [line for walk in telling if (line := _state(walk, now))][:FILES]
    for walk in walks.values():
        if walk.dangling:
            rank = warning if troubled and walk.path in named else note
            title = f"{walk.dangling.path} is a link to nothing"
            yield rank("link-dangling", walk.dangling.path, title, access.absence(walk))
        elif service.running and walk.missing and walk.path.endswith((".sock", ".socket")):
            title = f"A socket that it names, {walk.path}, does not exist"
            yield note("socket-missing", walk.path, title, access.absence(walk))
        if walk.end and walk.path in named and (setting := sandboxed_by(service.unit, walk.real, False)):
            title = f"The unit's own {setting} keeps it from {walk.path}"
            yield note("unit-sandbox-blocks", walk.path, title)
        for finding in unmounted(await ask.one(KERNEL_STATE), mounts, walk.real):
            yield finding
        for finding in access.locked(walk.end) if walk.end else ():
            yield replace(finding, severity=Severity.NOTE, next_step="")
    by_owner = sorted(walks.values(), key=lambda walk: walk.deepest.uid)
    used = {m.target: (m, walk) for walk in by_owner if (m := storage.mount_of(mounts, walk.real))}
    for mount, walk in used.values():
        if mount.read_only and mount.fstype not in storage.IMAGES and mount.target not in ("/", *_SYSTEM):
            found = storage.read_only(mount)
            its_own = walk.deepest.uid and walk.deepest.owner == service.unit["User"]
            found = replace(found, evidence=[f"it uses {walk.path}", *found.evidence])
            yield found.at_most(Severity.WARNING if its_own else Severity.NOTE)
        elif Severity.CRITICAL in (storage.shortage(mount.space), storage.shortage(mount.inodes)):
            async for finding in storage.fullness(ask, mount, 1):
                yield finding


@check(service=220)
async def changed_own_files(service: Service) -> Findings:
    """This reports what a deploy or a hand changed in its directories, apart from what it writes itself."""
    now, user = (await service.ask.one(CLOCK)).now, service.unit["User"]
    changed = [
        node
        for node in await service.own_files()
        if now - node.changed < DAY
        and node.kind in ("f", "l")
        and not (is_log(node.path) or node.path.startswith(("/etc/", "/run/")))
        and (node.owner != user if user else not node.path.startswith("/var/"))
    ]
    if changed and (not service.running or await service.faults()):
        latest = sorted(changed, key=lambda node: (now - node.modified > DAY, -node.changed))[:4]
        evidence = [_change(node, now) for node in latest]
        yield note("files-changed", service.name, "Changed lately in its directories", evidence)


def _change(node: Node, now: float) -> str:
    how = "written" if now - node.modified < DAY else "mode, owner or name changed"
    return f"{node.path if node.kind == 'l' else node}, {how} {span(now - node.changed)} ago"


def _state(walk: Walk, now: float) -> str:
    if not (node := walk.end):
        return (
            "; ".join([f"{walk.path} does not exist", *access.absence(walk)]) if walk.missing else walk.error
        )
    link = f"{walk.path} -> " if walk.real != walk.path else ""
    details = f", {size(node.size)}, written {span(now - node.modified)} ago" if node.kind == "f" else ""
    return f"{link}{node}{details}"
