"""Making paths what they were, without following any link that a user could have planted since."""

import contextlib
import hashlib
import os

from handrail.remote.changes.files import Look, is_live, metadata

O_PATH = 0o10000000  # some builds of Python 3.6 lack the name


def put_back(wanted: "list[tuple[str, Look | None, str]]") -> None:
    """Each item is a path, its earlier state, and the saved copy of its content."""
    wanted = sorted(wanted, key=lambda item: item[0].split("/"))
    contents = {
        path: saved_content(copy, state) for path, state, copy in wanted if state and state["kind"] == "file"
    }
    for path, state, _ in reversed(wanted):
        now = metadata(path)
        if now and not (state and state["kind"] == now["kind"] != "link"):
            (os.rmdir if now["kind"] == "directory" else os.unlink)(go_beside(path))
    for path, state, _ in wanted:
        if state:
            make(go_beside(path), state, contents.get(path, b""))
    print(f"Restored {len(wanted)} path(s).")


def saved_content(copy: str, state: Look) -> bytes:
    content = b""
    if state["size"]:
        with open(copy, "rb") as file:
            content = file.read()
    if hashlib.sha256(content).hexdigest() != state["digest"]:
        raise SystemExit(f"The saved copy {copy} is damaged. Nothing was restored.")
    return content


def go_beside(path: str) -> str:
    """Enters the path's directory one step at a time, and returns its last name."""
    os.chdir("/")
    *folders, name = path.split("/")[1:]
    for folder in folders:
        step = os.open(folder, O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
        os.fchdir(step)
        os.close(step)
    return name or "."


def make(name: str, state: Look, content: bytes) -> None:
    if state["kind"] == "link":
        os.symlink(state["link"], name)
        os.lchown(name, state["uid"], state["gid"])
        for key, value in state["attributes"].items():
            os.setxattr(name, key, bytes.fromhex(value), follow_symlinks=False)
    elif state["kind"] == "directory":
        with contextlib.suppress(FileExistsError):
            os.mkdir(name, 0o700)
        directory = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        dress(directory, state)
        os.close(directory)
    elif os.path.lexists(name):
        overwrite(name, state, content)
    else:
        write(name, os.O_CREAT | os.O_EXCL, state, content)
        os.utime(name, ns=(state["modified"], state["modified"]), follow_symlinks=False)


def overwrite(name: str, state: Look, content: bytes) -> None:
    """In one step where possible. In place where the file has other names or writers, or no twin can be made."""
    path = os.path.join(os.getcwd(), name)
    if os.lstat(name).st_nlink == 1 and not is_live(path):
        twin = ".handrail-" + os.urandom(6).hex()
        try:
            write(twin, os.O_CREAT | os.O_EXCL, state, content)
            os.rename(twin, name)
            return
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(twin)
    write(name, 0, state, content)


def write(name: str, flags: int, state: Look, content: bytes) -> None:
    with open(os.open(name, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o600), "wb") as file:
        file.write(content)
        file.truncate()
        dress(file.fileno(), state)


def dress(file: int, state: Look) -> None:
    """Owner first, since chown clears set-id bits and capabilities."""
    os.chown(file, state["uid"], state["gid"])
    for key in set(os.listxattr(file)) - set(state["attributes"]) - {"security.selinux"}:
        os.removexattr(file, key)
    for key, value in state["attributes"].items():
        os.setxattr(file, key, bytes.fromhex(value))
    os.chmod(file, state["mode"])
