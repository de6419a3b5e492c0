"""This fact covers how often the kernel holds a control group to its CPU quota."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from handrail.facts.fact import Fact
from handrail.hosts import Output

SECONDS = 0.5


@dataclass(frozen=True)
class Throttling:
    now: float  # the share of the scheduler's periods in which it was stopped, while it was watched
    ever: float  # the same share of all periods in which it had work


def throttling(groups: Sequence[str]) -> Fact[dict[str, Throttling]]:
    """The controller has a tree of its own under cgroup v1, as on RHEL 8."""
    read = (
        f"grep -E '^nr_(periods|throttled) ' /dev/null {shlex.join(f'.{group}/cpu.stat' for group in groups)}"
    )
    script = f"cd /sys/fs/cgroup; [ -e cgroup.controllers ] || cd cpu; {read}; sleep {SECONDS}; {read}"
    return Fact("CPU throttling", script, _parse, reveals=())


def _parse(output: Output) -> dict[str, Throttling]:
    counts = defaultdict(list)
    for group, number in re.findall(r"^\.(.*)/cpu\.stat:\w+ (\d+)$", output.text, re.MULTILINE):
        counts[group].append(int(number))
    return {
        group: Throttling(
            (throttled - throttled_before) / max(periods - before, 2), throttled / max(periods, 20)
        )
        for group, (before, throttled_before, periods, throttled) in counts.items()
    }
