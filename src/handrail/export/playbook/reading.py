"""From a bash script to steps, if every one of its commands has an exact equivalent.

The gatekeeper's effects do not say which command depends on which, so this reads the script's own syntax.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from handrail.export.playbook import files, system
from handrail.export.playbook.hidden import PLACEHOLDER
from handrail.export.playbook.steps import InexactError, Scene, Step, options, require, shell
from handrail.gate.analysis import Analyzer
from handrail.gate.bash import syntax
from handrail.gate.bash.parser import parse
from handrail.gate.context import Analysis, UnreadableError
from handrail.gate.rules.rulebook import Rulebook
from handrail.gate.words import is_known
from handrail.script import Script
from handrail.verdict import Effect, Kind, Need

MOST_STEPS = 60  # Ansible takes a run on the host for each
TRANSLATORS: dict[str, Callable[[Scene, Sequence[str]], Iterator[Step]]] = {
    "sed": files.edit,
    "cp": files.copy,
    "mv": files.move,
    "rm": files.remove,
    "mkdir": files.make_directory,
    "install": files.install,
    "ln": files.link,
    "touch": files.touch,
    "systemctl": system.systemctl,
    "service": system.service,
    "sysctl": system.sysctl,
    **{name: partial(files.set_attribute, name) for name in ("chmod", "chown", "chgrp")},
    **{name: partial(system.packages, name) for name in ("apt", "apt-get", "dnf", "yum")},
}
# These read, as far as the host goes, yet bear on the commands after them or depend on those before.
SHELL_STATE = re.compile(
    r"(?:\.|alias|builtin|cd|declare|eval|exec|exit|export|getopts|hash|let|local|mapfile|popd|pushd|read"
    r"|readarray|readonly|return|set|shift|shopt|source|time|trap|typeset|ulimit|umask|unset|wait|command(?! -v))"
    r"(?: |$)|printf -v"
)
SHELL_VALUES = re.compile(r"\(\(|\$\{?(?:[?!$_]|PIPESTATUS|SECONDS|OLDPWD)|\$\{\w+:?=|<<")
SHELL_VARIABLES = re.compile(
    r"PATH|IFS|HOME|USER|LOGNAME|PWD|CDPATH|GLOBIGNORE|LANG\w*|(LC|BASH|SYSTEMD|POSIXLY)_\w+"
)
_OPERATOR = re.compile(r"(?:[ \t]|\\\n)*(&&|\|\||\|&?|&)?")
_NEGATION = re.compile(r"![ \t\\]*(?:\\\n[ \t]*)*$")


@dataclass
class Pipeline:
    commands: list[syntax.Command] = field(default_factory=list)
    then: str = ""  # && or ||, or nothing at the end of a list

    @property
    def source(self) -> str:
        return " | ".join(command.source for command in self.commands)


def steps_of(text: str, scene: Scene) -> list[Step]:
    reader = _Reader(scene)
    lists = _lists(text)
    steps = [step for each in lists for step in reader.list_of(each, last=each is lists[-1])]
    require(len(steps) <= MOST_STEPS, f"it has over {MOST_STEPS} steps")
    require(any(step.kind != "check" for step in steps), "it makes no change that a module matches")
    return steps


def _lists(text: str) -> list[list[Pipeline]]:
    try:
        body = parse(text, Analysis(Rulebook(), {}), 0).body
    except UnreadableError:
        raise InexactError("its syntax is not plain enough") from None
    require(len(body) <= 2 * MOST_STEPS, f"it has over {MOST_STEPS} steps")
    lists: list[list[Pipeline]] = []
    before = ""
    for command in body:
        if not isinstance(command, syntax.Command) or _NEGATION.search(text[: command.offset][-200:]):
            raise InexactError(f"line {command.line} has a condition, loop, group or function")
        found = _OPERATOR.match(text, command.offset + len(command.source))
        after = (found and found[1]) or ""
        require(after not in ("&", "|&"), f"line {command.line} has the operator {after}")
        if not before:
            lists.append([])
        if before != "|":
            lists[-1].append(Pipeline())
        lists[-1][-1].commands.append(command)
        lists[-1][-1].then = before = after
    return lists


class _Reader:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.variables: dict[str, str] = {}
        self.analyzer = Analyzer()

    def list_of(self, pipelines: list[Pipeline], last: bool) -> list[Step]:
        try:
            if any(pipeline.then == "||" for pipeline in pipelines):
                require(len(pipelines) == 2, "mixes conditions")
                return self._either(*pipelines)
            return list(self._each(pipelines, last))
        except InexactError as error:
            raise InexactError(f"line {pipelines[0].commands[0].line} {error}") from None

    def _each(self, pipelines: list[Pipeline], last: bool) -> Iterator[Step]:
        """`a && b`. A test decides whether the rest runs; anything else that fails stops the play."""
        conditions: list[str] = []
        for pipeline in pipelines:
            if not conditions and self._shell_state(pipeline):
                continue
            for step in self._steps(pipeline):
                step.conditions[:0] = conditions
                if step.kind == "check" and pipeline.then and self._is_test(pipeline, last):
                    conditions.append(f"{self._as_condition(step)} == 0")
                yield step

    def _either(self, first: Pipeline, second: Pipeline) -> list[Step]:
        steps = self._steps(first)
        require(len(steps) == 1 and not steps[0].probe, "goes on after a failure")
        if second.source in ("true", ":"):
            steps[0].task["failed_when"] = False
            return steps
        require(steps[0].kind == "check", "goes on after a failure")
        condition, others = f"{self._as_condition(steps[0])} != 0", self._steps(second)
        for step in others:
            step.conditions.insert(0, condition)
        return steps + others

    def _is_test(self, pipeline: Pipeline, last: bool) -> bool:
        if any(Need.OVERLAY in effect.needs for effect in self._effects(pipeline)):
            return False  # a program's check of its configuration
        return not last or bool(re.match(r"(sudo )?(test|\[|grep) ", pipeline.commands[-1].source))

    def _as_condition(self, step: Step) -> str:
        name = self.scene.register("test")
        step.task |= system.looking(name) | {"failed_when": False}
        return f"{name}.rc"

    def _shell_state(self, pipeline: Pipeline) -> bool:
        """Follows `cd`, the setting of a variable to plain text, and a `set` that changes nothing."""
        command, *piped = pipeline.commands
        if piped or command.redirections:
            return False
        if not command.words:
            for each in command.assignments:
                plain = not (
                    each.array or each.appends or each.subscript or SHELL_VARIABLES.fullmatch(each.name)
                )
                require(plain, "sets a variable that bears on other commands")
                self.variables[each.name] = self._text(each.values[0])
            return True
        if syntax.plain(command.words[0]) == "cd" and len(command.words) == 2 and not command.assignments:
            require(not (target := self._text(command.words[1])).startswith("-"))
            self.scene.directory = self.scene.path(target)
            return True
        same = r"set( -[eux]+| -[eux]*o (pipefail|errexit|nounset))+|export DEBIAN_FRONTEND=noninteractive"
        return bool(re.fullmatch(same, command.source))

    def _steps(self, pipeline: Pipeline) -> list[Step]:
        for command in pipeline.commands:
            start = " ".join(
                "".join(getattr(part, "text", "$") for part in word) for word in command.words[:2]
            )
            require(
                start and "$" not in start.partition(" ")[0] and not SHELL_STATE.match(start),
                "changes the shell's state",
            )
        if not SHELL_VALUES.search(pipeline.source) and all(
            e.kind is Kind.READ for e in self._effects(pipeline)
        ):
            check = shell(f"Check: {pipeline.source}", self._whole(pipeline), self.scene.directory)
            return [Step(check | {"changed_when": False}, "check")]
        *feeding, command = pipeline.commands
        require(len(feeding) < 2, "has a pipeline that no module matches")
        if not feeding and (purge := self._purge(pipeline)):
            return [purge]
        program, *words = self._argv(command)
        stdin, target, append = self._streams(command)
        if feeding:
            fed, diverted, _ = self._streams(feeding[0])
            require(stdin is None and not diverted)
            stdin = _printed(self._argv(feeding[0]), fed)
        if program == "tee" and stdin is not None and not target:
            given, paths = options(words, "a", "append")
            return [step for path in paths for step in files.write(self.scene, path, stdin, bool(given))]
        if target:
            return list(files.write(self.scene, target, _printed([program, *words], stdin), append))
        require(program in TRANSLATORS and stdin is None, f"runs {program}, which no module matches")
        return list(TRANSLATORS[program](self.scene, words))

    def _purge(self, pipeline: Pipeline) -> Step | None:
        """The command itself, made to say whether it found anything: the file module takes a run for each file."""
        command = pipeline.commands[0]
        words = ["".join(getattr(part, "text", "$") for part in word) for word in command.words]
        words = words[words[0] == "sudo" :]
        if (
            command.redirections
            or SHELL_VALUES.search(command.source)
            or re.search(r"\$\(|`|[<>]\(", command.source)
        ):
            return None
        if words[:1] == ["find"] and words[-1] == "-delete":
            require(
                not any(re.fullmatch(r"-(o|or|exec.*|ok.*|f?print.*|f?ls)|,|\$", word) for word in words[2:])
            )
            telling, place = " -printf .", words[1]
        elif re.fullmatch(r"rm -r?fr?", " ".join(words[:2])) and len(words) == 3 and "*" in words[2]:
            telling, place = " -v", words[2].partition("*")[0].rpartition("/")[0]
        else:
            return None
        require(place and not place.startswith("-"))
        path, name = self.scene.path(place), self.scene.register("purge")
        purge = shell(f"Purge: {command.source}", self._whole(pipeline) + telling, self.scene.directory)
        purge |= {"register": name, "changed_when": f"{name}.stdout != ''"}
        step = self.scene.changing(purge, path, "all")
        step.explains = False
        return step

    def _whole(self, pipeline: Pipeline) -> str:
        used = (f"{k}={shlex.quote(v)}\n" for k, v in self.variables.items() if k in pipeline.source)
        return "".join(used) + pipeline.source

    def _effects(self, pipeline: Pipeline) -> tuple[Effect, ...]:
        return self.analyzer.effects(
            Script(f"cd {shlex.quote(self.scene.directory)}\n{self._whole(pipeline)}")
        )

    def _argv(self, command: syntax.Command) -> list[str]:
        words = [self._text(word) for word in command.words]
        if words[0] == "sudo" and self.scene.change.as_root:
            words = words[1 + (words[1:2] == ["-n"]) :]
        words = words[words[:1] == ["DEBIAN_FRONTEND=noninteractive"] :]
        require(words and all(each.name == "DEBIAN_FRONTEND" for each in command.assignments))
        return [re.sub(r"^(/usr)?/s?bin/", "", words[0]), *words[1:]]

    def _streams(self, command: syntax.Command) -> tuple[str | None, str, bool]:
        """The text that it is fed, the file that it writes, and whether it appends."""
        stdin, outputs = None, []
        for each in command.redirections:
            text, kind = self._text(each.target), each.descriptor + each.operator
            if kind in ("<<", "<<-", "<<<"):
                stdin = text + "\n" * (kind == "<<<")
            elif kind in (">", ">>") or (kind, text) == ("&>", "/dev/null"):
                outputs.append((text, kind == ">>"))
            else:
                require((kind, text) in (("2>", "/dev/null"), ("2>&", "1")), "has an unusual redirection")
        require(len(outputs) < 2, "has an unusual redirection")
        target, append = outputs[0] if outputs else ("", False)
        return stdin, "" if target == "/dev/null" else target, append

    def _text(self, word: syntax.Word) -> str:
        text = bare = ""
        for part in word:
            if isinstance(part, syntax.Text):
                piece = part.text
            elif isinstance(part, syntax.Parameter) and part == syntax.Parameter(part.name, part.quoted):
                require(part.name in self.variables, "has a value that is known only when it runs")
                piece = self.variables[part.name]
                require(part.quoted or re.fullmatch(r"\S+", piece), "has a value that the shell splits")
            else:
                raise InexactError("has a value that is known only when it runs")
            text += piece
            bare += "_" if part.quoted else PLACEHOLDER.sub("_", piece)
        require(
            is_known(text) and not re.search(r"[*?\[{]|(^|[=:])~", bare), "has a word that the shell expands"
        )
        return text


def _printed(argv: list[str], stdin: str | None) -> str:
    """What cat, echo or printf prints."""
    program, *words = argv
    if argv == ["cat"] and stdin is not None:
        return stdin
    if program == "echo" and not re.fullmatch(r"-[neE]+|--\w+", "".join(words[:1])):
        return " ".join(words) + "\n"
    require(program == "printf" and words and words[0][:1] != "-", f"writes the output of {program}")
    form, *values = words
    known = {"\\n": "\n", "\\t": "\t", "\\\\": "\\", "%%": "%"}
    tokens = re.findall(r"%\{hidden_|[\\%].?|[^\\%]+", form, re.DOTALL)
    require(
        all(t[0] not in "\\%" or t in (*known, "%s", "%{hidden_") for t in tokens), "has an unusual format"
    )
    text = ""
    while True:
        text += "".join((values.pop(0) if values else "") if t == "%s" else known.get(t, t) for t in tokens)
        if not (values and "%s" in tokens):
            return text
