"""Commands that change files, as tasks. What a task writes comes from the script, never from the host."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from handrail.export.playbook import sed
from handrail.export.playbook.document import NOQA, Jinja
from handrail.export.playbook.hidden import Task
from handrail.export.playbook.steps import (
    InexactError,
    Scene,
    Step,
    is_configuration,
    options,
    require,
    task,
)
from handrail.gate.credentials import is_credential

KEEPS_MODE = {NOQA: "risky-file-permissions"}  # as the script did, it leaves an existing mode alone


def write(scene: Scene, word: str, text: str, append: bool) -> Iterator[Step]:
    path, old = scene.path(word), scene.text(scene.path(word))
    require(text.strip(), "empties a file in place, and a module would replace it")
    require(not re.search(r"/log/|\.(log|out)$", path), "writes to a log, which a module would replace")
    mode = _mode_if_new(scene, path)
    scene.texts[path] = text if not append else None if old is None else old + text
    if is_credential(path):
        text = scene.hidden.whole(text.removesuffix("\n")) + "\n" * text.endswith("\n")
    if not append:
        copy = task(f"Write {path}", "copy", dest=path, content=text, mode=mode, follow=True)
        yield scene.changing(copy | ({} if mode else KEEPS_MODE), path, "content")
        return
    line = text.removesuffix("\n")
    require(text.endswith("\n") and (old or "\n").endswith("\n"), "appends part of a line")
    require(line not in (old or "").split("\n"), "appends a line that the file has already")
    add = task(f"Add to {path}", "lineinfile", path=path, line=line, create=True, mode=mode)
    scene.edits.append((path, lambda now: now if line in now.split("\n") else now + text))
    kind = "once" if "\n" in line or "%{" in line else "state"
    yield scene.changing(add | ({} if mode else KEEPS_MODE), path, "lines", kind=kind)


def edit(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    in_place = [word for word in words if re.fullmatch(r"-[Er]?i[\w.~-]*|--in-place", word)]
    require(len(in_place) == 1)
    flags, _, suffix = in_place[0].replace("--in-place", "-i").partition("i")
    rest = [word for word in words if word not in in_place]
    given, operands = options(rest, "Ere:")
    expressions = [rest[at + 1] for at, word in enumerate(rest[:-1]) if word == "-e"]
    require(all(word in ("-E", "-r", "-e") for word in rest if word.startswith("-")) and operands)
    extended = flags != "-" or "-E" in given or "-r" in given
    edits = [sed.edit(expression, extended) for expression in expressions or [operands.pop(0)]]
    require(not any("\\n" in (each.replacement or "") for each in edits[:-1]), sed.UNSURE)
    for path in map(scene.path, operands):
        scene.result(path)
        if suffix:
            yield _copied(scene, path, scene.path(path + suffix), preserve=True)
        for each in edits:
            text, file = scene.text(path), scene.seen(path)
            if text is None or (file and file.before and file.before.kind != "file"):
                raise InexactError("edits a file whose text was not seen")
            scene.texts[path] = each(text)
            scene.edits.append((path, each))
            if each.replacement is None:
                change = task(
                    f"Delete lines of {path}", "lineinfile", path=path, regexp=each.regexp, state="absent"
                )
            else:
                change = task(
                    f"Edit {path}", "replace", path=path, regexp=each.regexp, replace=each.replacement
                )
            yield scene.changing(change, path, "lines")


def copy(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    given, operands = options(words, "pafv")
    require(len(operands) == 2)
    source = scene.path(operands[0])
    yield _copied(scene, source, _destination(scene, source, operands[1]), "-p" in given or "-a" in given)


def move(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    """No module renames."""
    _, operands = options(words, "fv")
    require(len(operands) == 2 and not operands[0].endswith("/"))
    source = scene.path(operands[0])
    target = _destination(scene, source, operands[1])
    file = scene.seen(target)
    require(file and not (file.before and file.before.kind == "directory"), "was not seen to move a file")
    scene.texts[target], scene.texts[source] = None, ""
    moving = task(f"Move {source} to {target}", "command", argv=["mv", "-T", source, target], removes=source)
    step = scene.changing(moving, source, "all", kind="state" if is_configuration(source) else "once")
    step.claims = [*step.claims, (target, "all")]
    yield step


def remove(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    given, operands = options(words, "rRfv", "recursive", "force")
    for word in operands:
        require(not word.endswith(("/", ".")))
        path, probe = scene.path(word), None
        if not given.keys() & {"-r", "-R", "--recursive"}:  # the module would remove a directory too
            found = scene.register("file")
            probe = _stat(f"Check that {path} is no directory", path, found)
            probe["failed_when"] = f"{found}.stat.isdir | default(false)"
        scene.texts[path] = ""
        yield scene.changing(
            task(f"Remove {path}", "file", path=path, state="absent"), path, "all", probe=probe
        )


def make_directory(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    given, operands = options(words, "pvm:", "parents")
    for path in map(scene.path, operands):
        require("-m" not in given or scene.created(path), "sets a mode only if the directory is new")
        yield from _directory(scene, path, {"mode": _mode(scene, path, given["-m"])} if "-m" in given else {})


def install(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    given, operands = options(words, "dvm:o:g:")
    mode = given.get("-m", "755")
    require(mode.isdigit())
    owners = {key: _account(given[flag]) for key, flag in (("owner", "-o"), ("group", "-g")) if flag in given}
    if "-d" in given:
        for path in map(scene.path, operands):
            yield from _directory(scene, path, {"mode": _mode(scene, path, mode), **owners})
        return
    require(len(operands) == 2 and scene.change.as_root)
    source = scene.path(operands[0])
    path = _destination(scene, source, operands[1])
    settings = {"mode": _mode(scene, path, mode), "owner": "root", "group": scene.result(path).group} | owners
    step = _copied(scene, source, path, preserve=False)
    step.task["ansible.builtin.copy"] |= settings | {"follow": None}
    step.task.pop(NOQA, None)
    step.claims = [*step.claims, *((path, key) for key in settings)]
    yield step


def link(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    given, operands = options(words, "sfnTv")
    require("-s" in given and len(operands) == 2 and not re.search(r"[$~]|%\{", operands[0]))
    path = _destination(scene, operands[0], operands[1])
    require(scene.result(path, "link").link == operands[0])
    force = "-f" in given or None
    linking = task(
        f"Link {path}", "file", path=path, src=operands[0], state="link", force=force, follow=False
    )
    yield scene.changing(linking, path, "content")


def touch(scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    for path in map(scene.path, options(words, "")[1]):
        require(scene.created(path), "sets the time of a file")
        times = {"access_time": "preserve", "modification_time": "preserve"}
        creating = task(
            f"Create {path}", "file", path=path, state="touch", mode=_mode_if_new(scene, path), **times
        )
        yield scene.changing(creating, path, "exists")


def set_attribute(program: str, scene: Scene, words: Sequence[str]) -> Iterator[Step]:
    """chmod, chown and chgrp."""
    given, operands = options(words, "Rv")
    require(len(operands) > 1)
    value = operands[0]
    for path in map(scene.path, operands[1:]):
        if program == "chmod":
            settings = {"mode": _mode(scene, path, value)}
        else:
            owner, colon, group = value.partition(":") if program == "chown" else ("", ":", value)
            settings = {"owner": _account(owner)} if owner else {}
            settings |= {"group": _account(group)} if colon else {}
        title = f"Set the {' and '.join(settings)} of {path}"
        if "-R" in given:
            below = [file.after for file in scene.change.files if f"{file.path}/".startswith(f"{path}/")]
            require(
                any(file.path.startswith(f"{path}/") for file in scene.change.files)
                and not scene.change.files_unlisted
            )
            require(not any(state and state.mode & 0o6000 for state in below), "meets set-id bits")
            setting = task(
                f"{title} and all below it", "file", path=path, **settings, recurse=True, follow=False
            )
            yield scene.changing(setting, path, *(f"tree {key}" for key in settings))
        else:
            yield scene.changing(task(title, "file", path=path, **settings), path, *settings)


def _copied(scene: Scene, source: str, path: str, preserve: bool) -> Step:
    """From one place on the host to another."""
    acls = any("acl" in name for name in scene.result(path).attributes)
    require(not acls, "copies a file that has an ACL")
    settings: dict[str, str | None] = {"mode": _mode_if_new(scene, path)}
    found = scene.register("source")
    probe = _stat(f"Look at {source}", source, found, follow=True)
    probe["failed_when"] = f"not {found}.stat.isreg | default(false)"
    if preserve:
        fields = (
            {"mode": "mode", "owner": "uid", "group": "gid"} if scene.change.as_root else {"mode": "mode"}
        )
        settings = {key: Jinja(f"{{{{ {found}.stat.{name} }}}}") for key, name in fields.items()}
    scene.texts[path] = scene.text(source) if scene.seen(source) else None
    copying = task(
        f"Copy {source} to {path}", "copy", src=source, dest=path, remote_src=True, follow=True, **settings
    )
    aspects = ("content", *(settings if preserve else ()))
    step = scene.changing(copying | ({} if settings["mode"] else KEEPS_MODE), path, *aspects, probe=probe)
    step.kind = "state" if is_configuration(path) else "once"  # a backup, or data that was put back
    step.claims = [*step.claims, *((source, aspect) for aspect in aspects)]
    return step


def _directory(scene: Scene, path: str, settings: dict[str, str]) -> Iterator[Step]:
    parent = posixpath.dirname(path)
    if settings and parent != "/":  # the module would give new parents the same mode and owner
        yield from _directory(scene, parent, {})
    making = task(f"Make the directory {path}", "file", path=path, state="directory", **settings)
    step = scene.changing(making | ({} if "mode" in settings else KEEPS_MODE), path, "exists", *settings)
    step.explains = bool(scene.seen(path))
    yield step


def _destination(scene: Scene, source: str, word: str) -> str:
    """The word names either the new file, or the directory to put it in."""
    name = posixpath.basename(source)
    inside = scene.path(posixpath.join(word, name))
    require(not (scene.change.files_unlisted or scene.seen(f"{source}/{name}")), "has an unclear destination")
    return inside if scene.seen(inside) or word.endswith("/") else scene.path(word)


def _stat(title: str, path: str, register: str, follow: bool | None = None) -> Task:
    return task(title, "stat", path=path, follow=follow, get_checksum=False) | {"register": register}


def _mode_if_new(scene: Scene, path: str) -> str | None:
    file = scene.seen(path)
    require(not (file and file.after and file.after.kind == "special"), "writes to a special file")
    return f"{file.after.mode:04o}" if file and file.after and not file.before else None


def _mode(scene: Scene, path: str, mode: str) -> str:
    if re.fullmatch(r"[0-7]{3,4}", mode):
        file = scene.seen(path)
        kept = file.after.mode & 0o6000 & ~int(mode, 8) if file and file.after else 0
        require(not kept, "keeps a set-id bit that a module would clear")
        return mode.zfill(4)
    mode = "a+x" if mode == "+x" else mode
    require(re.fullmatch(r"([ugo]+|a)[-+=][rwxX]+(,([ugo]+|a)[-+=][rwxX]+)*", mode))
    return mode


def _account(name: str) -> str:
    require(re.fullmatch(r"\w[\w-]*", name))
    return name
