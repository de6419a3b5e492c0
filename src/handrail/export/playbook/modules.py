"""This module finds the Ansible module for a command, and the hosts on which the two do the same.

A module may replace a file that the shell writes in place, so each step has a condition to test on the host.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from handrail.export.playbook import commands, sed
from handrail.export.playbook.commands import NoModuleError, Pipeline, Write, require
from handrail.export.playbook.writer import NOQA, Task
from handrail.gate.analysis import Analyzer, strictest
from handrail.sandbox.launch import forgive_sigpipe
from handrail.script import Script
from handrail.verdict import Kind, pipe_writers

MOST_STEPS = 60  # Ansible takes a run on the host for each.
# The script comes on stdin, as it did when it was approved: on a command line, `pkill -f` would match itself.
BASH = """bash --norc -euo pipefail -c 'eval "$(cat)"'"""
# Conditions are written with these. `ls` shows the type, set-id bits, an ACL and the count of hard links.
FUNCTIONS = r"""listed() { [[ $(ls -ldn "$1" 2>/dev/null || echo missing) =~ ^($2) ]]; }
direct() { d=$(dirname "$1"); [ "$(realpath -m "$d")" = "$d" ] && plain_directory "$d"; }
plain_directory() { if [ -e "$1" ]; then listed "$1" 'd[rwxt-]{9}\.? '; else plain_directory "$(dirname "$1")"; fi; }
unused() { ! grep -qsF "$1 " /proc/[0-9]*/mountinfo && [ -z "$(find /proc/[0-9]*/fd -lname "$1" 2>/dev/null)" ]; }
replaceable() { listed "$1" 'missing|-([r-][w-]-){3}\.? 1 ' && unused "$1"; }
"""
# To the gate these only read, yet they bear on the commands after them.
SHELL_STATE = re.compile(
    r"\.|alias|builtin|cd|command|declare|eval|exec|exit|export|getopts|hash|let|local|mapfile|popd|printf"
    r"|pushd|read|readarray|readonly|return|set|shift|shopt|source|time|trap|typeset|u(limit|mask|nset)"
)
NO_SPECIAL_BITS = r"listed {} 'missing|[-d][rwx-]{9}\.? '"
STATES = {"start": "started", "stop": "stopped", "restart": "restarted", "reload": "reloaded"}
PATH = re.compile(r"(?!/(proc|sys|dev)(/|$))(/(?!\.\.?(/|$))[\w@+=,:. -]+)+")


class Step(NamedTuple):
    task: Task
    condition: str = ""  # This is a bash command.
    subject: str = ""  # This is a path or a unit.
    action: str = ""


def task(title: str, module: str, /, **arguments: Any) -> Task:
    return {"name": title, f"ansible.builtin.{module}": arguments}


def bash_task(title: str, script: str, changers: Sequence[str] = (), prefix: str = "") -> Task:
    """The task runs the script as handrail does, down to forgiving a writer whose reader has seen enough."""
    if writers := pipe_writers(Analyzer().effects(Script(script))):
        script = f"{forgive_sigpipe(writers, changers or None)}\n\n{script}"
    return task(title, "command", cmd=prefix + BASH, chdir="/", stdin=script)


def translate(script: str) -> tuple[str, list[Task]]:
    """The result is a script that tests a host, and the tasks for a host that passes."""
    require(len(sequence := commands.pipelines(script)) <= MOST_STEPS, f"it has over {MOST_STEPS} steps")
    commands.require_stop_on_failure(script, sequence)
    steps: list[Step] = []
    for pipeline in sequence:
        try:
            steps += _steps(pipeline)
        except NoModuleError as error:
            raise NoModuleError(f"line {pipeline[0].line} {error}") from None
    conditions = " &&\n".join(dict.fromkeys(step.condition for step in steps if step.condition))
    require(conditions and len(steps) <= MOST_STEPS, "no short list of modules does it")
    for earlier, later in combinations([step for step in steps if step.subject], 2):
        # Conditions are tested before the first step, so no step may change what a later one is about.
        below = f"{later.subject}/".startswith(f"{earlier.subject}/") and earlier.action in ("remove", "link")
        again = earlier.subject == later.subject and later.action not in ("set", "start", "restart")
        require(not (below or again), "it changes one thing twice")
    return FUNCTIONS + conditions, [step.task for step in steps]


def _steps(pipeline: Pipeline) -> list[Step]:
    source = " | ".join(command.source for command in pipeline)
    if re.fullmatch(r"set -(eu?|u|e?u?o pipefail)", source):  # These are set already.
        return []
    if write := commands.as_write(pipeline):
        return [_write(write)]
    words = [commands.argv(command) for command in pipeline]
    require(not any(SHELL_STATE.fullmatch(each[0]) for each in words), "changes the shell's state")
    if strictest(Analyzer().effects(Script(source))) is Kind.READ:
        require(not re.search(r"<<|\$|\\( \||$)", source))
        return [Step(bash_task(f"Check: {source}", source) | {"changed_when": False})]
    require(len(pipeline) == 1 and not pipeline[0].redirections)
    return list(_command(words[0]))


def _command(words: list[str]) -> Iterator[Step]:
    match words:
        case ["sed", "-i", expression, path]:
            ascii_text = "[ -f {} ] && replaceable {} && ! LC_ALL=C grep -qa '[^[:print:][:blank:]]' {}"
            module, arguments = sed.translate(expression)
            yield _file("edit", path, ascii_text, module, **arguments)
        case ["chmod", mode, *paths] if re.fullmatch(r"0?[0-7]{3}|([ugo]+|a)[-+=][rwx]+", mode):
            mode = mode.zfill(4) if mode.isdigit() else mode
            yield from (_file("set", path, NO_SPECIAL_BITS, mode=mode) for path in paths)
        case ["chown", names, *paths] if found := re.fullmatch(r"(\w[\w-]*)(?::(\w[\w-]*))?", names):
            yield from (_file("set", path, NO_SPECIAL_BITS, owner=found[1], group=found[2]) for path in paths)
        case ["chgrp", group, *paths] if re.fullmatch(r"\w[\w-]*", group):
            yield from (_file("set", path, NO_SPECIAL_BITS, group=group) for path in paths)
        case ["mkdir", "-p", *paths]:
            yield from (_file("make", path, "listed {} 'missing|d'", state="directory") for path in paths)
        case ["rm", "-f" | "-rf" as option, *paths]:
            condition = "! listed {} d" if option == "-f" else "unused {}"
            yield from (_file("remove", path, condition, state="absent") for path in paths)
        case ["ln", "-sfn", target, path] if re.fullmatch(r"[\w./][\w./@+-]*", target):
            condition = "listed {} 'missing|l[^ ]+ 1 0 0 '"
            yield _file("link", path, condition, src=target, state="link", force=True, follow=False)
        case ["systemctl", "daemon-reload"]:
            yield Step(task("Reload systemd", "systemd_service", daemon_reload=True))
        case ["systemctl", "enable" | "disable" as verb, "--now", unit]:
            yield _unit(verb, unit, "started" if verb == "enable" else "stopped")
        case ["systemctl", verb, unit] if verb in (*STATES, "enable", "disable"):
            yield _unit(verb, unit, STATES.get(verb))
        case _:
            raise NoModuleError(f"runs {words[0]} in a way that no module matches")


def _file(action: str, path: str, condition: str, module: str = "file", /, **arguments: Any) -> Step:
    require(PATH.fullmatch(path), "names a path that a module may treat differently")
    arguments = {"dest" if module == "copy" else "path": path} | arguments
    change = task(f"{action.title()} {path}", module, **arguments)
    if action in ("write", "make"):
        change[NOQA] = "risky-file-permissions"  # Like the script, it leaves the mode alone.
    return Step(change, f"direct {{}} && {condition}".replace("{}", shlex.quote(path)), path, action)


def _write(write: Write) -> Step:
    line = write.text.removesuffix("\n")
    if write.text and not write.appends:
        return _file("write", write.path, "replaceable {}", "copy", content=write.text)
    require(line and line != write.text and line.isprintable() and "{}" not in line, "writes no single line")
    lacks_it = f"[ -s {{}} ] && tail -c1 {{}} | cmp -s - <(echo) && ! grep -qF -- {shlex.quote(line)} {{}}"
    return _file("extend", write.path, f"replaceable {{}} &&\n{lacks_it}", "lineinfile", line=line)


def _unit(verb: str, unit: str, state: str | None) -> Step:
    """The module would start a unit that it is told to reload, and does not enable one that is static."""
    require(re.fullmatch(r"\w[\w.:@-]*", unit, re.ASCII))
    enabled = {"enable": True, "disable": False}.get(verb)
    wanted = {"LoadState": "loaded", "ActiveState": "active" if verb == "reload" else "((in)?active|failed)"}
    if enabled is not None:
        wanted["UnitFileState"] = "(en|dis)abled"
    tests = (f"[[ $(systemctl show -p {key} {unit}) =~ ={value}$ ]]" for key, value in wanted.items())
    change = task(f"{verb.title()} {unit}", "systemd_service", name=unit, enabled=enabled, state=state)
    return Step(change, " &&\n".join(tests), unit.removesuffix(".service"), verb)
