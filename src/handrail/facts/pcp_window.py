"""This module turns the times that a caller gives for PCP into a window to sample."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from handrail.errors import HandrailError

SAMPLES = 20
MOST_SAMPLES = 1000  # more than the largest reply holds
USUAL_SPAN = timedelta(hours=1)
UNITS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}


@dataclass(frozen=True)
class Window:
    start: datetime
    end: datetime
    interval: timedelta

    @classmethod
    def between(cls, start: datetime, end: datetime) -> "Window":
        return cls(start, end, timedelta(seconds=max(1, math.ceil((end - start).total_seconds() / SAMPLES))))

    @property
    def count(self) -> int:
        return min((self.end - self.start) // self.interval + 1, MOST_SAMPLES)

    @property
    def before(self) -> datetime:
        """Reading begins here, since a counter's first sample has no rate."""
        return self.start - self.interval

    @property
    def last(self) -> datetime:
        """This is the end, or an earlier time if the window has too many samples."""
        return min(self.end, self.start + self.interval * MOST_SAMPLES)


def parse_time(text: str, now: datetime) -> datetime:
    """The result is in UTC. A time without an offset is in the zone of `now`."""
    text = text.strip().removeprefix("@").strip()
    try:
        if text.lower() == "now":
            return now.astimezone(UTC)
        if re.match(r"(19[7-9]|2\d\d)\d-\d\d-\d\d[T ]\d\d:\d\d", text):
            moment = datetime.fromisoformat(re.sub(r" ?(UTC|z)$", "Z", text)).replace(microsecond=0)
            return moment.replace(tzinfo=moment.tzinfo or now.tzinfo).astimezone(UTC)
    except ValueError:
        pass
    raise HandrailError(f"{text[:80]!r} is not a time. Give `now`, or one like `{now:%Y-%m-%d %H:%M:%S}`.")


def parse_interval(text: str) -> timedelta:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", text.strip().lower())
    if found and 0.001 <= (seconds := float(found[1]) * UNITS.get(found[2], 0)) <= 366 * UNITS["d"]:
        return timedelta(seconds=round(seconds, 3))
    raise HandrailError(f"{text[:80]!r} is not an interval of up to a year. Give one like 30s, 5m, 1h or 1d.")


def window(start_time: str | None, end_time: str | None, interval: str | None, now: datetime) -> Window:
    """What is left out is chosen so as to give about 20 samples."""
    step = parse_interval(interval) if interval else None
    span = step * (SAMPLES - 1) if step else USUAL_SPAN
    if start_time:
        start = parse_time(start_time, now)
        end = parse_time(end_time, now) if end_time else start + span
    else:
        end = parse_time(end_time or "now", now)
        start = end - span
    if end <= start:
        raise HandrailError("end_time must come after start_time.")
    return Window(start, end, step) if step else Window.between(start, end)
