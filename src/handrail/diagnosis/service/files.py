"""These checks examine the programs and files that a service names, and whether its user can reach them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import PurePosixPath

from handrail.diagnosis import access, storage
from handrail.diagnosis.access import DENIED
from handrail.diagnosis.collector import Findings
from handrail.diagnosis.findings import Finding, Severity, critical, warning
from handrail.diagnosis.locks import held_up
from handrail.diagnosis.log_lines import REPEATED
from handrail.diagnosis.registry import check
from handrail.diagnosis.scripts import first_lines
from handrail.diagnosis.service.evidence import Service
from handrail.diagnosis.service.places import made_at_start, sandboxed_by
from handrail.diagnosis.service.state import origin
from handrail.diagnosis.storage import inside
from handrail.diagnosis.wording import span
from handrail.facts.clock import CLOCK
from handrail.facts.configuration import PATH, is_settings
from handrail.facts.disks import Mount
from handrail.facts.locks import LOCKS, Lock, stale_pid_files
from handrail.facts.permissions import ROOT, Account, Walk, account
from handrail.facts.services import UnitState

_ABSENT = re.compile(r"no such file|not found|not exist|n't exist|ENOENT|missing|nonexistent", re.IGNORECASE)
_UNWRITABLE = re.compile(r"read-?only|EROFS|no space|ENOSPC|disk (is )?full", re.IGNORECASE)
_LOCKED = re.compile(
    r"(?<![bc])lock|already running|another (instance|process)|pid|busy|temporarily unavail", re.IGNORECASE
)
_OUTPUT = re.compile(
    r"log|pid|data|tmp|temp|cache|sock|out|spool|state|upload|lock|target|dest", re.IGNORECASE
)
_RUN = re.compile(r"/(s?bin|libexec)/|\.sh$")
MOST = 40


class Role(Enum):
    PROGRAM = "Its program {}"
    PRE_PROGRAM = "Its ExecStartPre program {}"
    ENVIRONMENT = "Its EnvironmentFile {}"
    WORKING = "Its WorkingDirectory {}"
    SCRIPT = "Its script {}"
    OWN_FILE = "Its file {}"
    OUTPUT = "Its output file, {},"
    IN_ERRORS = "A path in its errors, {},"
    IN_SETTINGS = "A path in its settings, {},"


_PROGRAMS = (Role.PROGRAM, Role.PRE_PROGRAM)
_INDIRECT = (Role.OUTPUT, Role.IN_ERRORS, Role.IN_SETTINGS)  # these lack a directory rather than a file


@dataclass(frozen=True)
class PathUse:
    path: str
    role: Role
    rights: str  # each is needed; `?` for reading or else writing, where a log does not say which
    must_exist: bool
    as_root: bool = False
    source: str = ""  # where it is named, if not in the unit
    said: str = ""  # the error that names it


@check(cause=30)
async def named_by_unit(service: Service) -> Findings:
    unit = service.unit
    uses = [PathUse(p.path, Role.PROGRAM, "x", not p.optional) for p in service.programs]
    for program in unit.programs("ExecStartPre"):
        uses.append(PathUse(program.path, Role.PRE_PROGRAM, "x", not program.optional, as_root=True))
    for path, optional in unit.environment_files.items():
        uses.append(PathUse(path, Role.ENVIRONMENT, "", not optional, as_root=True))
    uses.append(PathUse(unit["WorkingDirectory"], Role.WORKING, "x", True))
    started = {program.path for program in service.programs}
    uses += [PathUse(path, Role.SCRIPT, "r", True) for path in service.scripts if path not in started]
    if service.down:
        outputs = re.findall(r"^Standard\w+=\w+:(/[^%\s]+)$", await service.unit_text(), re.M)
        uses += [PathUse(path, Role.OUTPUT, "w", False, True) for path in outputs]
    if unit["ActiveState"] == "inactive" and unit["ConditionResult"] == "no" and unit.moment("Condition"):
        return
    programs = [use.path for use in uses if use.role in _PROGRAMS and use.path[0] == "/"]
    scripts = first_lines(service.ask, programs if service.trusted else [])
    for finding in await service.ask.run([_judge(service, uses), scripts]):
        yield finding


@check(cause=60)
async def named_in_errors(service: Service) -> Findings:
    """Where an error names no path, the paths in the service's settings are the suspects."""
    uses, vague = [], False
    mentions = {mention.value: mention for mention in await service.mentions() if mention.kind == "path"}
    for fault in await service.faults():
        absent, denied, unwritable = (kind.search(fault.line) for kind in (_ABSENT, DENIED, _UNWRITABLE))
        if not (absent or denied or unwritable) or "Failed at step" in fault.line:
            continue
        paths = await service.paths_in(fault)
        vague = vague or not paths
        for path in paths:
            named = next((m for m in mentions.values() if inside(path, m.value)), None)
            source = f"{named.value} is named in {named.place}" if named else ""
            run = denied and (service.unit["ExecMainStatus"] == "126" or _RUN.search(path))
            asked_by_a_client = fault.request and "connect" not in fault.claim
            rights = "w" if unwritable else "x" if run else "?" if denied else ""
            matters = service.down or fault.times >= REPEATED or "connect" in fault.line
            must_exist = bool(absent) and matters and not asked_by_a_client
            uses.append(PathUse(path, Role.IN_ERRORS, rights, must_exist, source=source, said=fault.claim))
    for mention in mentions.values() if vague or (service.down and not uses) else ():
        if mention.source not in service.scripts or vague:
            rights = "w" if _OUTPUT.search(mention.key) and not is_settings(mention.value) else "r"
            expected = service.down and vague and rights == "r" and mention in service.own_mentions
            source = f"named in {mention.place}"
            uses.append(PathUse(mention.value, Role.IN_SETTINGS, rights, expected, source=source))
    # A shell says "not found" of a script that is there, when its interpreter is not.
    absent_scripts = [use.path for use in uses if use.must_exist and _RUN.search(use.path)]
    checks = [_judge(service, uses[:MOST]), first_lines(service.ask, absent_scripts[:5])]
    for finding in await service.ask.run(checks):
        yield finding


