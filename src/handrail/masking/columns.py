"""This module finds secrets in the tables that database clients print, by a column's or a row's name."""

import re
from collections.abc import Iterator

from handrail.masking import values
from handrail.masking.names import Kind, kind_of
from handrail.masking.scan import Scan, Span

# A heading, a rule below it, and rows.
TABLE = re.compile(r"(?m)^([ |][\w |.]++)\r?\n[+-]-[+-]++\r?\n((?:[ |][^\n]*+\n?)++)")
FIELD = re.compile(r"(?m)^(\w{1,64}) {1,64}\| ([^|\r\n]*[^|\s]) *\r?$")  # as after psql's \x
CELL = re.compile(r"(?:^|(?<=\|)) *+((?:[^|\s]| ++(?=[^|\s]))*+)")


def find(scan: Scan) -> Iterator[Span]:
    if " | " not in scan.text:
        return
    for field in FIELD.finditer(scan.text):
        if _names_secret(field[1]) and not values.harmless(field[2]):
            yield field.span(2)
    for table in TABLE.finditer(scan.text):
        secret, at = [_names_secret(name) for name in CELL.findall(table[1])], table.start(2)
        for row in table[2].split("\n") if any(secret) else ():
            for cell, is_secret in zip(CELL.finditer(row), secret, strict=False):
                if is_secret and not values.harmless(cell[1]):
                    yield at + cell.start(1), at + cell.end(1)
            at += len(row) + 1


def _names_secret(name: str) -> bool:
    return kind_of(name[:80]) in (Kind.PASSWORD, Kind.TOKEN)
