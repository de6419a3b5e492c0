"""These facts cover the archives of a host's primary pmlogger, and the time that each covers.

The times come from the ends of the index files, as LOGARCHIVE(5) lays them out. PCP's own tools would unpack
every archive to tell them.
"""

import io
import re
import struct
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

Range = tuple[datetime, datetime]

BRIDGED_GAP = timedelta(minutes=10)  # between one archive and the next, as at the daily rotation
VERSION_2, VERSION_3 = 0x50052602, 0x50052603

# A running pmlogger names its archive on the third line of its port file. A stopped one left its archives in a
# directory named after the host. "$@" becomes the metadata file of each.
FIND = """eval "$(grep -sE '^PCP_(ARCHIVE|TMP)_DIR=' /etc/pcp.conf)"; live=
if { read -r _; read -r _; read -r live; } 2>/dev/null <"${PCP_TMP_DIR-}/pmlogger/primary"
then archives=${live%/*}; else archives=${PCP_ARCHIVE_DIR:-/var/log/pcp/pmlogger}/$(uname -n); fi
set -- "$archives"/*.meta*; [ -e "$1" ] || set --
"""
DESCRIBE = """date '+now %s'; echo "directory $archives"
[ -d "$archives" ] && [ ! -r "$archives" ] && echo "archive $archives"
for meta; do echo "archive ${meta%.meta*}"; done
[ -z "$live" ] || stat -c "written %Y %n" -- "$live".[0-9]* 2>/dev/null
[ $# = 0 ] || { echo; head -vc 20 -- "$archives"/*.index; echo; tail -vc 32 -- "$archives"/*.index; } 2>/dev/null
printf '\\n==> zone <==\\n'; [ ! -e /etc/localtime ] || cat /etc/localtime
"""


@dataclass(frozen=True)
class Archives:
    directory: str
    now: datetime  # the host's clock, in the host's zone
    spans: dict[str, Range]  # by each archive's path, oldest first
    unread: list[str]

    @property
    def ranges(self) -> list[Range]:
        """Archives that follow one another are joined."""
        ranges: list[Range] = []
        for start, end in self.spans.values():
            if ranges and start - ranges[-1][1] <= BRIDGED_GAP:
                ranges[-1] = (ranges[-1][0], max(end, ranges[-1][1]))
            else:
                ranges.append((start, end))
        return ranges

    @property
    def caveat(self) -> str:
        return (
            f"Could not read {len(self.unread)} of the archives: see {self.unread[0]}." if self.unread else ""
        )

    def during(self, start: datetime, end: datetime) -> dict[str, Range]:
        return {path: span for path, span in self.spans.items() if span[0] <= end and span[1] >= start}

    def shown(self, moment: datetime) -> str:
        return moment.astimezone(self.now.tzinfo).isoformat(timespec="seconds")


def parse(described: bytes) -> Archives:
    """This parses the output of DESCRIBE."""
    head, *parts = described.split(b"\n==> ")
    text = head.decode(errors="surrogateescape")
    files: dict[str, list[bytes]] = {}
    for part in parts:
        name, _, content = part.partition(b" <==\n")
        files.setdefault(name.decode(errors="surrogateescape"), []).append(content)

    def said(key: str) -> list[str]:
        return re.findall(rf"^{key} (.*)", text, re.MULTILINE)

    written = sorted((int(line.split()[0]), line.split(maxsplit=1)[1]) for line in said("written"))
    last_writes = {volume.rpartition(".")[0]: seconds for seconds, volume in written}  # the index lags
    found = {
        path: _span(files.get(f"{path}.index", []), last_writes.get(path, 0)) for path in said("archive")
    }
    zone = ZoneInfo.from_file(io.BytesIO(files["zone"][0])) if files["zone"][0] else UTC
    return Archives(
        said("directory")[0],
        datetime.fromtimestamp(int(said("now")[0]), zone),
        {path: span for span, path in sorted((span, path) for path, span in found.items() if span)},
        [path for path, span in found.items() if not span],
    )


def _span(ends: list[bytes], last_write: int) -> Range | None:
    """This reads the time covered from the first 20 and the last 32 bytes of an index."""
    if [len(end) for end in ends] != [20, 32]:
        return None
    label, entry = struct.unpack(">5I", ends[0]), struct.unpack(">8I", ends[1])
    if label[1] == VERSION_2:
        start, end = label[3], entry[3]
    elif label[1] == VERSION_3:  # 64 bits of seconds, whose halves stand in the writer's own order
        start, end = max(label[3:5]), max(entry[:2])
    else:
        return None
    return datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(max(start, end, last_write), UTC)
