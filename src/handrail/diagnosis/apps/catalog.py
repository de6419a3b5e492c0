"""This module reads the application files: handrail's own, and those that a site adds."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from handrail.settings import listed

SHIPPED = Path(__file__).parent
NEVER = re.compile("(?!)")
Glob = Annotated[str, Field(pattern=r"^/[\w./*@+-]+$")]


class Sign(BaseModel, extra="forbid"):
    """A sign is what a log or a probe's output shows when something is wrong."""

    match: re.Pattern[str]
    title: str
    probe: str = ""  # none: it is sought in the logs
    severity: Literal["critical", "warning", "symptom"] = "warning"
    evidence: re.Pattern[str] | None = None
    cured: re.Pattern[str] = NEVER
    setting: str = ""
    step: str = ""


class Application(BaseModel, extra="forbid"):
    names: re.Pattern[str] = NEVER  # of its units and programs
    settings: list[Glob] = []
    logs: list[str] = []
    port: int = 0
    test: str = ""
    test_option: Annotated[str, Field(pattern=r"^(-\w)?$")] = ""  # that names another settings file
    harmless: re.Pattern[str] = NEVER
    request: re.Pattern[str] = NEVER  # the part of a log line that describes a client's request
    refused: re.Pattern[str] = NEVER
    probes: dict[str, str] = {}
    signs: dict[str, Sign] = {}
    file: Path = SHIPPED


UNKNOWN = Application()


@cache
def applications(site_paths: str) -> tuple[list[Application], dict[str, str]]:
    """This also returns what is wrong with each file that it cannot use. A site's file replaces one of its name."""
    found, faults = {}, {}
    for place in [SHIPPED, *(Path(path).expanduser() for path in listed(site_paths))]:
        for file in sorted(place.glob("*.toml")) if place.is_dir() else [place]:
            try:
                app = Application(**tomllib.loads(file.read_text("utf-8-sig")) | {"file": file})
                if unknown := {sign.probe for sign in app.signs.values()} - {"", *app.probes}:
                    raise ValueError(f"it has no probe named {min(unknown)}")
                found[file.stem] = app
            except (OSError, ValueError) as error:
                faults[str(file)] = " ".join(str(error).split())
    return list(reversed(found.values())), faults
