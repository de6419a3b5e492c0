"""The decision: from a script's effects, and a model's opinion if there is one, to a verdict."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from handrail.errors import HandrailError
from handrail.gate.model import MalformedAnswerError, Model, ModelError, Opinion
from handrail.script import Script
from handrail.settings import Settings, listed
from handrail.text import one_line
from handrail.verdict import Effect, Kind, Status, Verdict

if TYPE_CHECKING:
    from handrail.gate.analysis import Analyzer

log = logging.getLogger(__name__)

# The strictest comes first.
REFUSALS = {
    Kind.MALICIOUS: Status.MALICIOUS,
    Kind.DANGEROUS: Status.DANGEROUS,
    Kind.UNCLEAR: Status.UNCLEAR,
    Kind.POLICY: Status.POLICY,
    Kind.WRITE: Status.MODIFIES_SYSTEM,
}

NEXT_STEP = {
    Status.MALICIOUS: "This script is not allowed. Do not retry it in another form; tell the user.",
    Status.DANGEROUS: "Find a narrower repair, or leave this step to the user.",
    Status.UNCLEAR: "Write the commands out plainly, in a short script with no encoded or generated code.",
    Status.POLICY: "Keep to the host's own tools and repositories, or leave this step to the user.",
    Status.MODIFIES_SYSTEM: "If the change is meant, call validate_script with readonly=false, "
    "and a person will be asked. Otherwise leave it out.",
    Status.BAD_DESCRIPTION: "Call validate_script again, with a description of all that the script does.",
}

NO_VERDICT = "The gatekeeper model gave no verdict"
EFFECTS_NAMED = 3


def decide(
    script: Script, effects: tuple[Effect, ...], opinion: Opinion | ModelError | None, always_confirm: bool
) -> Verdict:
    """The whole decision. `opinion` is None if no model was asked. One branch alone spares the person."""
    for kind, status in REFUSALS.items():
        found = [effect for effect in effects if effect.kind is kind]
        if found and (script.readonly or kind is not Kind.WRITE):
            return _refuse(status, _name(found), effects)
    if isinstance(opinion, Opinion) and opinion.status is not Status.OK:
        detail = excerpt(opinion.detail, 400) or "no reason given"
        return _refuse(opinion.status, f"The gatekeeper model objects: {detail}", effects)

    warning = f"{NO_VERDICT}: {opinion}." if isinstance(opinion, ModelError) else ""
    secrets = [effect for effect in effects if effect.kind is Kind.SECRET]
    unproved = [effect for effect in effects if effect.kind is not Kind.READ]
    if not script.readonly:
        why = "It may change the host."
    elif secrets:
        why = f"It reads credentials.\n{_name(secrets)}"
    elif unproved and not (isinstance(opinion, Opinion) and opinion.saw_all):
        why = f"The rules cannot prove that it only reads; common commands run unasked.\n{_name(unproved)}"
        if isinstance(opinion, Opinion):
            warning = (
                "The gatekeeper model may not have seen all of this script: it is long, or holds a secret."
            )
    elif always_confirm:
        why = "This server asks about every script."
    elif warning:
        why = "This server has a model check reads too."
    else:
        how = "The gatekeeper model found that it only reads." if unproved else "Every command only reads."
        return Verdict(Status.OK, how, effects, needs_person=False)
    feedback = f"A person must approve. {why}\n{warning}".rstrip()
    return Verdict(Status.OK, feedback, effects, needs_person=True, warning=warning)


def _refuse(status: Status, reason: str, effects: tuple[Effect, ...]) -> Verdict:
    if status is Status.MALICIOUS:  # the effects would give the reason away too
        return Verdict(status, NEXT_STEP[status], private_reason=reason)
    return Verdict(status, f"{reason}\n{NEXT_STEP[status]}", effects)


def _name(effects: list[Effect]) -> str:
    lines = list(
        dict.fromkeys(
            f"Line {e.line}, `{excerpt(e.command, 100)}`: {excerpt(e.summary, 160)}" for e in effects
        )
    )
    if len(lines) > EFFECTS_NAMED:
        lines[EFFECTS_NAMED:] = [f"({len(lines) - EFFECTS_NAMED} more like these)"]
    return "\n".join(lines)


def excerpt(text: str, limit: int) -> str:
    """The start of a text, as one printable line."""
    line = one_line(" ".join(text.split())[: limit + 1])
    return line if len(line) <= limit else line[:limit] + "..."


class Gatekeeper:
    """Cheap to build: the parsers, the rules and the model's SDK load at first use."""

    def __init__(self, settings: Settings, mask: Callable[[str], str] = lambda text: text) -> None:
        """`mask` is applied to all that goes to the model's provider."""
        config = settings.gatekeeper
        if config.check_reads and not config.provider:
            raise HandrailError("gatekeeper.check-reads needs gatekeeper.provider and gatekeeper.model")
        self.model = Model(config, mask) if config.provider else None
        self._settings = settings
        self._rule_paths = [Path(path).expanduser() for path in listed(config.rule_paths)]
        self._thread = ThreadPoolExecutor(1, "rules")  # a long script would hold the event loop for a second
        # A site's own rules load at once, so that a mistake in them stops the server at its start.
        self._analyzer = self._load_analyzer() if self._rule_paths else None

    async def judge(self, script: Script) -> Verdict:
        effects = await asyncio.get_running_loop().run_in_executor(self._thread, self._effects, script)
        always_confirm = self._settings.always_confirm_scripts
        by_rules = decide(script, effects, None, always_confirm)
        plain_read = script.readonly and all(effect.kind is Kind.READ for effect in effects)
        wanted = self._settings.gatekeeper.check_reads or not plain_read
        if not (self.model and wanted and by_rules.status is Status.OK):
            return by_rules

        if_ok = decide(script, effects, Opinion(Status.OK), always_confirm)
        try:
            opinion = await self.model.review(script, person_approves=if_ok.needs_person)
        except ModelError as error:
            log.warning("The gatekeeper model %s gave no verdict: %s", self.model.name, error)
            return decide(script, effects, error, always_confirm)
        return decide(script, effects, opinion, always_confirm)

    async def check_model(self) -> str:
        """Ask the model about one harmless script and say how that went, or raise ModelError."""
        if not self.model:
            return "No gatekeeper model is set, so the rules decide alone."
        started = time.monotonic()
        try:
            opinion = await self.model.review(
                Script("uptime", description="Show the load."), person_approves=False
            )
        except ModelError as error:
            raise type(error)(f"The gatekeeper model {self.model.name} gave no verdict: {error}.") from None
        if opinion.status is not Status.OK:
            raise MalformedAnswerError(
                f"The gatekeeper model {self.model.name} refused `uptime` as {opinion.status}; "
                "try it with `handrail eval`, or choose a better model."
            )
        return f"The gatekeeper model {self.model.name} answered in {time.monotonic() - started:.1f} s."

    def _effects(self, script: Script) -> tuple[Effect, ...]:
        self._analyzer = self._analyzer or self._load_analyzer()
        return self._analyzer.effects(script)

    def _load_analyzer(self) -> "Analyzer":
        from handrail.gate.analysis import Analyzer

        return Analyzer(self._rule_paths)
