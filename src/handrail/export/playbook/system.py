"""Commands that change services, packages and kernel settings, as tasks."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from handrail.export.playbook.document import NOQA
from handrail.export.playbook.hidden import Task
from handrail.export.playbook.steps import Scene, Step, options, require, shell, task

SERVICE = "ansible.builtin.systemd_service"
UNIT_FILE_VERBS = {
    "enable": ("enabled", True),
    "disable": ("enabled", False),
    "mask": ("masked", True),
    "unmask": ("masked", False),
}
WITHOUT_MODULE = ("reset-failed", "try-restart", "reload-or-restart", "try-reload-or-restart")


def systemctl(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    given, operands = options(words, "q", "now", "quiet", "no-pager")
    require(operands)
    verb, *units = operands
    require(all(re.fullmatch(r"\w[\w.:@-]*", unit, re.ASCII) for unit in units))
    if verb == "daemon-reload":
        yield Step(task("Reload systemd", "systemd_service", daemon_reload=True))
        return
    if verb in WITHOUT_MODULE:
        yield _action(["systemctl", verb, *units])
        return
    require(units and verb in (*UNIT_FILE_VERBS, "start", "stop", "restart", "reload"))
    now = {"enable": "start", "disable": "stop", "mask": "stop"}.get(verb) if "--now" in given else None
    for unit in units:
        subject = unit.removesuffix(".service")
        if verb in UNIT_FILE_VERBS:
            key, value = UNIT_FILE_VERBS[verb]
            yield Step(_unit(verb.title(), unit, **{key: value}), claims=[(subject, key)])
        if (state := now if verb in UNIT_FILE_VERBS else verb) == "stop":
            yield Step(_unit("Stop", unit, state="stopped"), claims=[(subject, "stopped")])
        elif state:
            yield _running(scene, unit, state)


def service(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    require(len(words) == 2 and words[1] in ("start", "stop", "restart", "reload"))
    return systemctl(scene, words[::-1])


def packages(program: str, scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    given, operands = options(words, "yq", "yes", "assumeyes", "quiet", "no-install-recommends")
    require(operands)
    verb, *names = operands
    apt = program.startswith("apt")
    if apt and operands == ["update"]:
        yield Step(task("Update the package lists", "apt", update_cache=True) | {"changed_when": False})
        return
    require(names and all(re.fullmatch(r"[A-Za-z0-9][\w.+-]*(?<![+-])(?<!\.rpm)", name) for name in names))
    require(verb in ("install", "remove", *["purge"] * apt))
    require(given.keys() & {"-y", "--yes", "--assumeyes"}, "stops if the package manager has a question")
    only_apt = {"purge": True} if verb == "purge" else {}
    only_apt |= {"install_recommends": False} if "--no-install-recommends" in given else {}
    state = "latest" if verb == "install" else "absent"  # `install` also upgrades what is there
    title = f"{verb.title()} {', '.join(names)}"
    change = task(title, "apt" if only_apt else "package", name=names, state=state, **only_apt)
    change |= {NOQA: "package-latest"} if verb == "install" else {}
    yield Step(change, claims=[(name, "package") for name in names], cause=True, explains=verb == "install")


def sysctl(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    """The sysctl module is not among the built-in ones."""
    given, operands = options(words, "wqp", "system")
    if given.keys() & {"-p", "--system"}:
        yield _action(["sysctl", *given, *map(scene.path, operands)])
        return
    for setting in operands:
        require(re.fullmatch(r"\w[\w.-]*=[\w.-]+( [\w.-]+)*", setting, re.ASCII))
        key, _, value = setting.partition("=")
        require(not re.search("drop_caches|compact_memory|flush", key), "triggers something in the kernel")
        now = scene.register("setting")
        probe = task(f"Read {key}", "command", argv=["sysctl", "-n", key]) | looking(now)
        change = task(f"Set {key}", "command", argv=["sysctl", "-w", setting]) | {"changed_when": True}
        differs = f"{now}.stdout.split() != {value.split()}"
        yield Step(change, claims=[(key, "value")], probe=probe, cause=True, conditions=[differs])


def looking(register: str) -> Task:
    return {"register": register, "changed_when": False, "check_mode": False}


def _unit(verb: str, unit: str, **arguments: Any) -> Task:
    return task(f"{verb} {unit}", "systemd_service", name=unit, **arguments)


def _running(scene: Scene, unit: str, verb: str) -> Step:
    found = scene.register("unit")
    probe = _unit("Look at", unit, state="started") | looking(found) | {"check_mode": True}
    if verb == "reload":  # the module would start it
        probe["failed_when"] = f"{found}.status.ActiveState | default('') != 'active'"
        probe["name"] = f"Check that {unit} is running"
    change = _unit(verb.title(), unit, state=f"{verb}ed")
    claims = [(unit.removesuffix(".service"), "running")]
    return Step(change, "action" if verb == "reload" else "start", claims, probe)


def _action(argv: list[str]) -> Step:
    command = shlex.join(argv)
    return Step(shell(f"Run {command}", command) | {"changed_when": True}, "action")
