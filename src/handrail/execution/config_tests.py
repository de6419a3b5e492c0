"""The config tests that a rehearsal can run are data, in config_tests.toml."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def known_tests() -> list[dict[str, Any]]:
    """A rehearsal takes these as its option `tests`."""
    return list(tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["test"])
