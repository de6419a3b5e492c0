"""Talking to the person at the terminal."""

import argparse
import getpass
import os
import re
import sys
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import TextIO

from handrail.execution.brief import Brief
from handrail.store.approvals import Approvals
from handrail.store.request import Request, Route

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
COLOURS = {"red": 31, "green": 32, "yellow": 33, "bold": 1, "dim": 2}
BRIEF_LINES = {r"^Allow .*": "bold", r"^Warning: .*": "yellow", r"^  │ \+.*": "green", r"^  │ -.*": "red"}


def paint(text: str, colour: str, stream: TextIO | None = None) -> str:
    plain = not (stream or sys.stdout).isatty() or os.environ.get("NO_COLOR")
    return text if plain else f"\033[{COLOURS[colour]}m{text}\033[0m"


class Choice(Enum):
    YES = auto()
    WAIVE = auto()  # yes, and keep it even if no new login works
    NO = auto()
    LATER = auto()


def decide(brief: str, stream: TextIO, offer_waiver: bool = False) -> Choice:
    """Enter alone decides nothing."""
    for pattern, colour in BRIEF_LINES.items():
        brief = re.sub(pattern, paint(r"\g<0>", colour, stream), brief, flags=re.MULTILINE)
    waiver = "`waive` to keep it even if it locks this login out, " if offer_waiver else ""
    print(
        f"{brief}\n\nAllow? [y]es, [n]o, {waiver}or Enter to decide later: ", end="", file=stream, flush=True
    )
    choices = {"y": Choice.YES, "yes": Choice.YES, "waive": Choice.WAIVE, "n": Choice.NO, "no": Choice.NO}
    return choices.get(sys.stdin.readline().strip().lower(), Choice.LATER)


def ask_here(approvals: Approvals, request: Request, stream: TextIO) -> bool | None:
    """This shows a waiting request, and records the person's answer if they give one."""
    brief = Brief.of(request)
    if (choice := decide(brief.as_text(), stream, brief.may_waive_login)) is Choice.LATER:
        return None
    allow, person = choice is not Choice.NO, getpass.getuser()
    approvals.answer(request, allow, Route.TERMINAL, request.nonce, person, choice is Choice.WAIVE)
    return allow


def moment(text: str) -> datetime:
    """An argument that is an age, or a date and time (local unless it has an offset), in UTC."""
    if age := re.fullmatch(r"(\d{1,4}) ?([smhd])(?:ec|econd|in|inute|our|ay)?s?(?: ago)?", text):
        return datetime.now(UTC) - timedelta(seconds=int(age[1]) * SECONDS[age[2]])
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither an age (30m, 2h, 7d) nor 2027-01-31 [14:00]"
        ) from None
