"""The host's side of undo: saving files before a change, noting what became of them, and putting them back.

A change's directory holds `manifest.json` and, named by their place in it, the contents of its files.
"""

import contextlib
import json
import os
import re
import shutil
import time
from typing import Any, Iterator

from handrail.remote.changes.files import MOST_FILES, Look, Reader, fingerprint, is_live, metadata, same
from handrail.remote.changes.plan import plan, stores
from handrail.remote.changes.restore import put_back

FORMAT = 1
KEPT_DAYS, STORE_BYTES = 30, 512 << 20
UNCHECKED = ""  # in place of a fingerprint
BEST_COMPRESSION = 1100  # gzip's


def main(step: str, **options: Any) -> None:
    os.umask(0o077)
    steps: "dict[str, Any]" = {"plan": plan, "save": save, "seal": seal, "reverse": reverse}
    if step == "restore":
        restore(**options)
    else:
        print(json.dumps(steps[step](**options)))


def save(
    touched: "dict[str, str]", sources: "dict[str, str]", saved: "list[str]", created: "list[str]", store: str
) -> Look:
    """Saves nothing if any file is no longer as it was previewed."""
    stale = [path for path, seen in {**sources, **touched}.items() if has_moved_on(path, seen)]
    if stale:
        return {"stale": stale}
    reader, promised = Reader(), set(saved)
    folders = {os.path.dirname(path) for path in created}
    listings = {folder: os.listdir(folder) for folder in folders if os.access(folder, os.R_OK)}
    try:
        if store:
            os.makedirs(os.path.dirname(store), 0o700, exist_ok=True)
            prune()
            os.makedirs(store, exist_ok=True)  # a lost connection repeats this step
        entries = []
        for number, path in enumerate(touched):
            copy = f"{store}/{number}" if store and path in promised else ""
            before = reader.look(path, copy)
            kept = bool(copy) and (not before or before["kind"] != "file" or "digest" in before)
            entries.append({"path": path, "before": before, "saved": kept})
        write_manifest(store, entries)
    except OSError as error:
        shutil.rmtree(store, ignore_errors=True)
        return {"failed": str(error)}
    return {"entries": entries, "listings": listings}


def has_moved_on(path: str, seen: str) -> bool:
    now = metadata(path)
    return seen not in (UNCHECKED, fingerprint(now), fingerprint(now, with_content=False))


def seal(entries: "list[Look]", created: "list[str]", listings: "dict[str, list[str]]", store: str) -> Look:
    known = {entry["path"] for entry in entries}
    found = sorted(set(under_other_names(created, listings)) - known)[:MOST_FILES]
    entries += [{"path": path, "before": None, "saved": bool(store)} for path in found]
    reader = Reader()
    for entry in entries:
        entry["after"] = reader.look(entry["path"])
    with contextlib.suppress(OSError):  # the manifest from before the change still serves
        write_manifest(store, entries)
    return {"entries": entries}


def under_other_names(created: "list[str]", listings: "dict[str, list[str]]") -> "Iterator[str]":
    """A name that holds the time, or chance, differs from the rehearsal's. Other new files are not ours."""

    def stem(name: str) -> str:
        return re.sub(r"\d+|(?<=[._-])[A-Za-z\d]{6,}|(?<=^tmp)\w+", "*", name)

    missed = {(os.path.dirname(p), stem(os.path.basename(p))) for p in created if not os.path.lexists(p)}
    for folder in {folder for folder, _ in missed if folder in listings and os.path.isdir(folder)}:
        for name in set(os.listdir(folder)) - set(listings[folder]):
            if (folder, stem(name)) in missed:
                top = os.path.join(folder, name)
                yield top
                for parent, folders, files in () if os.path.islink(top) else os.walk(top):
                    yield from (os.path.join(parent, inner) for inner in folders + files)


