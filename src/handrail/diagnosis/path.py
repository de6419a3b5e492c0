"""Why a path is full, unwritable or unreadable. It shows names, sizes and modes, and never content."""

import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from handrail.diagnosis import access, path_usage, storage
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, Report, Severity, critical, note, warning
from handrail.diagnosis.growth import growing_logs, logs_not_reopened
from handrail.diagnosis.locks import held_up
from handrail.diagnosis.privileges import AS_LOGIN, FILE_TREES, QUOTAS
from handrail.diagnosis.security import denials
from handrail.diagnosis.storage import inside
from handrail.diagnosis.wording import count, size, some
from handrail.errors import HandrailError
from handrail.facts import usage
from handrail.facts.clock import CLOCK
from handrail.facts.cron import ROTATED
from handrail.facts.denials import DENIALS
from handrail.facts.disks import MOUNTS, Mount
from handrail.facts.kernel import KERNEL_STATE, Kernel
from handrail.facts.locks import LOCKS
from handrail.facts.open_files import OPEN_FILES
from handrail.facts.permissions import Account, Walk, account, walks
from handrail.facts.processes import PROCESSES

SECONDS_WHEN_FULL, SECONDS_OTHERWISE = 5, 1.5
FEW_WRITERS = 6
OTHER_USERS = Account("other users", -1, frozenset())
TELLING_OPTIONS = ("ro", "rw", "noexec", "nosuid", "nodev")
SHARED_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")


async def diagnose_path(ask: Collector, path: str, user: str | None) -> Report:
    walking = walks([path])
    ask.prefetch(walking, channel=FILE_TREES)
    ask.prefetch(MOUNTS, channel=AS_LOGIN)
    ask.prefetch(
        KERNEL_STATE,
        CLOCK,
        DENIALS,
        OPEN_FILES,
        PROCESSES,
        ROTATED,
        LOCKS,
        *([account(user)] if user else []),
    )
    mounts = await storage.mounts_of(ask)
    if (mount := storage.mount_of(mounts, str(PurePosixPath(path)))) and mount.hung:
        ask.gap("modes, owners and use", "the mount does not answer.")
        return Report(f"{path} on {ask.host.name}", [storage.hung(mount)], gaps=ask.gaps)
    person = None
    if user and not (person := await ask.one(account(user))):
        raise HandrailError(f"{ask.host.name} has no user named {user!r}.")
    if not (walked := await ask.maybe(walking, FILE_TREES)):
        stuck = [storage.hung(mount) for mount in mounts if mount.hung]
        return Report(f"{path} on {ask.host.name}", stuck, gaps=ask.gaps)
    walk = walked[path]
    checks = [_permissions(ask, walk, person), denials(ask, lambda denial: _concerns(denial.target, walk))]
    if mount := storage.mount_of(mounts, walk.real):
        options = [option for option in mount.options if option in TELLING_OPTIONS or "quota" in option]
        ask.background["File system"] = [f"{storage.describe(mount)}; {','.join(options)}"]
        checks[:0] = [
            _mounting(ask, walk, mount),
            storage.fullness(ask, mount, SECONDS_WHEN_FULL),
            _quota(ask, mount, person),
            _contents(ask, walk, mount),
            growing_logs(ask, under=walk.real),
            logs_not_reopened(ask, under=walk.real),
            *(
                _users(ask, walk),
                path_usage.complaints(ask, walk),
                path_usage.anomalies(ask, walk),
                path_usage.validity(ask, walk),
                path_usage.references(ask, walk),
            ),
        ]
    ask.background["Along the path"] = [str(node) for node in walk.steps]
    findings = await ask.run(checks)
    return Report(
        f"{path} on {ask.host.name}" + f" for {user}" * bool(user), findings, ask.background, ask.gaps
    )


def _concerns(target: str, walk: Walk) -> bool:
    """A denial often gives only the last name of the path."""
    return inside(target, walk.real) or target in PurePosixPath(walk.real).parts[-2:]


async def _permissions(ask: Collector, walk: Walk, person: Account | None) -> Findings:
    if walk.missing:
        yield critical(
            f"{walk.path} does not exist", access.absence(walk), "Create it, or correct what names it."
        )
    elif not walk.end:
        ask.gap(f"what is inside {walk.deepest.path}", "this login may not enter it.")
    for node in walk.steps:
        if node.path in SHARED_TEMPORARY and node.mode != 0o1777:
            yield critical(f"{node.path} should have mode 1777", [str(node)], f"chmod 1777 {node.path}")
    for finding in _for_user(walk, person) if person else _for_anyone(walk):
        yield finding
    if walk.end and walk.end.kind != "d" and (parent := walk.nodes.get(str(PurePosixPath(walk.real).parent))):
        for finding in access.locked(parent):
            yield warning(finding.title, finding.evidence, finding.next_step)


def _for_user(walk: Walk, person: Account) -> Iterator[Finding]:
    """Most files are not meant to be written by most users, so that alone is no alarm."""
    yield from (unreadable := list(access.obstacles(walk, person, "r")))
    for finding in access.obstacles(walk, person, "w"):
        if finding not in unreadable:
            severity = (
                finding.severity if "chattr" in finding.next_step else min(finding.severity, Severity.WARNING)
            )
            yield Finding(severity, finding.title, finding.evidence, finding.next_step)


