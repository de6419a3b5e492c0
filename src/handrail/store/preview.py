"""What a change does to files: foreseen by a rehearsal, or seen afterwards."""

from dataclasses import dataclass, field

MASKED = "added text that looks like a secret is masked"
ATTRIBUTES = {
    "system.posix_acl_access": "ACL",
    "system.posix_acl_default": "default ACL",
    "security.selinux": "SELinux label",
    "security.capability": "file capabilities",
}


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

    @property
    def heading(self) -> str:
        old, new = self.before, self.after
        if not (old and new):
            state = old or new
            assert state
            notes = {
                _describe(state): True,
                _attributes(state.attributes.keys() - {"security.selinux"}): bool(new),
                "content not shown": bool(new and new.size and not self.diff),
                MASKED: self.masked,
            }
            return f"{'delete' if old else 'create'} {self.path} ({_those_that_hold(notes)})"
        names = old.attributes.keys() | new.attributes.keys()
        changes = {
            f"{_describe(old)} → {_describe(new)}": old.kind != new.kind,
            f"link to {old.link} → {new.link}": old.kind == new.kind and old.link != new.link,
            f"mode {old.mode:04o} → {new.mode:04o}": old.kind == new.kind and old.mode != new.mode,
            f"owner {_owner(old)} → {_owner(new)}": old.kind == new.kind and _owner(old) != _owner(new),
            _attributes({n for n in names if old.attributes.get(n) != new.attributes.get(n)}): True,
            f"content not shown, {old.size:,} → {new.size:,} bytes": self.content_changed and not self.diff,
            MASKED: self.masked,
            f"its {old.names - 1} other hard link(s) may change too": old.names > 1,
        }
        said = _those_that_hold(changes)
        return f"change {self.path} ({said})" if said else f"change {self.path}"


@dataclass(frozen=True)
class Preview:
    files: tuple[FileChange, ...] = ()
    remarks: tuple[str, ...] = ()  # what was not rehearsed or not shown, and what can be undone
    lasting: tuple[str, ...] = ()  # the actions that undo cannot reverse
    complete: bool = False  # a rehearsal ran to its end, and every file that it changed is watched
    watch: str = ""  # JSON for the host: the files' fingerprints, and which to save where


def _those_that_hold(notes: dict[str, bool]) -> str:
    return "; ".join(text for text, holds in notes.items() if text and holds)


def _attributes(names: set[str]) -> str:
    """In ASCII, as a name can hold any byte."""
    return ", ".join(ATTRIBUTES.get(name) or f"attribute {name!a}" for name in sorted(names))


def _owner(state: FileState) -> str:
    return f"{state.owner}:{state.group}"


def _describe(state: FileState) -> str:
    if state.kind == "link":
        return f"link to {state.link}"
    what = f"{state.size:,} bytes" if state.kind == "file" else state.kind
    return f"{what}, {state.mode:04o} {_owner(state)}"
