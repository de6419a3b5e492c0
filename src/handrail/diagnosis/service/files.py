"""The programs and files that a service names, and whether its user can reach them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from handrail.diagnosis import access, storage
from handrail.diagnosis.collector import Findings
from handrail.diagnosis.findings import Finding, Severity, critical, warning
from handrail.diagnosis.locks import held_up
from handrail.diagnosis.scripts import first_lines
from handrail.diagnosis.service.evidence import REPEATED, Service
from handrail.diagnosis.service.places import made_at_start, sandboxed_by
from handrail.diagnosis.service.state import origin
from handrail.diagnosis.storage import inside
from handrail.diagnosis.wording import span
from handrail.facts.clock import CLOCK
from handrail.facts.configuration import PATH, is_settings
from handrail.facts.disks import Mount
from handrail.facts.locks import LOCKS, Lock, stale_pid_files
from handrail.facts.open_files import OPEN_FILES
from handrail.facts.permissions import ROOT, Account, Walk, account
from handrail.facts.services import UnitState

_ABSENT = re.compile(r"no such file|not found|not exist|n't exist|ENOENT|missing|nonexistent", re.IGNORECASE)
_DENIED = re.compile(
    r"denied|not permitted|EACCES|EPERM|forbidden|unable to open|not writable", re.IGNORECASE
)
_UNWRITABLE = re.compile(r"read-?only|EROFS|no space|ENOSPC|disk (is )?full", re.IGNORECASE)
_LOCKED = re.compile(
    r"(?<![bc])lock|already running|another (instance|process)|pid|busy|temporarily unavail", re.IGNORECASE
)
_OUTPUT = re.compile(
    r"log|pid|data|tmp|temp|cache|sock|out|spool|state|upload|lock|target|dest", re.IGNORECASE
)
_DATA = re.compile(
    r"^/(var|run)/|/(var|logs?|data|te?mp|cache|run|state|uploads?|spool|storage)(/|$)|\.(db|sqlite3?|log)$"
)
_RUN = re.compile(r"/(s?bin|libexec)/|\.sh$")
MOST = 40


@dataclass(frozen=True)
class PathUse:
    path: str
    role: str  # such as `Its program`
    rights: str  # each is needed; `?` for reading or else writing, where a log does not say which
    must_exist: bool
    as_root: bool = False
    source: str = ""  # where it is named, if not in the unit


async def named_by_unit(service: Service) -> Findings:
    unit = service.unit
    wants = [PathUse(p.path, "Its program", "x", not p.optional) for p in service.programs]
    wants += [
        PathUse(p.path, "Its ExecStartPre program", "x", not p.optional, True)
        for p in unit.programs("ExecStartPre")
    ]
    wants += [
        PathUse(path, "Its EnvironmentFile", "", not lax, True)
        for path, lax in unit.environment_files.items()
    ]
    wants += [PathUse(unit["WorkingDirectory"], "Its WorkingDirectory", "x", True)]
    wants += [
        PathUse(path, "Its script", "r", True)
        for path in service.scripts
        if path not in (p.path for p in service.programs)
    ]
    if service.down:
        outputs = re.findall(
            r"^Standard\w+=\w+:(/[^%\s]+)$", "\n".join((await service.definition()).values()), re.M
        )
        wants += [PathUse(path, "Its output file,", "w", False, True) for path in outputs]
    if unit["ActiveState"] == "inactive" and unit["ConditionResult"] == "no" and unit.moment("Condition"):
        return
    programs = [want.path for want in wants if "program" in want.role and want.path[0] == "/"]
    scripts = first_lines(service.ask, programs if service.trusted else [])
    for finding in await service.ask.run([_judge(service, wants), scripts]):
        yield finding


async def named_in_errors(service: Service) -> Findings:
    """Where an error names no path, the paths in the service's settings are the suspects."""
    wants, vague = [], False
    mentions = {mention.value: mention for mention in await service.mentions() if mention.kind == "path"}
    for fault in await service.faults():
        absent, denied, unwritable = (
            bool(kind.search(fault.line)) for kind in (_ABSENT, _DENIED, _UNWRITABLE)
        )
        if not (absent or denied or unwritable) or "Failed at step" in fault.line:
            continue
        paths = await service.paths_in(fault)
        vague = vague or not paths
        for path in paths:
            named = next((m for m in mentions.values() if inside(path, m.value)), None)
            source = f"{named.value} is named in {named.place}" if named else ""
            run = denied and (service.unit["ExecMainStatus"] == "126" or _RUN.search(path))
            asked_by_a_client = ", client: " in fault.line and "connect" not in fault.line
            wants.append(
                PathUse(
                    path,
                    "A path in its errors,",
                    "w" if unwritable else "x" if run else "?" * denied,
                    absent
                    and not asked_by_a_client
                    and (service.down or fault.times >= REPEATED or "connect" in fault.line),
                    source=source,
                )
            )
    for mention in mentions.values() if vague or (service.down and not wants) else ():
        if mention.source not in service.scripts or vague:
            rights = "w" if _OUTPUT.search(mention.key) and not is_settings(mention.value) else "r"
            expected = service.down and vague and rights == "r" and mention.source.startswith("its ")
            wants.append(
                PathUse(
                    mention.value,
                    "A path in its settings,",
                    rights,
                    expected,
                    source=f"named in {mention.place}",
                )
            )
    # A shell says "not found" of a script that is there, when its interpreter is not.
    absent_scripts = [want.path for want in wants if want.must_exist and _RUN.search(want.path)]
    for finding in await service.ask.run(
        [_judge(service, wants[:MOST]), first_lines(service.ask, absent_scripts[:5])]
    ):
        yield finding


