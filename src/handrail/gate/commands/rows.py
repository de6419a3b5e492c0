"""Some files and commands yield rows of a fixed shape, so that a column is known to hold numbers or plain names.

A row is a word in which each NUMBER is one number and each LABEL one name. From the first ANY on, nothing is known.
"""

import re
from dataclasses import replace

from handrail.gate.context import Heading, Stream
from handrail.gate.words import ANY, LABEL, NAME, NUMBER, SEVERAL

DECIMAL = f"{NUMBER}.{NUMBER}"
KEYED = Stream(row=f"{LABEL} {NUMBER} {ANY}")
ACCOUNTS = Stream(row=f"{LABEL}:x:{NUMBER}:{ANY}")
MEMORY = Stream(row=" ".join([LABEL, *[NUMBER] * 6]), heading=Heading.FIRST)
# The lines of these have different shapes, and a process chooses its own name, so the key must be selected first.
_STATUS, _LIMITS = Stream(row=f"{ANY}status"), Stream(row=f"{ANY}limits")
_KEYS = {
    _STATUS.row: (
        r"Vm[A-Za-z]*:?|Rss[A-Za-z]*:?|(Threads|FDSize|P?Pid|[UG]id|(non)?voluntary\w*|Pss|Swap):?",
        KEYED.row,
    ),
    _LIMITS.row: (r"Max open files", f"Max open files {NUMBER} {NUMBER} {ANY}"),
}
_PROCESS = rf"/proc/(self|[0-9{NUMBER}{NAME}]+)"
_FILES = {
    rf"/proc/(meminfo|vmstat|stat)|{_PROCESS}/io|/sys/fs/cgroup/[\w./@{NAME}-]*(cpu|memory|pids)\.(stat|events)": KEYED,
    rf"{_PROCESS}/(status|smaps_rollup)": _STATUS,
    rf"{_PROCESS}/limits": _LIMITS,
    rf"{_PROCESS}/statm": Stream(row=" ".join([NUMBER] * 7)),
    r"/proc/uptime": Stream(row=f"{DECIMAL} {DECIMAL}"),
    r"/proc/loadavg": Stream(row=f"{DECIMAL} {DECIMAL} {DECIMAL} {ANY}"),
    r"/etc/(passwd|group)": ACCOUNTS,
}


def of_files(words: list[str]) -> Stream:
    path = words[0].replace(SEVERAL, "") if len(words) == 1 and ".." not in words[0] else ""
    return next((rows for pattern, rows in _FILES.items() if re.fullmatch(pattern, path)), Stream())


def matching(rows: Stream, pattern: str) -> Stream:
    """These are the rows that a regular expression selects."""
    keys, row = _KEYS.get(rows.row, ("(?!)", ""))
    if re.fullmatch(rf"\^(?:{keys})", pattern):
        return Stream(row=row)
    return (
        replace(rows, heading=None)
        if rows.row == MEMORY.row and re.fullmatch(r"\^?(Mem|Swap):?", pattern)
        else rows
    )


def column(rows: Stream, number: int, separator: str = "") -> Stream:
    """This is one field of each row, counted from 1. With no separator, blanks part the fields."""
    fields = rows.row.split(separator or None)[:number]
    # A name may hold any other separator, and padding makes empty fields.
    is_sure = separator in ("", ":") or (separator in ".=" and LABEL not in "".join(fields))
    if not is_sure or len(fields) != number or ANY in "".join(fields) or not re.search(NUMBER, fields[-1]):
        return Stream()
    if separator and (" " in fields[-1] or rows.heading):
        return Stream()
    return Stream(lines=(fields[-1], LABEL)) if rows.heading else Stream(lines=(fields[-1],), row=fields[-1])
