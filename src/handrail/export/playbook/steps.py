"""What one command of a script becomes, and what a translator is given to decide that."""

import getopt
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from handrail.export.playbook.hidden import Hidden, Task
from handrail.gate.analysis import Analyzer
from handrail.sandbox.launch import forgive_sigpipe
from handrail.script import Script
from handrail.store.changes import Change
from handrail.store.preview import FileChange, FileState
from handrail.verdict import pipe_writers

# The script comes on stdin, as it did when it was approved: on a command line, `pkill -f` would match itself.
BASH = """bash --norc -euo pipefail -c 'eval "$(cat)"'"""
PYTHON = "python3 -IBuc 'import sys; exec(sys.stdin.buffer.read().decode())'"

# A path or unit, and what about it. `all` and `tree ...` reach everything below a directory.
Claim = tuple[str, str]


class InexactError(Exception):
    """No native task is sure to do the same. The message says why."""


@dataclass
class Step:
    """`state` can be repeated, `action` and `start` need a reason to be, and `once` cannot be."""

    task: Task
    kind: Literal["state", "action", "start", "once", "check"] = "state"
    claims: Sequence[Claim] = ()
    probe: Task | None = None  # looks first, for the task to use
    cause: bool = False  # if it changes something, the actions after it are due
    explains: bool = False  # it was seen to change something, so it is why they were run
    conditions: list[str] = field(default_factory=list)


@dataclass
class Scene:
    """What is known at one point of a script."""

    change: Change
    hidden: Hidden
    directory: str = "/"
    texts: dict[str, str | None] = field(default_factory=dict)  # of the files written so far; None: unknown
    edits: list[tuple[str, Any]] = field(default_factory=list)  # each path, and a function of its text
    _registers: int = 0

    def register(self, stem: str) -> str:
        self._registers += 1
        return f"{stem}_{self.change.id.removeprefix('c-')}_{self._registers}"

    def path(self, word: str) -> str:
        """Ansible expands variables and wildcards in paths, and replaces the files that it writes."""
        path = posixpath.normpath(posixpath.join(self.directory, word))
        if not word or ".." in word.split("/") or re.search(r"[$*?\[\n]|%\{|^/(/|(proc|sys|dev)(/|$))", path):
            raise InexactError("names a path that a module would treat differently")
        return path

    def seen(self, path: str) -> FileChange | None:
        return next((file for file in self.change.files if file.path == path), None)

    def result(self, path: str, kind: str = "file") -> FileState:
        """What the path was seen to become."""
        file = self.seen(path)
        if not (file and file.after and file.after.kind == kind):
            raise InexactError(f"was not seen to leave a changed {kind}")
        return file.after

    def created(self, path: str) -> bool:
        return bool((file := self.seen(path)) and not file.before)

    def text(self, path: str) -> str | None:
        if path in self.texts:
            return self.texts[path]
        file = self.seen(path)
        return None if not file else file.before.text if file.before else ""

    def changing(self, task: Task, path: str, *aspects: str, **more: Any) -> Step:
        explains = any(f"{file.path}/".startswith(f"{path}/") for file in self.change.files)
        return Step(task, claims=[(path, a) for a in aspects], cause=True, explains=explains, **more)


def task(title: str, module: str, /, **arguments: Any) -> Task:
    return {"name": title, f"ansible.builtin.{module}": arguments}


def shell(title: str, text: str, directory: str = "/", changers: Sequence[str] = ()) -> Task:
    """Runs text as handrail does, down to forgiving a writer whose reader has seen enough."""
    if writers := pipe_writers(Analyzer().effects(Script(text))):
        text = f"{forgive_sigpipe(writers, changers or None)}\n\n{text}"
    return task(title, "command", cmd=BASH, chdir=directory, stdin=text)


def options(words: Sequence[str], short: str, *long: str) -> tuple[dict[str, str], list[str]]:
    """An option that is not listed is not understood."""
    try:
        found, operands = getopt.gnu_getopt(list(words), short, long)
    except getopt.GetoptError as error:
        raise InexactError(f"has the option {error.opt}, which no module matches") from None
    return dict(found), operands


def is_configuration(path: str) -> bool:
    """Elsewhere, programs make and change files by themselves, and a second run would meet those."""
    return path.startswith("/etc/")


def require(holds: object, why: str = "is of a form that no module matches") -> None:
    if not holds:
        raise InexactError(why)