async def suspects(service: Service) -> Findings:
    """When it is refused and does not say where, or ends without a word: what it cannot use of its own files."""
    refusals = [*await service.says(_DENIED), *await service.says(_UNWRITABLE)]
    silent = service.down and not await service.faults()
    if not (silent or refusals) or await service.paths_in_errors():
        return
    if not (name := service.unit["User"]) or not (user := await service.ask.one(account(name))):
        return
    wants = []
    for node in await service.own_files():
        data = _DATA.search(node.path) and not is_settings(node.path) and not _RUN.search(node.path)
        right = "w" if data else "r"
        if node.kind in ("f", "d") and not access.allows(node, user, right):
            wants.append(
                PathUse(node.path, "Its file", right, False, source="it lies among the service's own files")
            )
    for finding in (await service.ask.run([_judge(service, wants[:10])]))[:3]:
        yield replace(finding, severity=min(finding.severity, Severity.WARNING))


async def locks(service: Service) -> Findings:
    complains = await service.says(_LOCKED) or (not service.running and not await service.faults())
    named = {mention.value for mention in await service.mentions() if mention.kind == "path"}
    named |= {path for fault in await service.faults() for path in PATH.findall(fault.line)}
    pids, opened = {p.pid for p in await service.processes()}, await service.ask.maybe(OPEN_FILES)
    named |= {file.path for file in (opened.files if opened else []) if file.pid in pids}
    named |= {f"/var/lib/{stem}" for stem in service.stems}
    named |= {path.replace("/var/", "/", 1) for path in named if path.startswith(("/var/run/", "/var/lock/"))}

    def wanted(lock: Lock) -> bool:
        return bool(complains) and any(lock.path.startswith(path) for path in named)

    async for finding in held_up(service.ask, service.name, wanted):
        yield finding
    named |= {node.path for node in await service.own_files() if node.path.endswith(("pid", "lock", ".lck"))}
    pid_files = sorted(
        path for path in {*named, service.unit["PIDFile"]} if path.endswith(("pid", "lock", ".lck"))
    )[:20]
    if complains and service.trusted and (pid_files := await storage.answering(service.ask, pid_files)):
        stale, held = await service.ask.one(stale_pid_files(pid_files)), await service.ask.one(LOCKS)
        now, taken = (await service.ask.one(CLOCK)).now, {lock.path for lock in held}
        left = [path for path in pid_files if not path.endswith("pid") and path not in (*stale, *taken)]
        for walk in (await storage.walk_all(service.ask, left * bool(await service.says(_LOCKED)))).values():
            if walk.end:
                yield warning(
                    f"The lock {walk.path} may be stale: no process holds a lock on it",
                    [f"{walk.end}, written {span(now - walk.end.modified)} ago"],
                    "If no other instance runs, remove it.",
                )
        if (
            stale
            and (expected := service.unit["PIDFile"])
            and expected not in stale
            and await service.says("PID file")
        ):
            yield critical(
                f"systemd waits for {expected}, but the service writes {stale[0]}", [], "Correct PIDFile=."
            )
            return
        for path in stale:
            yield warning(
                f"{path} is stale: the process that it names is not running",
                [],
                "Remove it, and start the service.",
            )


