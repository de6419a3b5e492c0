"""These words say how a script ended, and what stands after a change."""

from handrail.execution.wording.files import heading
from handrail.execution.wording.notes import altered, sentence
from handrail.store.changes import Change
from handrail.store.preview import Code, Note
from handrail.store.request import Result, RunScript, State
from handrail.text import one_line

FILES_NAMED = 8
PUT_BACK = (Code.ACCESS_RESTORED, Code.WILL_BE_REFUSED, Code.PUT_BACK_IN_PART)


def purpose(change: Change) -> str:
    action = change.action
    return action.description or (action.script.text if isinstance(action, RunScript) else "")


def ending(result: Result) -> str:
    if result.timed_out_after:
        return f"timed out after {result.timed_out_after} s, and is killed with its children; `timeout` asks for longer"
    return "no exit code" if result.exit_code is None else f"exit code {result.exit_code}"


def caveats(result: Result) -> list[str]:
    clipped = "The middle of the output is left out. Narrow it with grep, head, tail or sed -n."
    return [*result.caveats, clipped] if result.clipped else list(result.caveats)


def trailer(result: Result) -> str:
    """This text follows a script's standard output."""
    stderr = [f"[stderr]\n{result.stderr}"] if result.stderr else []
    return "\n".join([*stderr, f"[{ending(result)}]", *(f"Note: {caveat}" for caveat in caveats(result))])


def account_text(change: Change) -> str:
    return "\n".join([f"Change {change.id} on {change.host}:", *(f"  {line}" for line in account(change))])


def account(change: Change) -> list[str]:
    """These lines say what became of the change, what it really did, and how to reverse it."""
    notes = [sentence(note)[:1500] for note in change.notes]
    if change.state is State.EXECUTING or change.is_open:
        state = notes or ["It is still running, and goes on whatever becomes of this call."]
        return [*state, f"get_change(id={change.id}) waits for its end."]
    if not change.ran:
        return ["Nothing was run.", *notes]
    done = _what_it_did(change)
    lines = [*notes, *done]
    left = any(note.code is Code.LEFT for note in change.notes)
    if change.rolled_back and change.files_complete and not (left or change.irreversible):
        verdict = "the host was put back as it was" if done else "had changed nothing"
        return [f"It failed, and {verdict}.", *lines]
    if change.rolled_back:
        lines.insert(0, "It failed, and the host was put back only as far as it could be.")
    elif change.state is State.FAILURE and not any(note.code in PUT_BACK for note in change.notes):
        lines.insert(0, "It failed, and nothing was put back. What it did stands.")
    if not change.files_complete:
        lines.append("Other files may have changed: not all were watched.")
    elif not done:
        lines.append("It changed no file or service.")
    if change.store and done and not change.rolled_back:
        lines.append(f"undo_change(id={change.id}) takes back what stands.")
    if change.irreversible:
        lines.append(sentence(Note.about(Code.IRREVERSIBLE, change.irreversible))[:500])
    return lines


def _what_it_did(change: Change) -> list[str]:
    """Whatever has been put back since comes first, and is marked."""
    restored = set(change.access_restored)
    files = sorted(change.files, key=lambda file: file.path not in restored)[:FILES_NAMED]
    items = [(file.path, heading(file)[:200]) for file in files]
    if more := len(change.files) + change.files_unlisted - len(files):
        items.append(("", f"{more:,} more files"))
    items += [(each.subject, one_line(altered(each))) for each in change.alterations[:FILES_NAMED]]
    if len(change.alterations) > FILES_NAMED:
        items.append(("", f"{len(change.alterations) - FILES_NAMED:,} more changes to the running system"))
    return [f"taken back: {line}" if change.rolled_back or name in restored else line for name, line in items]