@check(cause=120)
async def suspects(service: Service) -> Findings:
    """If it is refused and does not say where, or ends silently, this finds its own files that it cannot use."""
    refusals = [*await service.says(DENIED), *await service.says(_UNWRITABLE)]
    silent = service.down and not await service.faults()
    if not (silent or refusals) or await service.paths_in_errors():
        return
    if not (name := service.unit["User"]) or not (user := await service.ask.one(account(name))):
        return
    uses = []
    for node in await service.own_files():
        data = access.is_data(node.path) and not is_settings(node.path) and not _RUN.search(node.path)
        right = "w" if data else "r"
        if node.kind in ("f", "d") and not access.allows(node, user, right):
            source = "it lies among the service's own files"
            uses.append(PathUse(node.path, Role.OWN_FILE, right, False, source=source))
    for finding in (await service.ask.run([_judge(service, uses[:10])]))[:3]:
        yield replace(finding.at_most(Severity.WARNING), next_step=access.UNPROVED)


@check(cause=70)
async def locks(service: Service) -> Findings:
    complains = await service.says(_LOCKED) or (not service.running and not await service.faults())
    named = set(await service.paths())
    named |= {path for fault in await service.faults() for path in PATH.findall(fault.line)}
    pids = {process.pid for process in await service.processes()}
    named |= {file.path for file in await storage.open_files(service.ask) if file.pid in pids}
    named |= {f"/var/lib/{stem}" for stem in service.stems}
    named |= {path.replace("/var/", "/", 1) for path in named if path.startswith(("/var/run/", "/var/lock/"))}

    def wanted(lock: Lock) -> bool:
        return bool(complains) and any(lock.path.startswith(path) for path in named)

    async for finding in held_up(service.ask, service.name, wanted):
        yield finding
    named |= {service.unit["PIDFile"], *(node.path for node in await service.own_files())}
    pid_files = sorted(path for path in named if path.endswith(("pid", "lock", ".lck")))[:20]
    if complains and service.trusted and (pid_files := await storage.answering(service.ask, pid_files)):
        stale, held = await service.ask.one(stale_pid_files(pid_files)), await service.ask.one(LOCKS)
        now, taken = (await service.ask.one(CLOCK)).now, {lock.path for lock in held}
        left = [path for path in pid_files if not path.endswith("pid") and path not in (*stale, *taken)]
        walks = await storage.walk_all(service.ask, left if await service.says(_LOCKED) else [])
        for walk in walks.values():
            if walk.end:
                title = f"The lock {walk.path} may be stale: no process holds a lock on it"
                evidence = [f"{walk.end}, written {span(now - walk.end.modified)} ago"]
                step = "If no other instance runs, move it aside."
                yield warning("lock-stale", walk.path, title, evidence, step)
        expected = service.unit["PIDFile"]
        if stale and expected and expected not in stale and await service.says("PID file"):
            title = f"systemd waits for {expected}, but the service writes {stale[0]}"
            yield critical("pid-file-mismatch", expected, title, [], "Correct PIDFile=.")
            return
        for path in stale:
            title = f"{path} is stale: the process that it names is not running"
            yield warning("pid-file-stale", path, title, [], "Remove it, and start the service.")


