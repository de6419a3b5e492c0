"""Memory, load, the kernel's tables and the clock."""

from collections import Counter

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, Severity, critical, note, warning
from handrail.diagnosis.limits import nearness
from handrail.diagnosis.privileges import AS_LOGIN
from handrail.diagnosis.storage import processes_of, who
from handrail.diagnosis.wording import size, span
from handrail.facts.clock import CHRONY, CLOCK
from handrail.facts.cpu import LOAD
from handrail.facts.kernel import KERNEL_STATE
from handrail.facts.memory import MEMORY
from handrail.facts.processes import PROCESSES

CROWD = 100  # processes of one name and owner
MANY_THREADS = 500
SETTLED = 1  # seconds; a younger process may be one that is starting a probe
SKEW = 60  # seconds


async def memory(ask: Collector) -> Findings:
    seen = await ask.gather(MEMORY, LOAD, KERNEL_STATE, PROCESSES)
    found, stalled = seen[MEMORY], seen[LOAD].pressure.get("memory", 0)
    figures = f"{size(found.available)} of {size(found.total)} available"
    figures += f", swap {size(found.swap_used)} of {size(found.swap_total)} used" * bool(found.swap_total)
    largest = sorted((await processes_of(ask)).values(), key=lambda process: -process.rss)[:3]
    evidence = [f"{size(process.rss)}: {who(process)}" for process in largest]
    share, swapped = found.available / found.total, found.swap_used > 0.8 * found.swap_total > 0
    if share < 0.08 or (swapped and share < 0.2) or (stalled > 10 and not seen[KERNEL_STATE].in_container):
        evidence += [f"tasks waited for memory {stalled:.0f}% of the last minute"] * (stalled > 1)
        evidence += [f"shared memory and tmpfs: {size(found.shared)}"] * (found.shared > found.total / 5)
        yield Finding(
            Severity(1 + (share < 0.03)),
            f"Memory is short: {figures}",
            evidence,
            "Restart or limit the largest, or add memory.",
        )
    elif largest and largest[0].memory > 50:
        yield note(f"One process holds {largest[0].memory:.0f}% of the memory", evidence[:1])


async def load(ask: Collector) -> Findings:
    seen = await ask.gather(LOAD, KERNEL_STATE, PROCESSES)
    found, processes = seen[LOAD], list((await processes_of(ask)).values())
    busy = [p for p in processes if p.cpu > 25 and p.state == "R" and p.age > SETTLED and not p.kernel]
    spinning = [f"{p.cpu:.0f}% CPU for {span(p.age)}: {who(p)}: {p.command}" for p in busy[:3]]
    blocked = [f"waits for I/O (state D): {who(p)}" for p in processes if p.state == "D" and p.age > SETTLED]
    waits = [
        f"tasks waited for {name} {part:.0f}% of the last minute"
        for name, part in found.pressure.items()
        if part > 20
    ]
    overloaded = min(found.averages[:2]) > 2 * found.cpus or found.pressure.get("io", 0) > 50
    # In a container the load is the outer machine's, and counts only if the cause is in here.
    if overloaded and (not seen[KERNEL_STATE].in_container or len(busy) + len(blocked) > found.cpus):
        title = f"The load is high: {found.averages[0]:.1f} on {found.cpus} CPUs"
        busiest = spinning or [f"{p.cpu:.0f}% CPU: {who(p)}" for p in processes if p.age > SETTLED][:2]
        yield warning(title, [*busiest, *blocked[:3], *waits], "get_process_info on the first of these.")
    elif spinning:
        yield note("Processes keep a CPU busy", spinning)


async def crowds(ask: Collector) -> Findings:
    processes = [p for p in (await processes_of(ask)).values() if not p.kernel and p.state != "Z"]
    for (name, user, unit), number in Counter((p.name, p.user, p.unit) for p in processes).most_common(2):
        if number >= CROWD:
            yield note(f"{number} processes of {name} run as {user} in {unit}")
    if (most := max(processes, key=lambda p: p.threads, default=None)) and most.threads >= MANY_THREADS:
        yield note(f"{who(most)} has {most.threads} threads")


async def kernel_tables(ask: Collector) -> Findings:
    kernel = await ask.one(KERNEL_STATE)
    for name, (used, limit) in kernel.tables.items():
        if severity := nearness(used, limit):
            yield Finding(
                severity,
                f"The kernel's limit {name} is nearly used up",
                [f"{used:,} of {limit:,}"],
                f"Find what uses it, or raise it with sysctl {name}.",
            )
    if kernel.logins_barred_by:
        yield critical(
            f"{kernel.logins_barred_by} exists, so only root can log in",
            [],
            f"Unless a shutdown is under way: rm {kernel.logins_barred_by}",
        )


async def clock(ask: Collector) -> Findings:
    ask.prefetch(CHRONY, channel=AS_LOGIN)
    found = await ask.one(CLOCK, AS_LOGIN)
    if abs(found.ahead) > SKEW:
        title = (
            f"The clock is {span(abs(found.ahead))} {'ahead of' if found.ahead > 0 else 'behind'} handrail's"
        )
        yield warning(
            title,
            [f"the host says {found.local(found.now):%F %T %Z}"],
            "One of the two is wrong: check chronyc tracking on both.",
        )
    if (tracking := await ask.one(CHRONY, AS_LOGIN)) and (not tracking.synchronised or tracking.offset > 1):
        state = f"is {tracking.offset:.1f} s off" if tracking.synchronised else "is not synchronised"
        yield warning(
            f"chrony says that the clock {state}", [], "chronyc sources -v shows which servers answer."
        )
