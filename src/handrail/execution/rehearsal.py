"""A rehearsal shows what a script would do to files, by running it in a throw-away copy of the host."""

import re
from collections.abc import Sequence
from dataclasses import replace
from posixpath import dirname

from handrail import remote
from handrail.errors import HandrailError
from handrail.execution import undo
from handrail.execution.diffs import file_changes
from handrail.hosts import Host, system_of
from handrail.masking import Mask
from handrail.remote.changes.files import MOST_FILES, Look
from handrail.sandbox import rehearse
from handrail.script import Script
from handrail.store.preview import Code, Note, Preview, notes_about, printable
from handrail.verdict import Effect, Kind, Need

SECONDS, SIZE_MB = 10, 128
NEEDS_THE_REAL_HOST = {Need.BUS, Need.NETWORK, Need.LOOPBACK, Need.ROOT, Need.OVERLAY}
WORDS_WATCHED = 200
PATH = re.compile(r"/[\w./+@-]+")  # finds those in redirections and in Python too
SEE_THE_SYSTEM = {"pgrep", "pidof", "ps", "lsof", "fuser", "ss", "netstat", "ip", "df", "findmnt", "lsblk"}


async def preview(host: Host, script: Script, effects: Sequence[Effect], mask: Mask) -> Preview:
    system = await system_of(host)
    unknown = [effect.program or effect.command for effect in effects if effect.kind is Kind.UNKNOWN]
    irreversible = [e.summary for e in effects if e.kind is Kind.WRITE and not e.files_only]
    irreversible += [f"whatever else {name} does" for name in unknown]
    bare = Preview(system.runs_as, irreversible=tuple(dict.fromkeys(irreversible)))
    if not system.python:
        return replace(bare, notes=(Note(Code.NO_PYTHON),))

    words = [word for effect in effects for word in effect.argv[1:]]
    words += PATH.findall(script.text)
    paths: Look = {
        "written": list({path: None for e in effects for path in e.paths if path and path.startswith("/")}),
        "named": list({word: None for word in words if word and len(word) < 256})[:WORDS_WATCHED],
    }
    if unknown:
        why_not = Note.about(Code.UNKNOWN_CODE, unknown)
    elif not system.root:
        why_not = Note.about(Code.NO_ROOT, [system.why_not_root])
    elif not any(effect.files_only for effect in effects):
        why_not = Note(Code.NO_FILE_COMMAND)
    else:
        try:
            stand_ins = _stand_ins(effects)
            report = await rehearse(
                host, script, "changes.rehearse", SECONDS, SIZE_MB, stand_ins, effects, **paths
            )
            return _rehearsed(bare, report, effects, mask)
        except HandrailError as error:
            why_not = Note.about(Code.REHEARSAL_FAILED, [mask(str(error))])
    plan = await remote.call(host, undo.PROGRAM, step="plan", touched=[], **paths)
    limits = notes_about({Code.UNSAVED: plan["unsaved"], Code.UNSAVED_TREES: plan["folders"]})
    return replace(bare, notes=(why_not, *limits), watch=undo.watch_of(plan))


def _stand_ins(effects: Sequence[Effect]) -> list[str]:
    """These programs act on the running system, or ask it, and the script does not use them on files."""
    beyond = {
        e.program
        for e in effects
        if (e.kind is Kind.WRITE and not e.files_only) or e.needs & NEEDS_THE_REAL_HOST
    }
    return sorted(beyond - {effect.program for effect in effects if effect.files_only} - {""})


def _rehearsed(bare: Preview, report: Look, effects: Sequence[Effect], mask: Mask) -> Preview:
    entries, notes = report["entries"], []
    files, unlisted = file_changes(entries, mask)
    if unlisted:
        rest = {printable(entry["path"]) for entry in entries} - {file.path for file in files}
        folders = sorted(map(dirname, rest), key=lambda path: (path.count("/"), path))
        notes.append(replace(Note.about(Code.UNLISTED, folders), count=unlisted))
    if report["code"] == 137 or report["full"]:
        notes.append(Note.about(Code.OVER_LIMIT, [f"{SECONDS} seconds and {SIZE_MB} MB"]))
    elif report["code"]:
        said = mask(report["error"]).strip().rpartition("\n")[2][-300:] or f"exit code {report['code']}"
        notes.append(Note.about(Code.STOPPED_EARLY, [said]))
    elif not files:
        notes.append(Note(Code.NO_FILE_ALTERED))
    complete = not (report["code"] or report["full"] or len(entries) >= MOST_FILES)
    notes += notes_about(
        {
            Code.STAND_INS: _stand_ins(effects),
            Code.MISLED: [effect.program for effect in effects if effect.program in SEE_THE_SYSTEM],
            Code.NO_COPY: report["missing"],
            Code.LIVE_FILES: report["live"],
            Code.UNSAVED: report["unsaved"],
            Code.UNSAVED_TREES: [] if complete else report["folders"],
        }
    )
    unnamed = any(not e.paths or not all(p and p[0] == "/" for p in e.paths) for e in effects if e.files_only)
    watch = replace(
        undo.watch_of(report),
        created=tuple(entry["path"] for entry in entries if not entry["before"]),
        deleted=tuple(entry["path"] for entry in entries if not entry["after"]),
        open_ended=unnamed or bool(report["folders"]),
    )
    return replace(bare, files=files, notes=tuple(notes), complete=complete, watch=watch)
