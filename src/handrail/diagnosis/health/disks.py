"""These checks find mounts that are missing, hung, read-only or full."""

from handrail.diagnosis import storage
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import critical, note
from handrail.diagnosis.path import SHARED, closed_to_users, unmounted
from handrail.diagnosis.privileges import AS_LOGIN
from handrail.diagnosis.registry import check
from handrail.diagnosis.wording import some
from handrail.facts.disks import IN_MEMORY, MOUNTS, Mount
from handrail.facts.kernel import KERNEL_STATE

SECONDS = 0.4  # to count what fills a file system; diagnose_path takes longer
_MEANT_READ_ONLY = ("/usr", "/sysroot", "/boot", "/run", "/sys", "/proc", "/dev", "/snap", "/nix", "/media")


@check(host=10)
async def mounts(ask: Collector) -> Findings:
    ask.prefetch(KERNEL_STATE)
    found, kernel = await ask.one(MOUNTS, AS_LOGIN), await ask.one(KERNEL_STATE)
    wanted = {row[1]: "".join(row[3:4]).split(",") for row in kernel.fstab}
    for mount in found:
        evidence, options = [f"{mount.fstype} from {mount.source}"], wanted.get(mount.target)
        if mount.hung:
            yield storage.hung(mount)
        elif mount.problem and not mount.closed:
            title = f"{mount.target} is broken: {mount.problem}"
            yield critical("mount-broken", mount.target, title, evidence, "Unmount it, and mount it again.")
        elif not mount.read_only:
            continue
        elif options and "ro" not in options and not _meant(mount, ("/sysroot",)):
            yield storage.read_only(mount, ", though /etc/fstab has it writable")
        elif "rw" in mount.options[:1] and not _meant(mount, ("/run", "/sys")):
            yield storage.read_only(mount, ": the kernel does that after errors")
        elif not options and mount.root == "/" and not _meant(mount, _MEANT_READ_ONLY):
            yield note("mount-read-only", mount.target, f"{mount.target} is mounted read-only", evidence)
    for finding in unmounted(kernel, found):
        yield finding
    for name, array in kernel.degraded_arrays.items():
        step = "mdadm --detail names the missing disk."
        yield critical("raid-degraded", name, f"The RAID array {name} is degraded", [array], step)


def _meant(mount: Mount, trees: tuple[str, ...]) -> bool:
    image = mount.fstype in storage.IMAGES or (mount.target, mount.source) == ("/", "composefs")
    return image or any(storage.inside(mount.target, tree) for tree in trees)


@check(host=20)
async def space(ask: Collector) -> Findings:
    found = await ask.one(MOUNTS, AS_LOGIN)
    writable = [m for m in found if not m.read_only and m.space and m.fstype != "devtmpfs"]
    distinct = {m.device: m for m in sorted(writable, key=lambda m: (m.root == "/", -len(m.target)))}
    unmeasured = [mount for mount in found if not mount.space and not mount.hung]
    if closed := [mount.target for mount in unmeasured if mount.fstype not in (*IN_MEMORY, "overlay")]:
        ask.gap(f"the space of {some(closed)}", "closed to this login, mounted over or broken.")
    for finding in await ask.run(storage.fullness(ask, mount, SECONDS) for mount in distinct.values()):
        yield finding


@check(host=290)
async def deleted_files(ask: Collector) -> Findings:
    """`space` reports those on a file system that is short."""
    on_disk = [mount for mount in await storage.mounts_of(ask) if mount.fstype not in IN_MEMORY]
    roomy = {mount.device for mount in on_disk if not storage.shortage(mount.space)}
    if lines := [line for extent, line in await storage.deleted_files(ask) if extent.device in roomy]:
        title = "Deleted files still take space"
        yield note("deleted-files-open", "", title, lines[:3], storage.FREE_DELETED)


@check(host=60)
async def shared_paths(ask: Collector) -> Findings:
    for walk in (await storage.walk_all(ask, SHARED)).values():
        for finding in closed_to_users(walk):
            yield finding