def _for_anyone(walk: Walk) -> Iterator[Finding]:
    """With no user named, the file's owner should reach it; what stops everyone else is worth a note."""
    end = walk.end or walk.deepest
    yield from access.locked(end)
    for node in walk.steps:
        if node.kind == "d" and node is not end and not access.allows(node, OTHER_USERS, "x"):
            foreign = (
                end.uid not in (0, node.uid)
                and not node.acl
                and (end.gid != node.gid or not node.mode & 0o10)
            )
            yield Finding(
                Severity(foreign),
                f"Only its owner{' and group' * bool(node.mode & 0o10 or node.acl)} can pass through {node.path}",
                [str(node), f"beyond it: {end}"],
                "Call again with `user` to check one account.",
            )
    if end.uid and not end.mode & 0o200:
        yield note(f"Its own owner may not write {end.path}", [str(end)])


async def _mounting(ask: Collector, walk: Walk, mount: Mount) -> Findings:
    if mount.hung:
        yield storage.hung(mount)
    elif mount.problem:
        ask.gap(f"the space of {mount.target}", f"{mount.problem}.")
    if mount.read_only:
        yield storage.read_only(mount)
    if "noexec" in mount.options and walk.end and walk.end.kind == "f" and walk.end.mode & 0o111:
        yield warning(
            f"{walk.path} cannot be run: {mount.target} is mounted noexec", [storage.describe(mount)]
        )
    for finding in unmounted(await ask.one(KERNEL_STATE), await storage.mounts_of(ask), walk.real):
        yield finding


def unmounted(kernel: Kernel, mounts: list[Mount], holding: str | None = None) -> Iterator[Finding]:
    present = {mount.target for mount in mounts}
    for source, target, kind, *rest in kernel.fstab:
        options, target = "".join(rest[:1]).split(","), target.rstrip("/") or "/"
        if not mounts or target in present or not target.startswith("/") or inside(target, "/proc"):
            continue
        if kind in ("swap", "sysfs", "devpts", "hugetlbfs") or {"noauto", "x-systemd.automount"} & set(
            options
        ):
            continue
        if holding is None or inside(holding, target):
            yield critical(
                f"{target} is in /etc/fstab but is not mounted",
                [
                    f"{source} {target} {kind} {','.join(options)}",
                    "what is written there lands on the file system beneath",
                ],
                f"Check that its source exists, then: mount {shlex.quote(target)}",
            )


async def _users(ask: Collector, walk: Walk) -> Findings:
    opened, processes = await ask.one(OPEN_FILES), await storage.processes_of(ask)
    held = {f.path: f.pid for f in reversed(opened.files) if inside(f.path, walk.real) and not f.deleted}
    if len(held) <= FEW_WRITERS:
        ask.background["Open for writing"] = [
            f"{path} by {storage.who(processes.get(pid), pid)}" for path, pid in held.items()
        ]
    async for finding in held_up(ask, wanted=lambda lock: lock.path == walk.real):
        if finding.title.startswith(walk.real):
            yield finding


async def _quota(ask: Collector, mount: Mount, person: Account | None) -> Findings:
    if not any("quota" in option and option != "noquota" for option in mount.options):
        return
    if not ask.sandboxed:
        ask.gap(f"quotas on {mount.target}", "they are read only with root, in the sandbox.")
        return
    for quota in await ask.one(usage.quotas(mount.target, mount.fstype), QUOTAS):
        kind, name = quota.holder.split()
        theirs = (
            not person or kind == "project" or name in (person.groups if kind == "group" else [person.name])
        )
        if theirs and quota.used >= 0.95 * quota.limit:
            title = f"The {quota.holder} is at its quota on {mount.target}"
            evidence = [f"{quota.used:,} of {quota.limit:,} {quota.resource}"]
            yield critical(title, evidence, "Remove some of its files, or raise the quota.")


async def _contents(ask: Collector, walk: Walk, mount: Mount) -> Findings:
    """Where the file system is short, `fullness` has counted all of it."""
    short = storage.shortage(mount.space) or storage.shortage(mount.inodes)
    counting = None
    if walk.end and walk.end.kind == "d" and not (short and walk.real == mount.target):
        ask.prefetch(counting := usage.usage(walk.real, SECONDS_OTHERWISE), channel=FILE_TREES)
    deleted = [line for extent, line in await storage.deleted_files(ask) if extent.device == mount.device]
    if deleted and not storage.shortage(mount.space):
        yield note(f"Deleted files still take space on {mount.target}", deleted, "Restart what holds them.")
    if counting and (counted := await ask.maybe(counting, FILE_TREES)):
        total = f"{size(counted.total.bytes)} in {count(counted.total.inodes, 'inode')}"
        parts = storage.heaviest(counted, "bytes") + storage.heaviest(counted, "inodes")
        ask.background["Holds"] = [
            total,
            *(p for p in dict.fromkeys(parts) if not p.startswith(f"{walk.real}/:")),
        ]
    below = [
        m for m in await storage.mounts_of(ask) if m.target != mount.target and inside(m.target, walk.real)
    ]
    if troubled := [
        m.target
        for m in below
        if m.fstype not in storage.IMAGES
        and (m.hung or storage.shortage(m.space) or storage.shortage(m.inodes))
    ]:
        yield warning(
            f"File systems below it are short or hung: {some(troubled)}", [], "Call diagnose_path on them."
        )
