"""An incident's timeline as Markdown, from the audit log. Whatever a model or a host wrote stays text.

A report is passed around, and no mask finds every secret in a script. So it points to scripts and quotes none.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Any

from handrail.script import SCRIPT_ARGUMENTS
from handrail.text import one_line

Record = dict[str, Any]

# What these do is told by the verdict, question, start and end that they lead to.
SCRIPT_STEPS = re.compile(
    r"validate_script|(run|get)_change|run_script.*|execute_script|reject_script|get_execution_\w+"
)
FILES_NAMED = 20
LINE_CHARACTERS = 300


def concerns(record: Record, hosts: str | None) -> bool:
    return not hosts or any(fnmatchcase(name, hosts) for name in record.get("host", "").split(","))


class Timeline:
    def __init__(self, records: Sequence[Record], mask: Callable[[str], str]) -> None:
        """`records` are oldest first."""
        self._records, self._mask = records, mask
        self._shown: set[str] = set()  # the requests whose scripts have been pointed to

    def markdown(self, states: dict[str, str], breaks: Sequence[str]) -> str:
        """`states` says what has become of each change, and `breaks` what is wrong with the log."""
        first, last = (self._records[end]["time"][:19].replace("T", " ") for end in (0, -1))
        hosts = {host for record in self._records for host in record.get("host", "").split(",") if host}
        period = f"From {first} to {last} UTC, on {self._list(sorted(hosts)) or 'no host'}."
        broken = f"**The audit log is broken:** {'; '.join(breaks[:10])}."
        lines = ["# Incident timeline", "", f"{period} {broken if breaks else 'The audit log is intact.'}"]
        lines += ["", "## Changes", "", *(list(self._changes(states)) or ["No change was started."])]
        for day, records in groupby(self._records, lambda record: record["time"][:10]):
            lines += ["", f"## {day}", "", *(line for record in records for line in self._entry(record))]
        return "\n".join(lines) + "\n"

    def _changes(self, states: dict[str, str]) -> Iterator[str]:
        starts = {r["change"]: r for r in self._records if "change" in r and r["event"] == "start"}
        for id, start in starts.items():
            about = self._code(start["description"]) if start["description"] else _pointer(start)
            yield f"- {self._code(id)} on {self._code(start['host'])}, **{states[id]}**: {about}"

    def _entry(self, record: Record) -> Iterator[str]:
        if not (said := self._said(record)):
            return
        place = f" {self._code(record['host'])}" if record.get("host") else ""
        yield f"- {record['time'][11:19]}{place}: {said} ({record['id']})"
        files = record.get("files", [])
        yield from (f"  - {self._code(file)}" for file in files[:FILES_NAMED])
        if len(files) > FILES_NAMED:
            yield f"  - and {len(files) - FILES_NAMED:,} more files"
        if "script" in record and (request := str(record.get("request", record["id"]))) not in self._shown:
            self._shown.add(request)
            yield f"  - {_pointer(record)}"

    def _said(self, record: Record) -> str:
        def code(key: str) -> str:
            return self._code(record.get(key, ""))

        what = f"change {code('change')}" if "change" in record else f"request {code('request')}"
        purpose = f": {code('description')}" if record.get("description") else ""
        match record["event"]:
            case "call" if record["outcome"] != "ok" or not SCRIPT_STEPS.fullmatch(record["tool"]):
                given = {
                    k: v
                    for k, v in record["arguments"].items()
                    if k not in ("host", "token", *SCRIPT_ARGUMENTS)
                }
                arguments = self._list([f"{key}={value}" for key, value in given.items()])
                outcome = "" if record["outcome"] == "ok" else f", **{record['outcome']}**"
                return f"{code('caller')} called {code('tool')}{f' with {arguments}' if arguments else ''}{outcome}"
            case "verdict" if record["outcome"] != "OK":
                return f"**refused** a script of {code('caller')} as {code('outcome')}"
            case "asked":
                return f"{code('caller')} asked for approval of {what}{purpose}"
            case "approval" | "denial":
                verb = "approved" if record["event"] == "approval" else "denied"
                return f"{what} was **{verb}** by {code('person')}, route {code('route')}"
            case "unanswered" | "withdrawn":
                return f"{what} was {record['event']}: {code('outcome')}"
            case "start":
                return f"{what} started{', read-only' if record.get('sandboxed') else ''}{purpose}"
            case "stop":
                return f"{code('caller')} asked to stop {what}"
            case "end":
                return f"{what} ended, **{record['state']}**: {code('outcome')}"
        return ""

    def _list(self, texts: Sequence[str]) -> str:
        return ", ".join(map(self._code, texts))

    def _code(self, text: str) -> str:
        """A code span, in which Markdown takes nothing for a link, an image or HTML."""
        line = one_line(" ".join(self._mask(text).split())) or "-"
        line = line if len(line) <= LINE_CHARACTERS else f"{line[:LINE_CHARACTERS]}…"
        ticks, gap = _fence(line), " " if "`" in line else ""
        return f"{ticks}{gap}{line}{gap}{ticks}"


def _pointer(record: Record) -> str:
    lines = len(record.get("script", "").splitlines())
    return f"a script of {lines:,} {'line' if lines == 1 else 'lines'}: `handrail log {record['id']}`"


def _fence(text: str) -> str:
    return "`" * max(len(run) + 1 for run in re.findall("`*", text))
