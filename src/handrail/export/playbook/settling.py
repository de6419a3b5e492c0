"""Whether steps can be repeated: a second run must find nothing to do, and must destroy nothing."""

import posixpath
from collections.abc import Sequence
from itertools import combinations, product

from handrail import masking
from handrail.export.playbook.hidden import PLACEHOLDER
from handrail.export.playbook.steps import Claim, Scene, Step, is_configuration, require

OPPOSED = ({"content", "lines"}, {"running", "stopped"})
REPEATABLE = ("exists", "running", "stopped")


def settles(steps: Sequence[Step], scene: Scene) -> bool:
    """Raises if the steps would not give the text that the script was seen to."""
    for path, text in scene.texts.items():
        file = scene.seen(path)
        if file and file.after and file.after.text is not None and text is not None:
            same = _without_secrets(text) == _without_secrets(file.after.text)
            require(same, "a module would not give the text that the script did")
    finals = ((edit, scene.texts[path]) for path, edit in scene.edits)
    return (
        all(step.kind != "once" for step in steps)
        and all(text is None or edit(text) == text for edit, text in finals)
        and not any(_disturbs(*pair, ("lines", *REPEATABLE)) for pair in combinations(steps, 2))
    )


def overtaken(earlier: Sequence[Step], later: Sequence[Step]) -> bool:
    """For the steps of two changes, whose edits were not tried together."""
    return any(_disturbs(*pair, REPEATABLE) for pair in product(earlier, later))


def _disturbs(first: Step, second: Step, repeatable: Sequence[str]) -> bool:
    if first.kind == "check":
        return _sees_the_fault(first, second)
    removes = any(aspect == "all" and not is_configuration(path) for path, aspect in first.claims[:1])
    if removes and second.kind in ("start", "action"):
        return True  # a stale lock, say: the next one will be the running service's own
    return any(_clash(*pair, repeatable) for pair in product(first.claims, second.claims))


def _clash(one: Claim, other: Claim, repeatable: Sequence[str]) -> bool:
    """Whether one step may undo what the other did, or change what it copied."""
    (outer, wide), (inner, narrow) = sorted((one, other), key=lambda claim: len(claim[0]))
    if outer != inner:
        return inner.startswith(outer.rstrip("/") + "/") and (wide == "all" or wide.startswith("tree "))
    aspects = {wide.removeprefix("tree "), narrow.removeprefix("tree ")}
    return "all" in aspects or aspects in OPPOSED or (len(aspects) == 1 and wide not in repeatable)


def _sees_the_fault(check: Step, later: Step) -> bool:
    """A check of how things stood before the repair may fail after it."""
    text = check.task["ansible.builtin.command"]["stdin"]
    if "failed_when" in check.task or text.startswith(("df ", "du ", "echo ")):
        return False
    subjects = (subject for subject, aspect in later.claims if aspect != "running")
    return any(posixpath.basename(subject) in text for subject in subjects)


def _without_secrets(text: str) -> str:
    return masking.mask(PLACEHOLDER.sub(masking.MASK, text))
