"""This module writes settings as environment variables, and finds variables that name no setting."""

import json
import os
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, SecretStr

from handrail.settings import Group, Settings, listed

PREFIX = "LINUX_MCP_"
GUESSED_PREFIXES = ("HANDRAIL_", "LINUXMCP_")


def given(group: BaseModel, prefix: str = PREFIX) -> Iterator[tuple[str, str | SecretStr]]:
    """This yields each setting that came from a flag or a variable, with its paths made absolute."""
    for name, value in group:
        if name not in group.model_fields_set or value is None or name == "gatekeeper_model":
            continue
        if isinstance(value, Group):
            yield from given(value, f"{prefix}{name.upper()}__")
        elif name == "rule_paths":
            yield prefix + name.upper(), ",".join(_text(Path(path).expanduser()) for path in listed(value))
        else:
            yield prefix + name.upper(), value if isinstance(value, SecretStr) else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, Path):
        return str(value.absolute())
    return value if isinstance(value, str) else json.dumps(value)


def misspelt() -> dict[str, str]:
    """This maps each ignored variable that looks like a setting to the nearest real one, if any is near."""
    known, found = list(_names(Settings, "")), {}
    for variable, value in sorted(os.environ.items()):
        prefix = next((p for p in (PREFIX, *GUESSED_PREFIXES) if variable.upper().startswith(p)), "")
        name = variable.upper().removeprefix(prefix)
        if value and prefix == PREFIX and name not in known and "__TEMPLATE_KWARGS__" not in name:
            found[variable] = "".join(PREFIX + near for near in get_close_matches(name, known, 1))
        elif value and prefix in GUESSED_PREFIXES and name in known:
            found[variable] = PREFIX + name
    return found


def _names(group: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in group.model_fields.items():
        yield prefix + name.upper()
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Group):
                yield from _names(kind, f"{prefix}{name.upper()}__")
