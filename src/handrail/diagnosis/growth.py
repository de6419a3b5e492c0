"""These checks find logs that grow fast, and logs that should grow and do not."""

import re
from fnmatch import fnmatchcase

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, warning, warning_if
from handrail.diagnosis.registry import check
from handrail.diagnosis.storage import inside, mounts_of, open_extents, processes_of, walk_all, who
from handrail.diagnosis.wording import size, span
from handrail.facts.cron import ROTATED
from handrail.facts.log_files import is_log
from handrail.facts.open_files import GROWTH_SECONDS, OPEN_FILES

FAST = 5000  # bytes a second: 400 MB a day
LARGE = 8 << 20
_ROTATED = re.compile(r"(\.\d|[.-]20\d\d-?\d\d-?\d\d|\.old)$")


@check(host=190, service=120, mount=50)
async def growing_logs(ask: Collector, under: str = "/", unit: str = "") -> Findings:
    """A busy log that is rotated and has room is only worth a note."""
    ask.prefetch(ROTATED)
    pairs, processes = await open_extents(ask), await processes_of(ask)
    free = {mount.device: mount.space.free for mount in await mounts_of(ask) if mount.space}
    patterns = await ask.maybe(ROTATED) or []
    for file, extent in pairs:
        writer = processes.get(file.pid)
        if extent.growth < FAST or extent.bytes < LARGE or not inside(file.path, under):
            continue
        if unit and not (writer and writer.unit == unit):
            continue
        rotated = any(fnmatchcase(file.path, p) and p.count("/") == file.path.count("/") for p in patterns)
        left = free.get(extent.device, 1 << 60) / extent.growth
        rule = "logrotate covers it" if rotated else "no logrotate rule covers it"
        facts = [f"written by {who(writer, file.pid)}", rule]
        if left < 30 * 86400:
            facts.append(f"the disk fills in {span(left)}")
        title = f"{file.path} is {size(extent.bytes)} and grows by {size(extent.growth * 60)} a minute"
        evidence = ["; ".join(facts), f"(measured over {GROWTH_SECONDS} s)"]
        step = "Read its last lines, lower the writer's log level, and rotate it."
        severity = warning_if(left < 86400 or not rotated)
        yield Finding(severity, "log-growing", file.path, title, evidence, step)


@check(host=250, service=130, mount=60)
async def logs_not_reopened(ask: Collector, under: str = "/", unit: str = "") -> Findings:
    """This finds a program that goes on writing to a log that was rotated away, and does not hold the new one."""
    opened, processes = await ask.one(OPEN_FILES), await processes_of(ask)
    current = {file.path for file in opened.files if not file.deleted}
    suspects = {}
    for file in opened.files:
        original, writer = _ROTATED.sub("", file.path), processes.get(file.pid)
        moved = file.deleted or original != file.path
        concerned = is_log(original) and inside(original, under)
        if moved and concerned and original not in current and writer and unit in ("", writer.unit):
            suspects[original] = file, writer
    for original, walk in (await walk_all(ask, list(suspects)[:10])).items():
        file, writer = suspects[original]
        if walk.end and walk.end.kind == "f":
            title = f"{original} gets no lines: its writer never reopened it"
            evidence = [f"{who(writer)} still writes to {file.path}{' (deleted)' if file.deleted else ''}"]
            step = "Restart or signal it, and give the logrotate rule a postrotate script or copytruncate."
            yield warning("log-not-reopened", original, title, evidence, step)
