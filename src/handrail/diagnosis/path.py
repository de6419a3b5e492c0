"""These checks work out why a path is full, unwritable or unreadable. They never show its content."""

import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from handrail.diagnosis import access, storage
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, Report, Severity, critical, note, warning, warning_if
from handrail.diagnosis.locks import held_up
from handrail.diagnosis.log_lines import grouped
from handrail.diagnosis.privileges import AS_LOGIN, FILE_TREES, QUOTAS
from handrail.diagnosis.registry import check, checks_for
from handrail.diagnosis.storage import inside
from handrail.diagnosis.wording import count, size, some
from handrail.errors import HandrailError
from handrail.facts import history, usage
from handrail.facts.clock import CLOCK
from handrail.facts.cron import ROTATED
from handrail.facts.denials import DENIALS, Denial
from handrail.facts.disks import MOUNTS, Mount
from handrail.facts.kernel import KERNEL_STATE, Kernel
from handrail.facts.locks import LOCKS
from handrail.facts.open_files import OPEN_FILES
from handrail.facts.permissions import Account, Walk, account, walks
from handrail.facts.processes import PROCESSES

SECONDS = 1.5  # to count what a directory holds
FEW_WRITERS = 6
OTHER_USERS = Account("other users", -1, frozenset())
TELLING_OPTIONS = ("ro", "rw", "noexec", "nosuid", "nodev")
# Every user needs these, each of this kind and mode.
SHARED = {**dict.fromkeys(("/tmp", "/var/tmp", "/dev/shm"), ("d", 0o1777)), "/dev/null": ("c", 0o666)}


async def diagnose_path(ask: Collector, path: str, user: str | None) -> Report:
    walking = walks([path])
    ask.prefetch(walking, channel=FILE_TREES)
    ask.prefetch(MOUNTS, channel=AS_LOGIN)
    ask.prefetch(KERNEL_STATE, CLOCK, DENIALS, OPEN_FILES, PROCESSES, ROTATED, LOCKS)
    if user:
        ask.prefetch(account(user))
    subject, mounts = f"{path} on {ask.host.name}", await storage.mounts_of(ask)
    if (mount := storage.mount_of(mounts, str(PurePosixPath(path)))) and mount.hung:
        ask.gap("modes, owners and use", "the mount does not answer.")
        return Report(subject, [storage.hung(mount)], gaps=ask.gaps)
    person = None
    if user and not (person := await ask.one(account(user))):
        raise HandrailError(f"{ask.host.name} has no user named {user!r}.")
    if not (walked := await ask.maybe(walking, FILE_TREES)):
        return Report(subject, [storage.hung(mount) for mount in mounts if mount.hung], gaps=ask.gaps)
    walk = walked[path]
    inputs = {"ask": ask, "walk": walk, "person": person, "under": walk.real}
    inputs["owns_denial"] = partial(_concerns, walk)
    checks = checks_for("path", **inputs)
    if mount := storage.mount_of(mounts, walk.real):
        options = [option for option in mount.options if option in TELLING_OPTIONS or "quota" in option]
        ask.background["File system"] = [f"{storage.describe(mount)}; {','.join(options)}"]
        checks[:0] = checks_for("mount", mount=mount, **inputs)
    ask.background["Along the path"] = [str(node) for node in walk.steps]
    findings = await ask.run(checks)
    return Report(f"{subject} for {user}" if user else subject, findings, ask.background, ask.gaps)


def _concerns(walk: Walk, denial: Denial) -> bool:
    """A denial often gives only the last name of the path."""
    return inside(denial.target, walk.real) or denial.target in PurePosixPath(walk.real).parts[-2:]


@check(path=10)
async def _permissions(ask: Collector, walk: Walk, person: Account | None) -> Findings:
    if walk.error:
        kernel = await ask.maybe(history.KERNEL)
        said = [entry.message for entry in kernel.entries] if kernel else []
        yield storage.unreadable(walk, grouped(filter(storage.DAMAGE.search, said))[:4])
        return
    if walk.missing:
        title = f"{walk.path} does not exist"
        yield critical("path-missing", walk.path, title, access.absence(walk), access.RESTORE)
    elif not walk.end:
        ask.gap(f"what is inside {walk.deepest.path}", "this login may not enter it.")
    for finding in closed_to_users(walk):
        yield finding
    for finding in _for_user(walk, person) if person else _for_anyone(walk):
        yield finding
    if walk.end and walk.end.kind != "d" and (parent := walk.nodes.get(str(PurePosixPath(walk.real).parent))):
        for finding in access.locked(parent):
            yield finding.at_most(Severity.WARNING)


def closed_to_users(walk: Walk) -> Iterator[Finding]:
    for node in walk.steps:
        kind, mode = SHARED.get(node.path, ("", 0))
        if kind and node.kind != "l" and (node.kind != kind or not node.mode & 0o2):
            code = "temp-directory-mode" if kind == "d" else "dev-null-broken"
            step = f"chmod {mode:o} {node.path}" if node.kind == kind else "Make it anew: it was replaced."
            yield critical(code, node.path, f"Users cannot use {node.path} as usual", [str(node)], step)


def _for_user(walk: Walk, person: Account) -> Iterator[Finding]:
    """Most files are not meant to be written by most users, so that alone is no alarm."""
    yield from (unreadable := list(access.obstacles(walk, person, "r")))
    for finding in access.obstacles(walk, person, "w"):
        if finding not in unreadable:
            yield finding if finding.code == "file-immutable" else finding.at_most(Severity.WARNING)


