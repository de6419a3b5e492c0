"""What a change does to files, as a rehearsal foresaw it or as it was seen afterwards."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Self

SUBJECTS_KEPT = 10


class Code(StrEnum):
    """Each code is one thing that a person may need to be told. execution/wording.py has its sentence."""

    VERBATIM = auto()  # a sentence that format 1 stored
    DENIED_EARLIER = auto()
    # Why a person is asked again.
    FILES_CHANGED = auto()
    FILES_ARRIVED = auto()
    OTHER_ACCOUNT = auto()
    SAVING_FAILED = auto()
    # What a rehearsal did not show.
    NO_PYTHON = auto()
    NO_ROOT = auto()
    UNKNOWN_CODE = auto()
    NO_FILE_COMMAND = auto()
    REHEARSAL_FAILED = auto()
    STOPPED_EARLY = auto()
    OVER_LIMIT = auto()
    NO_FILE_ALTERED = auto()
    UNLISTED = auto()
    STAND_INS = auto()
    MISLED = auto()
    NO_COPY = auto()
    LIVE_FILES = auto()
    # What undo cannot do.
    IRREVERSIBLE = auto()
    UNSAVED = auto()
    UNSAVED_TREES = auto()
    WRITTEN_SINCE = auto()
    ONLY_COPY = auto()
    END_UNSEEN = auto()


@dataclass(frozen=True)
class Note:
    code: Code
    subjects: tuple[str, ...] = ()  # the first few of them
    count: int = 0  # how many there are

    @classmethod
    def about(cls, code: Code, subjects: Iterable[str]) -> Self:
        """Any byte of a file's name that is not UTF-8 is spelt out."""
        distinct = list(dict.fromkeys(subjects))
        return cls(code, tuple(map(printable, distinct[:SUBJECTS_KEPT])), len(distinct))


def notes_about(subjects: dict[Code, Iterable[str]]) -> tuple[Note, ...]:
    """This makes a note for each code that has any subject."""
    notes = (Note.about(code, each) for code, each in subjects.items())
    return tuple(note for note in notes if note.count)


def printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


@dataclass(frozen=True)
class FileState:
    kind: str  # file, directory, link or special
    mode: int
    owner: str
    group: str
    size: int = 0
    link: str = ""
    attributes: dict[str, str] = field(default_factory=dict)  # extended ones, ACLs and labels too, in hex
    text: str | None = None  # masked; None if it is binary, large or a credential store
    names: int = 1  # hard links


@dataclass(frozen=True)
class FileChange:
    path: str
    before: FileState | None  # None: it was not there
    after: FileState | None
    content_changed: bool = False
    diff: tuple[str, ...] = ()  # unified and masked, without the two lines of names
    masked: bool = False  # the mask hides something in an added line


@dataclass(frozen=True)
class Watch:
    """The host checks these files against the preview, and saves them, before the change runs."""

    touched: dict[str, str] = field(default_factory=dict)  # each path's fingerprint
    sources: dict[str, str] = field(default_factory=dict)  # likewise, of files that the script reads
    saved: tuple[str, ...] = ()
    created: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    store: str = ""  # where the host has room for them
    open_ended: bool = False  # the script finds its files as it runs, by a glob or in a directory
    accepts_arrivals: bool = False  # the person has allowed for files that arrive meanwhile


@dataclass(frozen=True)
class Preview:
    runs_as: str
    files: tuple[FileChange, ...] = ()
    notes: tuple[Note, ...] = ()
    irreversible: tuple[str, ...] = ()  # the actions that undo cannot reverse
    complete: bool = False  # a rehearsal ran to its end, and every file that it changed is watched
    watch: Watch = Watch()
