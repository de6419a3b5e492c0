"""The gatekeeper reviews a script: by its rules, and by a model if one is configured."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from handrail.errors import HandrailError
from handrail.gate.decision import Circumstances, Review, decide
from handrail.gate.feedback import verdict_on
from handrail.gate.model import MalformedAnswerError, Model, ModelError, Opinion
from handrail.script import Script
from handrail.settings import Settings, listed
from handrail.verdict import Effect, Kind, Status, Verdict

if TYPE_CHECKING:
    from handrail.gate.analysis import Analyzer

log = logging.getLogger(__name__)


class Gatekeeper:
    """It is cheap to build: the parsers, the rules and the model's SDK load at first use."""

    def __init__(self, settings: Settings, mask: Callable[[str], str] = lambda text: text) -> None:
        """`mask` is applied to all that goes to the model's provider."""
        config = settings.gatekeeper
        if config.check_reads and not config.provider:
            raise HandrailError("gatekeeper.check-reads needs gatekeeper.provider and gatekeeper.model")
        self.model = Model(config, mask) if config.provider else None
        self._settings = settings
        self._usual = Circumstances(settings.always_confirm_scripts)
        self._rule_paths = [Path(path).expanduser() for path in listed(config.rule_paths)]
        self._thread = ThreadPoolExecutor(1, "rules")  # a long script would hold the event loop for a second
        # A site's own rules load at once, so that a mistake in them stops the server at its start.
        self._analyzer = self._load_analyzer() if self._rule_paths else None

    async def review(self, script: Script) -> Review:
        """The model is asked only about what the rules neither refuse nor, unless so configured, prove."""
        effects = await asyncio.get_running_loop().run_in_executor(self._thread, self._effects, script)
        by_rules = Review(script, effects, policy_asks=self._settings.gatekeeper.policy == "ask")
        plain_read = script.readonly and all(effect.kind is Kind.READ for effect in effects)
        wanted = self._settings.gatekeeper.check_reads or not plain_read
        if not (self.model and wanted) or decide(by_rules, self._usual).refuses:
            return by_rules
        if_ok = decide(replace(by_rules, opinion=Opinion(Status.OK)), self._usual)
        try:
            return replace(by_rules, opinion=await self.model.review(script, person_approves=if_ok.asks))
        except ModelError as error:
            log.warning("The gatekeeper model %s gave no verdict: %s", self.model.name, error)
            return replace(by_rules, opinion=error)

    async def judge(self, script: Script) -> Verdict:
        """This gives the verdict for an ordinary host."""
        return verdict_on(await self.review(script), self._usual)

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
