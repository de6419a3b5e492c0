"""This runs on a lab host, and describes a tree with no help from handrail's own code."""
# ruff: noqa: PTH114, PTH115, PTH118, PTH123

import hashlib
import json
import os
import stat
import sys

FILLER = "filler"  # the test's own file, which fills a disk


def walk(top):
    for folder, folders, files in os.walk(top):
        yield from (os.path.join(folder, name) for name in folders + files if name != FILLER)


def content(path):
    if stat.S_ISREG(os.lstat(path).st_mode):
        with open(path, "rb") as file:
            return hashlib.md5(file.read()).hexdigest()
    return os.readlink(path) if os.path.islink(path) else ""


def picture(top, aside):
    """`tree` describes each path, and `contents` has all that the files hold, there or set aside."""
    everything = {path: content(path) for path in (*walk(top), *walk(aside))}
    paths = [path for path in everything if path.startswith(top) and "/.handrail-aside-" not in path]
    names, tree = {}, {}
    for path in sorted(paths):
        status = os.lstat(path)
        same_file = names.setdefault(f"{status.st_dev}:{status.st_ino}", [])
        same_file.append(path)
        attributes = sorted(os.listxattr(path, follow_symlinks=False))
        tree[path] = {
            "mode": stat.filemode(status.st_mode),
            "owner": [status.st_uid, status.st_gid],
            "attributes": [[key, os.getxattr(path, key, follow_symlinks=False).hex()] for key in attributes],
            "content": everything[path],
            "names": same_file,
            "links": status.st_nlink if stat.S_ISREG(status.st_mode) else 1,
        }
    held = {each for path, each in everything.items() if stat.S_ISREG(os.lstat(path).st_mode)}
    return {"tree": tree, "contents": sorted(held)}


if __name__ == "__main__":
    print(json.dumps(picture(*sys.argv[1:])))