async def _judge(service: Service, uses: list[PathUse]) -> Findings:
    ask, unit = service.ask, service.unit
    if unit["RootDirectory"] or unit["RootImage"]:
        ask.gap(f"the files of {service.name}", "it runs under a root directory of its own.")
        return
    uses = [use for use in uses if use.path.startswith("/") and not inside(use.path, "/proc")]
    user = await _user_name(service)
    ask.prefetch(*([account(user)] if user else []))
    walks = await storage.walk_all(ask, (use.path for use in uses))
    runs_as = await access.account_in(ask, unit, user)
    mounts = await storage.mounts_of(ask)
    for use in uses:
        if not (walk := walks.get(use.path)):
            yield storage.hung(next(m for m in mounts if m.hung and inside(use.path, m.target)))
            continue
        # A daemon that starts as root opens its own files itself, and leaves the rest to its workers.
        starts_as_root = not unit["User"] and use.rights != "?"
        by_root = use.as_root or starts_as_root or "dac_" in unit["AmbientCapabilities"]
        mount = storage.mount_of(mounts, walk.real)
        for finding in _faults_of(use, walk, ROOT if by_root else runs_as or ROOT, unit, mount):
            if use.role is Role.IN_SETTINGS and finding.code == "write-denied":  # guessed from a name
                finding = replace(finding.at_most(Severity.WARNING), next_step=access.UNPROVED)
            source = use.source or await origin(service, use.path)
            yield replace(finding, evidence=[*finding.evidence, source])
        if mount and use.rights == "w" and await service.says(_UNWRITABLE):
            async for finding in storage.fullness(ask, mount, 1):
                yield finding


async def _user_name(service: Service) -> str:
    workers = [process.user for process in await service.processes() if process.user not in ("root", "?")]
    return service.unit["User"] or "".join(workers[:1])


def _faults_of(
    use: PathUse, walk: Walk, user: Account, unit: UnitState, mount: Mount | None
) -> Iterator[Finding]:
    if walk.error:
        yield storage.unreadable(walk)
        return
    if walk.missing and not made_at_start(unit, walk.path):
        if walk.dangling and use.role in _INDIRECT:
            title = f"{walk.dangling.path} is a link to nothing"
            step = "Point it at what exists."
            yield critical("link-dangling", walk.dangling.path, title, access.absence(walk), step)
            return
        if use.must_exist or walk.dangling or (use.rights == "w" and walk.missing != walk.real):
            lacks_directory = walk.missing != walk.real and use.role in _INDIRECT
            path = str(PurePosixPath(walk.path).parent) if lacks_directory else walk.path
            title = f"{use.role.value.format(path)} does not exist"
            yield critical("path-missing", path, title, access.absence(walk, known=path), access.RESTORE)
            return
    if use.role in _PROGRAMS and walk.end and walk.end.kind == "f" and not walk.end.size:
        title = f"{use.role.value.format(walk.path)} is an empty file"
        yield critical("program-empty", walk.path, title, [str(walk.end)], "Install it again.")
    if use.rights == "?":
        yield from access.refusals(walk, user, use.said)
    else:
        yield from access.obstacles(walk, user, use.rights)
    if mount and use.rights == "x" and "noexec" in mount.options and walk.end and walk.end.kind == "f":
        title = f"{use.role.value.format(walk.path)} is on {mount.target}, which is mounted noexec"
        yield critical("mount-noexec", walk.path, title, [], "Move it, or remount with exec.")
    if mount and use.rights == "w" and mount.read_only:
        yield storage.read_only(mount)
    elif not use.as_root and (setting := sandboxed_by(unit, walk.real, use.rights == "w")):
        title = f"The unit's own {setting} keeps it from {walk.path}"
        step = "Allow that path in a drop-in (ReadWritePaths= or BindPaths=)."
        yield critical("unit-sandbox-blocks", walk.path, title, [], step)
