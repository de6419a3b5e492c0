"""These facts cover Performance Co-Pilot: whether it records on a host, and what its archives hold."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from shlex import join, quote
from typing import Any

from handrail.facts import pcp_archives
from handrail.facts.fact import Fact, Unavailable, failure
from handrail.facts.pcp_window import Window
from handrail.hosts import Output

Sample = tuple[datetime, dict[str, str]]  # values by column

RANGES_SHOWN = 20
INSTALL = "Install the packages pcp and, on RHEL, pcp-system-tools; then start pmcd and pmlogger."


def needing(program: str) -> str:
    lack = quote(f"{program} is not installed. {INSTALL}")
    return f"command -v {program} >/dev/null || {{ echo {lack} >&2; exit 127; }}\n"


def _parse_status(output: Output) -> dict[str, Any]:
    missing = re.findall(r"^missing (\w+)", output.text, re.MULTILINE)
    status: dict[str, Any] = {
        "installed": not missing,
        "missing_commands": missing,
        "pmcd_running": False,
        "pmlogger_running": False,
        "available_time_ranges": None,
        "metrics_guide": None,
    }
    if "pmlogger" in missing:
        return status
    states, archives = output.error.split(), pcp_archives.parse(output.stdout)
    notes, ranges = [archives.caveat], archives.ranges
    if len(states) == 2:
        status |= {"pmcd_running": states[0] == "active", "pmlogger_running": states[1] == "active"}
    else:
        notes.append("systemd did not say whether the services run.")
    if ranges or not archives.unread:
        status["available_time_ranges"] = [
            {"start": archives.shown(start), "end": archives.shown(end)}
            for start, end in ranges[-RANGES_SHOWN:]
        ]
    if len(ranges) > RANGES_SHOWN:
        notes.append(f"{len(ranges) - RANGES_SHOWN} older ranges are left out.")
    status["metrics_guide"] = "pcp_guide names the metrics that pcp_query_metrics reads."
    return status | ({"note": " ".join(notes).strip()} if any(notes) else {})


STATUS = Fact(
    "the state of PCP",
    f"""command -v pmrep >/dev/null || echo missing pmrep
command -v pmlogger >/dev/null || {{ echo missing pmlogger; exit 0; }}
systemctl is-active pmcd pmlogger >&2 2>/dev/null &
{{ {pcp_archives.FIND}{pcp_archives.DESCRIBE}}} 2>/dev/null; wait""",
    _parse_status,
)
_HAVE_ARCHIVES = f"""{needing("pminfo")}{pcp_archives.FIND}
[ -d "$archives" ] && [ ! -r "$archives" ] && {{ echo "$archives: permission denied" >&2; exit 1; }}
[ $# != 0 ] || {{ echo "none can be found in $archives. Start pmcd and pmlogger to record one." >&2; exit 1; }}
"""
ARCHIVES = Fact(
    "PCP's archives", _HAVE_ARCHIVES + pcp_archives.DESCRIBE, lambda output: pcp_archives.parse(output.stdout)
)


def metrics(prefix: str | None) -> Fact[dict[str, str]]:
    """This reads the metrics of the newest archive, each with its line of help."""

    def parse(output: Output) -> dict[str, str]:
        if f"{prefix}: Unknown metric name" in output.error:
            reason = f"nothing named {prefix} is recorded. Leave prefix out to see what is."
            raise Unavailable("missing", reason)
        if output.code:
            raise failure(output)
        return dict(re.findall(r"^([A-Za-z][\w.]*)(?: \[(.*)\]| .*)?$", output.text, re.MULTILINE))

    script = _HAVE_ARCHIVES + 'for newest; do :; done; pminfo -t -a "${newest%.meta*}" '
    script += quote(prefix) if prefix else ""
    return Fact("PCP's metrics", script, parse, codes=(0, 1))


def samples(paths: Iterable[str], names: Sequence[str], window: Window, lenient: bool) -> Fact[list[Sample]]:
    """This reads the window's rows that hold a value. `lenient` passes over metrics that were not recorded."""

    def parse(output: Output) -> list[Sample]:
        if output.code:
            hint = " pcp_list_metrics names what is recorded." if "Invalid metric" in output.error else ""
            raise Unavailable("failed", failure(output).reason + hint)
        header, *rows = [*csv.reader(io.StringIO(output.text))] or [[]]
        return [
            (moment, values)
            for row in rows
            # Given a time before the archives begin, pmrep begins where they do.
            if window.start <= (moment := datetime.fromisoformat(row[0])) <= window.last
            and (values := {name: value for name, value in zip(header[1:], row[1:], strict=False) if value})
        ]

    words = ["pmrep", "-a", ",".join(paths), "-o", "csv", "-Z", "UTC", "-f", "%Y-%m-%dT%H:%M:%SZ"]
    words += ["-S", f"@{window.before:%Y-%m-%d %H:%M:%S} UTC"]
    words += ["-t", f"{window.interval.total_seconds():.3f}sec", "-s", str(window.count + 2)]
    words += [*(("--ignore-unknown", "--ignore-incompat", "-P", "6") if lenient else ()), *names]
    return Fact("PCP's samples", needing("pmrep") + join(words), parse, codes=(0, 1))
