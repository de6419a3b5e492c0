"""Previews, results and changes are typed data. This is where they are put into words, for people and models."""

from collections.abc import Iterable

from handrail.store.changes import Change
from handrail.store.preview import Code, FileChange, FileState, Note, Preview, printable
from handrail.store.request import Result, RunScript, State
from handrail.text import one_line

SENTENCES = {
    Code.VERBATIM: "{}",
    Code.DENIED_EARLIER: "The same was denied earlier.",
    Code.FILES_CHANGED: "{} changed after the preview was made, so a person must decide again.",
    Code.FILES_ARRIVED: "It now reaches {}, which the preview did not show, so a person must decide again.",
    Code.OTHER_ACCOUNT: "It would now run as {}, so a person must decide again.",
    Code.SAVING_FAILED: "The files could not be saved ({}), so a person must decide again.",
    Code.NO_PYTHON: "Not rehearsed, and nothing can be undone: the host has no python3.",
    Code.NO_ROOT: "Not rehearsed, so its effect on files is not known: that needs root, and {}.",
    Code.UNKNOWN_CODE: "Not rehearsed, so its effect on files is not known: the rules do not understand {}.",
    Code.NO_FILE_COMMAND: "Not rehearsed, so its effect on files is not known: it acts on the running system.",
    Code.REHEARSAL_FAILED: "Not rehearsed, so its effect on files is not known: {}",
    Code.STOPPED_EARLY: "The rehearsal stopped early ({}), so the script may change more than is shown.",
    Code.OVER_LIMIT: "The rehearsal is limited to {} of changed files, so the script may change more than is shown.",
    Code.NO_FILE_ALTERED: "The rehearsal altered no file's content, mode or owner. The real run still may.",
    Code.UNLISTED: "At least {count:,} more files change and are not listed, in {names}.",
    Code.STAND_INS: "The rehearsal skipped {}, so the real run may differ.",
    Code.MISLED: "In the rehearsal, {} saw none of the host's processes, network or devices.",
    Code.NO_COPY: "The rehearsal had no copy of {}, and saw no change there.",
    Code.LIVE_FILES: "It runs even if these are written to meanwhile, as logs are: {}.",
    Code.IRREVERSIBLE: "Undo cannot reverse: {}.",
    Code.UNSAVED: "Undo cannot restore {} (too large, unreadable or special).",
    Code.UNSAVED_TREES: "Undo cannot restore what {} holds.",
    Code.WRITTEN_SINCE: "Undo cannot restore {}: written to since.",
    Code.ONLY_COPY: "Undo cannot remove or replace {}: that may be the only copy of its data.",
    Code.END_UNSEEN: "The end of that change was never seen, so this may also reverse edits made since.",
}
ATTRIBUTES = {
    "system.posix_acl_access": "ACL",
    "system.posix_acl_default": "default ACL",
    "security.selinux": "SELinux label",
    "security.capability": "file capabilities",
}
MASKED = "added text that looks like a secret is masked"
FILES_NAMED = 8


def sentence(note: Note) -> str:
    names = ", ".join(note.subjects)
    more = f" and {note.count - len(note.subjects):,} more" if note.count > len(note.subjects) else ""
    return one_line(
        SENTENCES[note.code].format(names + more, names=names or "various places", count=note.count)
    )


def paragraph(notes: Iterable[Note]) -> str:
    return " ".join(map(sentence, notes))


def some(paths: Iterable[str], most: int = 5) -> str:
    names = list(map(printable, paths))
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def purpose(change: Change) -> str:
    action = change.action
    return action.description or (action.script.text if isinstance(action, RunScript) else "")


def remarks(preview: Preview) -> list[str]:
    """These lines stand under a preview's diffs, and end with what undo can and cannot do."""
    lines, watch = list(map(sentence, preview.notes)), preview.watch
    if watch.accepts_arrivals:
        lines.append(
            "This time it also takes in files that arrive meanwhile, and does not check those it deletes."
        )
    if watch.store:
        which = "these files" if preview.complete else f"only {some(watch.saved)}"
        in_memory = watch.store.startswith("/run/")
        kept = "until the host restarts, as its disk has no room" if in_memory else "for 30 days"
        lines.append(one_line(f"Undo can restore {which}, {kept}."))
    elif watch.saved:
        lines.append("No file can be undone: the host has no room to save them.")
    if preview.irreversible:
        lines.append(sentence(Note.about(Code.IRREVERSIBLE, preview.irreversible)))
    return lines


