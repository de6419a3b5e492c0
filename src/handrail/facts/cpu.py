"""These facts cover processors, and how busy they are."""

import re
from dataclasses import dataclass

from handrail.facts import pseudofiles
from handrail.facts.fact import ANY_CODE, Fact
from handrail.hosts import Output

# The columns of /proc/stat, by the names that top(1) gives them.
STATES = ("us", "ni", "sy", "id", "wa", "hi", "si", "st")
_MODEL = ("model name", "cpu", "vendor_id", "uarch")  # x86, POWER, IBM Z, RISC-V
_ARM_MODEL = ("CPU implementer", "CPU part")
_MHZ = ("cpu MHz", "clock", "cpu MHz dynamic")
_SYSFS = "/sys/devices/system/cpu"
_MAX_KHZ = f"{_SYSFS}/cpu0/cpufreq/cpuinfo_max_freq"


@dataclass(frozen=True, slots=True)
class Load:
    averages: tuple[float, float, float]  # over 1, 5 and 15 minutes
    cpus: int  # online
    runnable: int  # threads, the reader aside
    blocked: int  # threads waiting for I/O
    threads: int
    ticks: tuple[int, ...]  # hundredths of a second in each of STATES since boot, over all CPUs
    pressure: dict[str, float]  # cpu, memory, io: percent of the last minute in which some task waited


@dataclass(frozen=True, slots=True)
class Processors:
    model: str
    cores: int
    mhz: float  # 0 where the kernel does not tell
    load: Load


def _load(files: dict[str, list[str]]) -> Load:
    one, five, fifteen, tasks, _ = files["/proc/loadavg"][0].split()
    runnable, threads = map(int, tasks.split("/"))
    stat = pseudofiles.pairs(files["/proc/stat"], " ")
    ticks = stat["cpu"].split()
    return Load(
        averages=(float(one), float(five), float(fifteen)),
        cpus=sum(name.startswith("cpu") for name in stat) - 1,
        runnable=max(0, runnable - 1),
        blocked=int(stat["procs_blocked"]),
        threads=threads,
        ticks=tuple(int(ticks[column]) for column in range(len(STATES))),
        pressure={
            path.rpartition("/")[2]: float(lines[0].split()[2].removeprefix("avg60="))
            for path, lines in files.items()
            if path.startswith("/proc/pressure/")
        },
    )


def _processors(output: Output) -> Processors:
    files = pseudofiles.parse(output.text)
    about, load = pseudofiles.pairs(files.get("/proc/cpuinfo", [])), _load(files)
    arm = ", ".join(f"{key} {about[key]}" for key in _ARM_MODEL if key in about)
    cores = {lines[0] for path, lines in files.items() if path.endswith("/thread_siblings_list")}
    speed = re.match(r"[\d.]+", next((about[key] for key in _MHZ if key in about), ""))
    return Processors(
        model=next((about[key] for key in _MODEL if key in about), arm),
        cores=min(len(cores), load.cpus) or load.cpus,
        mhz=float(speed[0]) if speed else int(files.get(_MAX_KHZ, ["0"])[0]) / 1000,
        load=load,
    )


_LOAD_FILES = "/proc/loadavg /proc/stat /proc/pressure/cpu /proc/pressure/memory /proc/pressure/io"
_LOAD_LINES = "^(cpu|procs_|some|[0-9])"

LOAD = Fact(
    "the load",
    pseudofiles.read(_LOAD_FILES, _LOAD_LINES),
    lambda output: _load(pseudofiles.parse(output.text)),
    codes=ANY_CODE,
    reveals=(),
)
PROCESSORS = Fact(
    "the processors",
    pseudofiles.read(
        f"{_LOAD_FILES} /proc/cpuinfo {_MAX_KHZ} {_SYSFS}/cpu[0-9]*/topology/thread_siblings_list",
        f"{_LOAD_LINES}|^({'|'.join((*_MODEL, *_ARM_MODEL, *_MHZ))})",
    ),
    _processors,
    codes=ANY_CODE,
)