def _for_anyone(walk: Walk) -> Iterator[Finding]:
    """With no user named, the file's owner should reach it; what stops everyone else is worth a note."""
    end = walk.end or walk.deepest
    yield from access.locked(end)
    for node in walk.steps:
        if node.kind == "d" and node is not end and not access.allows(node, OTHER_USERS, "x"):
            through_group = end.gid == node.gid and node.mode & 0o10
            foreign = end.uid not in (0, node.uid) and not node.acl and not through_group
            title = f"Only its owner{' and group' if node.mode & 0o10 or node.acl else ''} can pass through {node.path}"
            evidence = [str(node), f"beyond it: {end}"]
            step = "Call again with `user` to check one account."
            yield Finding(warning_if(foreign), "directory-private", node.path, title, evidence, step)
    if end.uid and not end.mode & 0o200:
        yield note("owner-cannot-write", end.path, f"Its own owner may not write {end.path}", [str(end)])


@check(mount=10)
async def _mounting(ask: Collector, walk: Walk, mount: Mount) -> Findings:
    if mount.hung:
        yield storage.hung(mount)
    elif mount.problem:
        ask.gap(f"the space of {mount.target}", f"{mount.problem}.")
    if mount.read_only:
        yield storage.read_only(mount)
    if "noexec" in mount.options and walk.end and walk.end.kind == "f" and walk.end.mode & 0o111:
        title = f"{walk.path} cannot be run: {mount.target} is mounted noexec"
        yield warning("mount-noexec", walk.path, title, [storage.describe(mount)])
    for finding in unmounted(await ask.one(KERNEL_STATE), await storage.mounts_of(ask), walk.real):
        yield finding


def unmounted(kernel: Kernel, mounts: list[Mount], holding: str | None = None) -> Iterator[Finding]:
    present = {mount.target for mount in mounts}
    for source, target, kind, *rest in kernel.fstab:
        options, target = "".join(rest[:1]).split(","), target.rstrip("/") or "/"
        if not mounts or target in present or not target.startswith("/") or inside(target, "/proc"):
            continue
        on_demand = "noauto" in options or "x-systemd.automount" in options
        if on_demand or kind in ("swap", "sysfs", "devpts", "hugetlbfs"):
            continue
        if holding is None or inside(holding, target):
            title = f"{target} is in /etc/fstab but is not mounted"
            entry = f"{source} {target} {kind} {','.join(options)}"
            evidence = [entry, "what is written there lands on the file system beneath"]
            step = f"Check that its source exists, then: mount {shlex.quote(target)}"
            yield critical("mount-missing", target, title, evidence, step)


@check(mount=70)
async def _users(ask: Collector, walk: Walk) -> Findings:
    opened, processes = await ask.one(OPEN_FILES), await storage.processes_of(ask)
    held = {f.path: f.pid for f in reversed(opened.files) if inside(f.path, walk.real) and not f.deleted}
    if len(held) <= FEW_WRITERS:
        ask.background["Open for writing"] = [
            f"{path} by {storage.who(processes.get(pid), pid)}" for path, pid in held.items()
        ]
    async for finding in held_up(ask, wanted=lambda lock: lock.path == walk.real):
        if inside(finding.subject, walk.real):
            yield finding


@check(mount=30)
async def _quota(ask: Collector, mount: Mount, person: Account | None) -> Findings:
    if not any("quota" in option and option != "noquota" for option in mount.options):
        return
    if not ask.sandboxed:
        ask.gap(f"quotas on {mount.target}", "they are read only with root, in the sandbox.")
        return
    for quota in await ask.one(usage.quotas(mount.target, mount.fstype), QUOTAS):
        kind, name = quota.kind, quota.name
        theirs = not person or name in (person.groups if kind == "group" else [person.name])
        if (theirs or kind == "project") and quota.used >= 0.95 * quota.limit:
            title = f"The {kind} {name} is at its quota on {mount.target}"
            evidence = [f"{quota.used:,} of {quota.limit:,} {quota.resource}"]
            step = "Raise the quota, or ask its owner what can go."
            yield critical("quota-reached", f"{kind} {name}", title, evidence, step)


@check(mount=40)
async def _contents(ask: Collector, walk: Walk, mount: Mount) -> Findings:
    """Where the file system is short, `fullness` has counted all of it."""
    counting = None
    if walk.end and walk.end.kind == "d" and not (storage.is_short(mount) and walk.real == mount.target):
        ask.prefetch(counting := usage.usage(walk.real, SECONDS), channel=FILE_TREES)
    deleted = [line for extent, line in await storage.deleted_files(ask) if extent.device == mount.device]
    if deleted and not storage.shortage(mount.space):
        title = f"Deleted files still take space on {mount.target}"
        yield note("deleted-files-open", mount.target, title, deleted, storage.FREE_DELETED)
    if counting and (counted := await ask.maybe(counting, FILE_TREES)):
        total = f"{size(counted.total.bytes)} in {count(counted.total.inodes, 'inode')}"
        parts = storage.heaviest(counted, "bytes") + storage.heaviest(counted, "inodes")
        within = (part for part in dict.fromkeys(parts) if not part.startswith(f"{walk.real}/:"))
        ask.background["Holds"] = [total, *within]
    mounts = [m for m in await storage.mounts_of(ask) if m.fstype not in storage.IMAGES]
    below = [m for m in mounts if m.target != mount.target and inside(m.target, walk.real)]
    if troubled := [m.target for m in below if m.hung or storage.is_short(m)]:
        title = f"File systems below it are short or hung: {some(troubled)}"
        yield warning("submounts-unhealthy", walk.real, title, [], "Call diagnose_path on them.")