def ending(result: Result) -> str:
    if result.timed_out_after:
        return f"timed out after {result.timed_out_after} s, and is killed with its children; `timeout` asks for longer"
    return f"exit code {result.exit_code}"


def caveats(result: Result) -> list[str]:
    clipped = "The middle of the output is left out. Narrow it with grep, head, tail or sed -n."
    return [*result.caveats, clipped] if result.clipped else list(result.caveats)


def trailer(result: Result) -> str:
    """This text follows a script's standard output."""
    stderr = [f"[stderr]\n{result.stderr}"] if result.stderr else []
    return "\n".join([*stderr, f"[{ending(result)}]", *(f"Note: {caveat}" for caveat in caveats(result))])


def account(change: Change) -> list[str]:
    """These lines say what really changed, and how to reverse it."""
    if change.state is State.UNKNOWN:
        return [
            "The outcome is unknown: the script was started, and goes on within its timeout. "
            "It will not be run again by itself. Inspect the host before any new attempt."
        ]
    lines = [heading(file)[:200] for file in change.files[:FILES_NAMED]]
    if more := len(change.files) + change.files_unlisted - len(lines):
        lines.append(f"and {more:,} more files")
    if not change.files_complete:
        lines.append("Other files may have changed: not all were watched.")
    elif not lines:
        lines.append("None of the watched files changed.")
    if change.store and change.files:
        lines.append(f"undo_change(id={change.id}) restores the files that were saved.")
    if change.irreversible:
        lines.append(sentence(Note.about(Code.IRREVERSIBLE, change.irreversible))[:500])
    return lines + list(map(sentence, change.notes))


def account_text(change: Change) -> str:
    return "\n".join([f"Change {change.id} on {change.host}:", *(f"  {line}" for line in account(change))])


def heading(file: FileChange) -> str:
    """This line names a file and says what its diff does not."""
    old, new = file.before, file.after
    if old and new:
        verb, details = "change", _differences(old, new)
        if file.content_changed and not file.diff:
            details.append(f"content not shown, {old.size:,} → {new.size:,} bytes")
    elif new:
        verb, details = "create", [_describe(new), *_attributes(new.attributes.keys() - {"security.selinux"})]
        if new.size and not file.diff:
            details.append("content not shown")
    else:
        verb, details = "delete", [_describe(old)] if old else []
    if file.masked:
        details.append(MASKED)
    return one_line(f"{verb} {file.path} ({'; '.join(details)})" if details else f"{verb} {file.path}")


def _differences(old: FileState, new: FileState) -> list[str]:
    if old.kind != new.kind:
        return [f"{_describe(old)} → {_describe(new)}"]
    names = old.attributes.keys() | new.attributes.keys()
    aspects = [
        ("link to", old.link, new.link),
        ("mode", f"{old.mode:04o}", f"{new.mode:04o}"),
        ("owner", f"{old.owner}:{old.group}", f"{new.owner}:{new.group}"),
    ]
    details = [f"{aspect} {before} → {after}" for aspect, before, after in aspects if before != after]
    details += _attributes({name for name in names if old.attributes.get(name) != new.attributes.get(name)})
    if old.names > 1:
        details.append(f"its {old.names - 1} other hard link(s) may change too")
    return details


def _attributes(names: set[str]) -> list[str]:
    return [ATTRIBUTES.get(name) or f"attribute {name!a}" for name in sorted(names)]


def _describe(state: FileState) -> str:
    if state.kind == "link":
        return f"link to {state.link}"
    what = f"{state.size:,} bytes" if state.kind == "file" else state.kind
    return f"{what}, {state.mode:04o} {state.owner}:{state.group}"