async def _judge(service: Service, wants: list[PathUse]) -> Findings:
    ask, unit = service.ask, service.unit
    if unit["RootDirectory"] or unit["RootImage"]:
        ask.gap(f"the files of {service.name}", "it runs under a root directory of its own.")
        return
    wants = [want for want in wants if want.path.startswith("/") and not inside(want.path, "/proc")]
    user = await _user_name(service)
    ask.prefetch(*[account(user)] * bool(user))
    walks = await storage.walk_all(ask, (want.path for want in wants))
    runs_as = await ask.one(account(user)) if user and unit["DynamicUser"] != "yes" else None
    if runs_as:
        runs_as = replace(
            runs_as, groups=runs_as.groups | {*unit.words("Group"), *unit.words("SupplementaryGroups")}
        )
    mounts = await storage.mounts_of(ask)
    for want in wants:
        if not (walk := walks.get(want.path)):
            yield storage.hung(next(m for m in mounts if m.hung and inside(want.path, m.target)))
            continue
        # A daemon that starts as root opens its own files itself, and leaves the rest to its workers.
        by_root = (
            want.as_root or (not unit["User"] and want.rights != "?") or "dac_" in unit["AmbientCapabilities"]
        )
        mount = storage.mount_of(mounts, walk.real)
        for finding in _faults_of(want, walk, ROOT if by_root else runs_as or ROOT, unit, mount):
            source = want.source or await origin(service, want.path)
            yield replace(finding, evidence=[*finding.evidence, source])
        if mount and want.rights == "w" and await service.says(_UNWRITABLE):
            async for finding in storage.fullness(ask, mount, 1):
                yield finding


async def _user_name(service: Service) -> str:
    workers = [process.user for process in await service.processes() if process.user not in ("root", "?")]
    return service.unit["User"] or "".join(workers[:1])


def _faults_of(
    want: PathUse, walk: Walk, user: Account, unit: UnitState, mount: Mount | None
) -> Iterator[Finding]:
    if walk.missing and not made_at_start(unit, walk.path):
        if walk.dangling and want.role.endswith(","):
            yield critical(
                f"{walk.dangling.path} is a link to nothing", access.absence(walk), "Point it at what exists."
            )
            return
        if want.must_exist or walk.dangling or (want.rights == "w" and walk.missing != walk.real):
            path = (
                str(PurePosixPath(walk.path).parent)
                if walk.missing != walk.real and want.role.endswith(",")
                else walk.path
            )
            yield critical(
                f"{want.role} {path}{',' * want.role.endswith(',')} does not exist",
                [line for line in access.absence(walk) if not line.startswith(f"{path} is missing")],
                "Create it, or correct what names it.",
            )
            return
    if "program" in want.role and walk.end and walk.end.kind == "f" and not walk.end.size:
        yield critical(f"{want.role} {walk.path} is an empty file", [str(walk.end)], "Install it again.")
    found = list(access.obstacles(walk, user, want.rights.replace("?", "r")))
    yield from found or (access.obstacles(walk, user, "w") if want.rights == "?" else ())
    if mount and want.rights == "x" and "noexec" in mount.options and walk.end and walk.end.kind == "f":
        yield critical(
            f"{want.role} {walk.path} is on {mount.target}, which is mounted noexec",
            [],
            "Move it, or remount with exec.",
        )
    if mount and want.rights == "w" and mount.read_only:
        yield storage.read_only(mount)
    elif not want.as_root and (setting := sandboxed_by(unit, walk.real, want.rights == "w")):
        yield critical(
            f"The unit's own {setting} keeps it from {walk.path}",
            [],
            "Allow that path in a drop-in (ReadWritePaths= or BindPaths=).",
        )
