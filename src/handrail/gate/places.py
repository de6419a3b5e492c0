"""A place is a partly known absolute path. This module turns places into globs, and tracks links."""

import glob
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from handrail.gate.words import (
    ANY,
    DEEP,
    FRAGMENT,
    LABEL,
    MAX_CHOICES,
    NAME,
    NUMBER,
    SEVERAL,
    STAMP,
    TEMPORARY,
)

Place = tuple[str, ...]  # its components, whose only marks are NAME and DEEP

_WILD = re.compile(f"(?:{LABEL}|{STAMP}|[{NUMBER}{NAME}])+")
_MARKS = re.compile(f"[{NAME}{DEEP}]")
_MAX_ALIASES = 4 * MAX_CHOICES


def places_of(word: str, directories: Iterable[str]) -> list[Place] | None:
    """This returns each place that a word may name, or None if it may be anywhere."""
    if word.startswith(FRAGMENT) or (NUMBER in word and SEVERAL in word):
        return None  # it may be split into other words
    paths = dict.fromkeys(posixpath.join(start, word.replace(SEVERAL, "")) for start in directories)
    paths |= dict.fromkeys(re.sub(f"/{NUMBER}+/", "/", path) for path in paths)  # a number may be empty
    places = [_components(path) for path in paths]
    if any(ANY in path for path in paths) or any(".." in place for place in places):
        return None  # `..` may leave through a link
    return places


def _components(path: str) -> Place:
    return tuple(_WILD.sub(NAME, part) for part in path.split("/") if part not in ("", "."))


_TEMPORARY = _components(TEMPORARY)


def is_temporary(place: Place) -> bool:
    """This is true for the result of mktemp and for all below it."""
    return place[: len(_TEMPORARY)] == _TEMPORARY


def glob_of(place: Place, *, is_tree: bool) -> tuple[str, bool] | None:
    """This returns a glob for the place and whether it is a tree, or None if no useful glob covers it."""
    depth = next((index for index, part in enumerate(place) if DEEP in part), len(place))
    is_tree |= depth < len(place)
    place = place[:depth]
    is_everything = is_tree and not "".join(place).strip(NAME)
    if is_everything or place[:1] == _TEMPORARY[:1]:
        return None
    return "/" + "/".join(glob.escape(part).replace(NAME, "*") for part in place), is_tree


@dataclass
class Links:
    """The host can resolve only the links that exist beforehand, so those that a script makes are tracked."""

    made: dict[Place, None] = field(default_factory=dict)
    # Each pair is a destination and its source, whose own links went along with it.
    copies: dict[tuple[Place, Place | None], None] = field(default_factory=dict)

    def aliases(self, place: Place, *, follows: bool, fills: bool) -> list[Place] | None:
        """This returns the place and its earlier names, or None if a write there may follow a new link.

        `follows` says that the write follows a link at the place itself, and `fills` those below it too.
        """

        def passes(link: Place, path: Place) -> bool:
            deep_enough = fills or len(link) < len(path) or (follows and len(link) == len(path))
            return (deep_enough or DEEP in "".join(link + path)) and _may_meet(link, path)

        names = {place: None}
        for destination, source in reversed(self.copies):
            for name in [name for name in names if passes(destination, name)]:
                if source is None or len(names) > _MAX_ALIASES:
                    return None
                is_deep = DEEP in "".join(destination + name)
                names[source + ((DEEP,) if is_deep else name[len(destination) :])] = None
        return None if any(passes(link, name) for link in self.made for name in names) else list(names)


def _may_meet(first: Place, second: Place) -> bool:
    """This is true if one of the places may be the other, or lie below it."""
    for one, other in zip(first, second, strict=False):
        if DEEP in one + other:
            return True
        ones, others = _MARKS.split(one), _MARKS.split(other)
        starts_agree = ones[0].startswith(others[0]) or others[0].startswith(ones[0])
        ends_agree = ones[-1].endswith(others[-1]) or others[-1].endswith(ones[-1])
        if not (starts_agree and ends_agree if NAME in one + other else one == other):
            return False
    return True
