"""These facts cover memory and swap."""

import re
from dataclasses import dataclass

from handrail.facts.fact import Fact
from handrail.hosts import Output

_SIZE = re.compile(r"^(\S+): +(\d+) kB$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Memory:
    """The figures are in bytes, with the meanings that free(1) gives them."""

    total: int
    free: int
    available: int
    shared: int
    buffers: int
    cached: int
    swap_total: int
    swap_free: int
    sizes: dict[str, int]  # every size in /proc/meminfo

    @property
    def used(self) -> int:
        return self.total - self.available

    @property
    def swap_used(self) -> int:
        return self.swap_total - self.swap_free


def _parse(output: Output) -> Memory:
    sizes = {name: int(size) << 10 for name, size in _SIZE.findall(output.text)}
    return Memory(
        total=sizes["MemTotal"],
        free=sizes["MemFree"],
        available=sizes["MemAvailable"],
        shared=sizes["Shmem"],
        buffers=sizes["Buffers"],
        cached=sizes["Cached"] + sizes.get("SReclaimable", 0),
        swap_total=sizes["SwapTotal"],
        swap_free=sizes["SwapFree"],
        sizes=sizes,
    )


MEMORY = Fact("memory", "LC_ALL=C exec cat /proc/meminfo", _parse, reveals=())
