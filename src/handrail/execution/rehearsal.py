"""What a script would do to files, learnt by running it in a throw-away copy of the host."""

import re
from collections.abc import Sequence
from posixpath import dirname

from handrail.errors import HandrailError
from handrail.execution import undo
from handrail.execution.diffs import file_changes, printable, some
from handrail.hosts import Host
from handrail.masking import Mask
from handrail.remote.changes.files import MOST_FILES, Look
from handrail.sandbox import rehearse, sandbox_of
from handrail.script import Script
from handrail.store.preview import FileChange, Preview
from handrail.verdict import Effect, Kind, Need

SECONDS, SIZE_MB = 10, 128
NEEDS_THE_REAL_HOST = {Need.BUS, Need.NETWORK, Need.LOOPBACK, Need.ROOT, Need.OVERLAY}
WORDS_WATCHED = 200
PATH = re.compile(r"/[\w./+@-]+")  # finds those in redirections and in Python too
SEES_THE_STAGE = re.compile(
    r"\b(?:pgrep|pidof|ps|lsof|fuser|ss|netstat|ip|df|findmnt|mountpoint|lsblk|blkid)(?= |$)|/proc\b|/sys\b",
    re.M,
)


async def preview(host: Host, script: Script, effects: Sequence[Effect], mask: Mask) -> Preview:
    can = (await sandbox_of(host)).system
    lasting = tuple(dict.fromkeys(e.summary for e in effects if e.kind is Kind.WRITE and not e.files_only))
    unknown = [effect.program or effect.command for effect in effects if effect.kind is Kind.UNKNOWN]
    lasting += (f"whatever else {some(dict.fromkeys(unknown))} does",) * bool(unknown)
    if not can.python:
        return Preview(
            remarks=("Not rehearsed, and nothing can be undone: the host has no python3.",), lasting=lasting
        )

    words = [*(word for effect in effects for word in effect.argv[1:]), *PATH.findall(script.text)]
    paths = {
        "written": list({path: None for e in effects for path in e.paths if path and path.startswith("/")}),
        "named": list({word: None for word in words if word and len(word) < 256})[:WORDS_WATCHED],
    }
    skipped = _skipped_programs(effects)
    report, why_not = None, ""
    if unknown:
        why_not = f"the rules do not understand {some(dict.fromkeys(unknown))}"
    elif not can.root:
        why_not = f"that needs root, and {can.why_not_root}"
    elif not any(effect.files_only for effect in effects):
        why_not = "it acts on the running system"
    else:
        try:
            report = await rehearse(
                host, script, "changes.rehearse", SECONDS, SIZE_MB, skipped, effects, **paths
            )
        except HandrailError as error:
            why_not = mask(str(error))
    if report is None:
        plan = await undo.on_host(host, "plan", touched=[], **paths)
        remarks = [f"Not rehearsed, so its effect on files is not known: {why_not.rstrip('.')}."]
        return undo.previewed(plan, (), remarks, lasting, complete=False)
    files, remarks = _read(report, script, skipped, lasting, mask)
    entries = report["entries"]
    unnamed = any(not e.paths or not all(p and p[0] == "/" for p in e.paths) for e in effects if e.files_only)
    return undo.previewed(
        report,
        files,
        remarks,
        lasting,
        complete=not (report["code"] or report["full"] or len(entries) >= MOST_FILES),
        created=[entry["path"] for entry in entries if not entry["before"]],
        deleted=[entry["path"] for entry in entries if not entry["after"]],
        open_ended=unnamed or bool(report["folders"]),
    )


def _skipped_programs(effects: Sequence[Effect]) -> list[str]:
    """Those that act beyond files or ask the running system, unless the script uses them on files too."""
    beyond = {
        e.program
        for e in effects
        if (e.kind is Kind.WRITE and not e.files_only) or e.needs & NEEDS_THE_REAL_HOST
    }
    return sorted(beyond - {effect.program for effect in effects if effect.files_only} - {""})


def _read(
    report: Look, script: Script, skipped: list[str], lasting: tuple[str, ...], mask: Mask
) -> tuple[tuple[FileChange, ...], list[str]]:
    files, unlisted = file_changes(report["entries"], mask)
    cut_short = len(report["entries"]) >= MOST_FILES
    remarks = []
    if unlisted:
        rest = {printable(entry["path"]) for entry in report["entries"]} - {file.path for file in files}
        where = some(sorted({dirname(path) for path in rest}, key=lambda path: (path.count("/"), path)), 10)
        remarks.append(
            f"{'At least ' * cut_short}{unlisted:,} more files change and are not listed, in {where}."
        )
    if report["code"] or report["full"]:
        said = mask(report["error"]).strip().rpartition("\n")[2][-300:] or f"exit code {report['code']}"
        if report["code"] == 137 or report["full"]:
            said = f"it is limited to {SECONDS} seconds and {SIZE_MB} MB of changed files"
        remarks.append(f"The rehearsal stopped early ({said}), so the script may change more than is shown.")
    elif not files:
        remarks.append("The rehearsal altered no file's content, mode or owner. The real run still may.")
    if lasting:
        remarks.append(f"Not rehearsed: {'; '.join(lasting)}.")
    if skipped:
        remarks.append(f"The rehearsal skipped {some(skipped, 10)}, so the real run may differ.")
    if misled := dict.fromkeys(SEES_THE_STAGE.findall(script.text)):
        remarks.append(
            f"In the rehearsal, {some(misled)} saw none of the host's processes, network or devices, "
            "so the real run may differ."
        )
    if report["missing"]:
        remarks.append(f"The rehearsal had no copy of {some(report['missing'])}, and saw no change there.")
    return files, remarks
