"""These checks examine what the journal says: the kernel's errors, floods, and names that do not resolve."""

import re
from collections import Counter

from handrail.diagnosis import log_lines
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, Severity, warning
from handrail.diagnosis.privileges import AS_LOGIN
from handrail.diagnosis.reading import journal_entries
from handrail.diagnosis.registry import check
from handrail.diagnosis.resolution import resolution
from handrail.diagnosis.service.evidence import FRESH, boot_end
from handrail.diagnosis.wording import span
from handrail.facts import history
from handrail.facts.clock import CLOCK
from handrail.facts.kernel import KERNEL_STATE
from handrail.facts.resolver import RESOLVER

KERNEL_SIGNS = {
    "oom-kill": r"Killed process \d+",
    "disk-io-error": r"I/O error(?!(,| on) dev (fd|sr|loop))|critical (medium|target) error|Medium Error"
    r"|QID \d+ timeout",
    "file-system-damage": r"EXT4-fs error|Remounting filesystem read-only"
    r"|XFS.*(Corruption|[Ss]hut(ting)? ?down)|BTRFS (error|critical)",
    "hardware-error": r"Hardware Error|Machine check events|EDAC.* [CU]E ",
    "kernel-lockup": r"soft lockup|hard LOCKUP|\bBUG: |Oops|rcu.*detected stall",
    "hung-tasks": r"blocked for more than",
    "nfs-timeout": r"nfs: server .* not responding",
    "kernel-table-overflow": r"table full, dropping|neighbou?r table overflow|SYN flooding"
    r"|TCP: out of memory|file-max limit",
    "program-crash": r"segfault at|general protection",
    "fork-rejected": r"fork rejected by pids",
    "link-down": r"Link is Down|Tx Unit Hang|NETDEV WATCHDOG",
}
# These give the title and the next step.
GRAVE_FAULTS = {
    "oom-kill": ("The kernel killed processes for lack of memory", "Find what grew, or raise its limit."),
    "disk-io-error": ("A disk reports I/O errors", "Check it with smartctl, and check the backups."),
    "file-system-damage": ("A file system reports damage", "Unmount it and check it."),
    "hardware-error": ("The hardware reports errors", ""),
    "kernel-lockup": ("The kernel locked up or hit a bug", ""),
}
LESSER_FAULTS = {
    "hung-tasks": ("Tasks hung in the kernel", "Look at storage and network mounts."),
    "nfs-timeout": ("An NFS server did not respond", ""),
    "kernel-table-overflow": ("A table in the kernel overflowed", ""),
    "program-crash": ("Programs crashed", "coredumpctl list"),
    "fork-rejected": ("A unit hit its limit on tasks", "Raise its TasksMax=."),
    "link-down": ("A network link went down", ""),
}
FLOOD = 20  # lines a second


@check(host=40)
async def kernel_errors(ask: Collector) -> Findings:
    entries, now = await journal_entries(ask, history.KERNEL), (await ask.one(CLOCK)).now
    if (await ask.one(KERNEL_STATE)).in_container:
        ask.gap("the kernel's log", "this is a container, and that log is the outer machine's.")
    booted = await boot_end(ask)  # links go down and up while a host boots
    for code, (title, step) in (GRAVE_FAULTS | LESSER_FAULTS).items():
        severity = Severity.CRITICAL if code in GRAVE_FAULTS else Severity.WARNING
        counted = (entry for entry in entries if severity is Severity.CRITICAL or entry.time > booted)
        if found := [entry for entry in counted if re.search(KERNEL_SIGNS[code], entry.message)]:
            age = now - found[-1].time
            lines = log_lines.grouped(entry.message for entry in found)[:2]
            severity = Severity(severity - 1) if age > 4 * FRESH else severity
            yield Finding(severity, code, "kernel", f"{title}, last {span(age)} ago", lines, step)


@check(host=200)
async def journal_flood(ask: Collector) -> Findings:
    entries, now = await journal_entries(ask, history.LATEST), (await ask.one(CLOCK)).now
    for unit, number in Counter(entry.unit for entry in entries if entry.pid != 1).items():
        if number >= history.EACH:
            own = [entry for entry in entries if entry.unit == unit]
            lasted = max(own[-1].time - own[0].time, 0.01)
            if now - own[-1].time < 1 and number / lasted > FLOOD:
                sample = log_lines.grouped(entry.message for entry in own)[:2]
                title = f"{unit} floods the journal: {number / lasted:.0f} lines a second"
                yield warning("journal-flood", unit, title, sample, "Lower its log level.")
    if dropped := [entry.message for entry in entries if re.match(r"Suppressed \d+ messages", entry.message)]:
        title = "journald drops messages, since a unit logs too fast"
        yield warning("journal-dropping", "", title, log_lines.grouped(dropped)[:2])


@check(host=70)
async def name_resolution(ask: Collector) -> Findings:
    ask.prefetch(RESOLVER, channel=AS_LOGIN)
    found, now = await ask.maybe(history.LATEST), (await ask.one(CLOCK)).now
    recent = [entry for entry in (found.entries if found else []) if now - entry.time < FRESH]
    said = (entry.message for entry in recent if not entry.identifier.startswith("sshd"))
    complained = any(map(log_lines.RESOLUTION.search, said))
    async for finding in resolution(ask, complained):
        yield finding
