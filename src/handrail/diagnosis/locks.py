"""These checks find work that waits for a file lock."""

from collections.abc import Callable

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import symptom, warning
from handrail.diagnosis.registry import check
from handrail.diagnosis.storage import processes_of, who
from handrail.diagnosis.wording import some, span
from handrail.facts.locks import LOCKS, Lock

LONG = 60  # seconds


@check(host=230)
async def held_up(
    ask: Collector, unit: str = "", wanted: Callable[[Lock], bool] = lambda _: False
) -> Findings:
    """This finds locks that a process waits for, and those that `wanted` picks, unless they are the unit's own."""
    ask.prefetch(LOCKS)
    processes = await processes_of(ask)
    for lock in await ask.one(LOCKS):
        if not (holder := processes.get(lock.holder)) or (unit and holder.unit == unit):
            continue
        waiters = [processes[pid] for pid in lock.waiters if pid in processes]
        if unit:
            waiters = [each for each in waiters if each.unit == unit]
        else:
            origin = holder.unit, holder.parent
            waiters = [each for each in waiters if not each.unit or (each.unit, each.parent) != origin]
        if waiters or wanted(lock):
            # Jobs that take turns wait a moment by design.
            serious = unit or any(each.age > LONG or each.unit != holder.unit for each in waiters)
            title = f"{lock.path} is locked by {who(holder)}"
            evidence = [
                f"waiting: {some([who(each) for each in waiters], 2)}" if waiters else "",
                f"the holder has run for {span(holder.age)}: {holder.command}",
            ]
            step = "If the holder is stuck or forgotten, end it. Deleting the file does not free the lock."
            yield (warning if serious else symptom)("lock-held", lock.path, title, evidence, step)
