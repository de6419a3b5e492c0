"""This says which parts of a change govern a new login, and so are put back if none succeeds."""

import glob
import os
from typing import List

from handrail.remote.changes.files import METADATA, Entry, is_file, lineage
from handrail.remote.changes.snapshot import saved_content
from handrail.remote.changes.stores import Job
from handrail.remote.changes.watch import Watch, covers
from handrail.remote.running.access import access_nodes, access_paths, account_lines
from handrail.remote.running.tools import text_or_nothing

ACCOUNT_FILES = ("/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow")


def access_watch(user: str) -> Watch:
    return [
        *((pattern, True) for pattern in access_paths(user)),
        *((glob.escape(path), False) for path in access_nodes(user)),
    ]


def access_entries(job: Job, entries: List[Entry], access: Watch, user: str) -> List[Entry]:
    """The account files go together, and count only if what they say of this login has changed."""
    governs = covers(access)
    chosen = {entry["path"] for entry in entries if governs(entry["path"])}
    if not any(alters_account(job, entry, user) for entry in entries if entry["path"] in ACCOUNT_FILES):
        chosen -= {*ACCOUNT_FILES, *(f"{path}-" for path in ACCOUNT_FILES)}
    chosen |= {entry["source"] for entry in entries if entry["path"] in chosen and "source" in entry}
    # A deleted file needs its directory back, too.
    needed = {
        above
        for entry in entries
        if entry["path"] in chosen and entry["before"]
        for above in lineage(entry["path"])
    }
    return [
        entry
        for entry in entries
        if entry["path"] in chosen or (entry["path"] in needed and not entry["after"])
    ]


def alters_account(job: Job, entry: Entry, user: str) -> bool:
    before, after = entry["before"], entry["after"]
    if not (is_file(before) and is_file(after) and "offset" in entry):
        return True
    texts = (os.fsdecode(saved_content(job, entry)), text_or_nothing(entry["path"]))
    then, now = (account_lines(text, user) for text in texts)
    return then != now or any(before[key] != after[key] for key in METADATA)
