"""This finds the programs that SELinux would move out of the caller's domain, and how to run each without that.

A confined domain may not use the sandbox's pipes, copies and capabilities, and under no_new_privs even the
attempt to enter one is logged as a denial. The move follows the label of the file that is executed, so it
does not happen if the program's own interpreter or dynamic loader is executed in its place.
"""

import contextlib
import functools
import json
import os
import re

INTERPRETER = re.compile(rb"#![ \t]*(\S+)[ \t]*(.*)|\x7fELF(?s:.*?)\0(/lib[\w/.-]*/ld[\w.-]*\.so[.\d]*)\0")
# These runtimes execute /proc/self/exe, which must not be a loader, and policies let them move anywhere.
EXEMPT = re.compile(r":container_(runtime|engine)_exec_t:")


def main(context: str, path: str) -> None:
    found = {}
    for directory in reversed(list(filter(os.path.isdir, path.split(":")))):
        for name in os.listdir(directory):
            found[name] = os.path.join(directory, name)
    commands = {}
    for name, program in found.items():
        with contextlib.suppress(OSError):
            label = os.getxattr(program, "security.selinux").rstrip(b"\0").decode()
            if not EXEMPT.search(label) and moves(context, label):
                commands[name] = [*interpreter_of(program), program]
    print(json.dumps(commands))


def interpreter_of(program: str) -> "list[str]":
    """A statically linked program has none."""
    with open(program, "rb") as file:
        found = INTERPRETER.match(file.read(4096))
    return [os.fsdecode(word) for word in found.groups() if word] if found else []


@functools.lru_cache(maxsize=None)
def moves(context: str, label: str) -> bool:
    with open("/sys/fs/selinux/class/process/index") as index:
        question = f"{context} {label} {index.read()}"
    with open("/sys/fs/selinux/create", "r+b", buffering=0) as policy:
        policy.write(question.encode())
        return policy.read(4096).decode().split(":")[2] != context.split(":")[2]
