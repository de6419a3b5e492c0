"""These facts cover the main metrics of a host at one time, from pmcd or from PCP's archives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from shlex import join

from handrail.facts.fact import Fact, Unavailable, failure
from handrail.facts.pcp import Sample, needing
from handrail.hosts import Output

AROUND = timedelta(seconds=150)  # each side of a time in the past: pmlogger samples once a minute as shipped
CPU_STATES = ("user", "nice", "sys", "wait.total", "irq.hard", "irq.soft", "steal", "idle")
NETWORK_FAULTS = (
    *("tcp.retranssegs", "tcp.timeouts", "tcp.attemptfails", "tcp.estabresets", "tcp.outrsts", "tcp.inerrs"),
    *("tcp.listenoverflows", "tcp.listendrops", "udp.inerrors", "icmp.inerrors", "ip.inaddrerrors"),
)
MEMORY_PARTS = ("used", "free", "available", "cached", "shmem", "dirty", "slab", "swapTotal", "swapFree")
STALLS = ("cpu.some.avg", "memory.some.avg", "io.some.avg")
TRAFFIC = ("in.bytes", "out.bytes", "total.errors", "total.drops")
SOCKETS = ("tcp.inuse", "tcp.tw", "tcp.orphan", "udp.inuse")
TIME_COUNTERS = (*(f"kernel.all.cpu.{state}" for state in CPU_STATES), "disk.dev.avactive")
COUNTERS = (
    *TIME_COUNTERS,
    *("swap.pagesin", "swap.pagesout", "mem.vmstat.oom_kill", "disk.dev.read_bytes", "disk.dev.write_bytes"),
    *(f"network.interface.{name}" for name in TRAFFIC),
    *(f"network.{name}" for name in NETWORK_FAULTS),
)
LEVELS = (
    *(f"kernel.all.{name}" for name in ("uptime", "load", "nprocs", "runnable", "blocked")),
    *(f"kernel.all.pressure.{name}" for name in STALLS),
    *(f"mem.util.{part}" for part in MEMORY_PARTS),
    *(f"filesys.{name}" for name in ("full", "used", "free", "usedfiles", "freefiles")),
    *(f"network.sockstat.{name}" for name in SOCKETS),
)
MOUNTS = "filesys.mountdir"
NAMES = tuple(f"kernel.uname.{name}" for name in ("nodename", "distro", "release", "machine"))
METRICS = (*LEVELS, *COUNTERS, MOUNTS, *NAMES)

_FETCHED = re.compile(r'^(?:([A-Za-z][\w.]*)| +(?:inst \[\d+ or "(.*)"\] )?value (.*))$', re.MULTILINE)


@dataclass(frozen=True)
class Snapshot:
    """This holds values by metric and instance; a metric without instances has the one instance ''."""

    numbers: dict[str, dict[str, float]]  # a counter is its rate a second, and a counter of time its share
    texts: dict[str, dict[str, str]]
    seconds: float  # over which the counters are averaged


def _fetched(text: str) -> dict[str, dict[str, str]]:
    """This parses the output of pminfo -f."""
    values: dict[str, dict[str, str]] = {}
    metric = ""
    for name, instance, value in _FETCHED.findall(text):
        if name:
            metric = name
        else:
            values.setdefault(metric, {})[instance] = value.strip('"')
    return values


def parse_live(output: Output) -> Snapshot:
    values = _fetched(output.text)
    if "kernel.all.uptime" not in values:
        remedy = "Start pmcd, or give a timestamp to read the archives."
        raise Unavailable("failed", f"{failure(output).reason} {remedy}")
    uptime = float(values["kernel.all.uptime"][""])
    divisors = dict.fromkeys(LEVELS, 1.0) | dict.fromkeys(COUNTERS, uptime)
    divisors |= dict.fromkeys(TIME_COUNTERS, uptime * 1000)
    numbers = {
        metric: {instance: float(value) / divisors[metric] for instance, value in instances.items()}
        for metric, instances in values.items()
        if metric in divisors
    }
    return Snapshot(numbers, values, uptime)


def averaged(samples: Sequence[Sample], step: timedelta) -> Snapshot:
    """pmrep names a column `metric-instance`, and gives a counter of time in ms a second."""
    series: dict[tuple[str, str], list[str]] = {}
    for _, values in samples:
        for column, value in values.items():
            metric, _, instance = column.partition("-")
            series.setdefault((metric, instance), []).append(value)
    snapshot = Snapshot({}, {}, len(samples) * step.total_seconds())
    for (metric, instance), found in series.items():
        if metric in (MOUNTS, *NAMES):
            snapshot.texts.setdefault(metric, {})[instance] = found[-1]
        else:
            mean = sum(map(float, found)) / len(found)
            scale = 1000 if metric in TIME_COUNTERS else 1
            snapshot.numbers.setdefault(metric, {})[instance] = mean / scale
    return snapshot


LIVE = Fact(
    "PCP's live metrics",
    needing("pminfo") + join(["pminfo", "-f", *METRICS]),
    parse_live,
    codes=(0, 1),  # 1 if a single metric is unknown
)
