"""These facts cover the host's time, and whether it is kept right."""

import re
import shlex
import time
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from handrail.facts.fact import ANY_CODE, Fact, patient
from handrail.hosts import Output


@dataclass(frozen=True)
class Clock:
    now: float
    zone: timezone
    ahead: float  # of handrail's own clock, less the time that the answer took

    def local(self, epoch: float) -> datetime:
        return datetime.fromtimestamp(epoch, self.zone)


@dataclass(frozen=True)
class Tracking:
    synchronised: bool
    offset: float  # seconds


def clock(at: str = "now") -> Fact[Clock]:
    """`at` is as date(1) reads it."""
    return Fact("the time", f"date -d {shlex.quote(at)} '+%s.%N %z %Z'", _parse_clock, reveals=())


def _parse_clock(output: Output) -> Clock:
    now, offset, name = output.text.split()
    zone = timezone(datetime.strptime(offset, "%z").utcoffset() or timedelta(), name)
    return Clock(float(now), zone, float(now) - time.time())


def _parse_tracking(output: Output) -> Tracking | None:
    if not (status := re.search(r"^Leap status\s*: (.*)", output.text, re.MULTILINE)):
        return None
    offset = re.findall(r"^System time\s*: ([\d.]+)", output.text, re.MULTILINE)[0]
    return Tracking(status[1] != "Not synchronised", float(offset))


CLOCK = clock()
# timedatectl is of no use here: asking it starts a service.
CHRONY = Fact(
    "chrony's state",
    f"[ -d /run/chrony ] || exit 0; timeout {patient(2)} chronyc -n tracking; :",
    _parse_tracking,
    codes=ANY_CODE,
    reveals=(),
)