def reverse(store: str, watched_all: bool) -> Look:
    """What undo would do now, and what stands in its way. Empty if the saved files are gone.

    Unless every file that the change touched was watched, any new file may be all that is left of another.
    """
    entries = read_manifest(store)
    if entries is None:
        return {}
    reader, copies = Reader(), Reader()
    known = {entry["path"] for entry in entries}
    steps, edited = [], []
    lost: "dict[str, Look | None]" = {}
    written_since: "dict[str, Look | None]" = {}
    for number, entry in enumerate(entries):
        path, before = entry["path"], entry["before"]
        now = reader.look(path)
        if same(before, entry.get("after", now)) or same(before, now):
            continue
        if not entry["saved"]:
            lost[path] = before
        elif not same(now, entry.get("after", now)):
            if is_live(path):
                written_since[path] = before
            else:
                edited.append(path)
        elif holds_others(path, now, before, known):
            edited.append(path)
        else:
            if before and before["kind"] == "file":
                copy = copies.look(os.path.realpath(f"{store}/{number}"))
                before["text"] = copy.get("text") if copy else ""
            steps.append({"path": path, "before": now, "after": before})
    unwatched = None if watched_all else {"size": 1}
    kept = only_copies(steps, [*lost.values(), *written_since.values(), unwatched])
    staying = {
        path[:end] for path in (*kept, *lost, *written_since) for end in range(len(path)) if path[end] == "/"
    }
    steps = [
        s for s in steps if s["path"] not in kept and (s["path"] not in staying or is_folder(s["after"]))
    ]
    return {
        **plan([step["path"] for step in steps], [], [], exact=True),
        "entries": steps,
        "edited": edited + homeless(steps),
        "lost": list(lost),
        "written_since": list(written_since),
        "kept": sorted(kept),
        "sealed": all("after" in entry for entry in entries),
    }


def only_copies(steps: "list[Look]", gone: "list[Look | None]") -> "set[str]":
    """Files that undo must not destroy: it could not save them, or one that is gone may have been moved or
    compressed into them."""
    files = [step for step in steps if step["before"] and step["before"]["kind"] == "file"]
    least = min((state["size"] for state in gone if state and state["size"]), default=float("inf"))
    return {
        step["path"]
        for step in files
        if "digest" not in step["before"]
        or (not step["after"] and step["before"]["size"] * BEST_COMPRESSION >= least)
    }


def homeless(steps: "list[Look]") -> "list[str]":
    """Directories that undo needs, and that have been removed or replaced since."""
    needed = {os.path.dirname(step["path"]) for step in steps if step["after"]}
    made = {step["path"] for step in steps if is_folder(step["after"])}
    return sorted(folder for folder in needed - made if not is_folder(metadata(folder)))


def is_folder(state: "Look | None") -> bool:
    return state is not None and state["kind"] == "directory"


def holds_others(path: str, now: "Look | None", before: "Look | None", known: "set[str]") -> bool:
    """Whether a directory that undo would remove has gained files since."""
    goes = is_folder(now) and not is_folder(before)
    return goes and any(os.path.join(path, name) not in known for name in os.listdir(path))


def restore(store: str, paths: "list[str]") -> None:
    entries, wanted = read_manifest(store), set(paths)
    if entries is None:
        raise SystemExit("The saved files are gone.")
    put_back([(e["path"], e["before"], f"{store}/{n}") for n, e in enumerate(entries) if e["path"] in wanted])


def write_manifest(store: str, entries: "list[Look]") -> None:
    if store:
        with open(store + "/manifest.new", "w") as file:
            json.dump({"format": FORMAT, "entries": without_text(entries)}, file)
        os.replace(store + "/manifest.new", store + "/manifest.json")


def without_text(entries: "list[Look]") -> "list[Look]":
    def bare(value: Any) -> Any:
        return (
            {key: item for key, item in value.items() if key != "text"} if isinstance(value, dict) else value
        )

    return [{key: bare(value) for key, value in entry.items()} for entry in entries]


def read_manifest(store: str) -> "list[Look] | None":
    try:
        with open(store + "/manifest.json") as file:
            manifest = json.load(file)
    except FileNotFoundError:
        return None
    if manifest["format"] > FORMAT:
        raise SystemExit("These files were saved by a newer handrail.")
    return list(manifest["entries"])


def prune() -> None:
    """Newest first, changes are kept while they are young enough and fit."""
    for store in filter(os.path.isdir, stores()):
        room = STORE_BYTES
        changes = [entry for entry in os.scandir(store) if entry.is_dir()]
        for change in sorted(changes, key=lambda entry: -entry.stat().st_mtime):
            room -= sum(file.stat().st_size for file in os.scandir(change.path))
            if room < 0 or change.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                shutil.rmtree(change.path, ignore_errors=True)
