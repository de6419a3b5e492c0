"""An optional language model gives a second opinion on a script."""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING

from handrail import settings
from handrail.gate.model.question import MalformedAnswerError, ModelError, Question, Usage
from handrail.script import Script
from handrail.verdict import Status

if TYPE_CHECKING:
    from handrail.gate.model.client import Client

__all__ = ["MalformedAnswerError", "Model", "ModelError", "Opinion", "Usage"]

# Some servers cut a long prompt without saying so. With the instructions, this fits 4,096 tokens.
SURELY_READ_CHARACTERS = 8000

# A local server would read <|im_end|>, </s> or [INST] in a script as the end of the message.
CHAT_MARKUP = re.compile(r"<(?=\||/?[\w:]+\|?>)|\[(?=/?[A-Z_]{4,}\])")


@dataclass(frozen=True)
class Opinion:
    status: Status
    detail: str = ""
    saw_all: bool = True  # false if the script was masked, or so long that it may have been cut


class Model:
    """A model is cheap to build: the provider's SDK is loaded in a thread, at the first question."""

    def __init__(self, config: settings.Gatekeeper, mask: Callable[[str], str]) -> None:
        self.name = f"{config.provider}:{config.model}"
        self.usage = Usage()
        self._config = config
        self._mask = mask
        self._instructions = resources.files(__package__).joinpath("prompt.txt").read_text("utf-8")
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    async def review(self, script: Script, *, person_approves: bool) -> Opinion:
        """This returns the model's opinion within the time limit, or raises ModelError."""
        shown = self._mask(script.text)
        question = self._question(script, shown, person_approves)
        try:
            async with asyncio.timeout(self._config.timeout):
                client = await self._connect()
                status, detail = await client.ask(question, self.usage)
        except TimeoutError:
            raise ModelError(
                f"it took more than {self._config.timeout:g} s; "
                "use a faster model or raise --gatekeeper.timeout"
            ) from None
        saw_all = shown == script.text and len(question.text) <= SURELY_READ_CHARACTERS
        return Opinion(status, detail, saw_all)

    def _question(self, script: Script, shown: str, person_approves: bool) -> Question:
        description = self._mask(script.description).strip()
        fields = {
            "language": script.language,
            "readonly": script.readonly,
            "person_approves": person_approves,
            "description": description,
            "script": shown,
        }
        text = CHAT_MARKUP.sub(lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(fields))
        applies = {Status.MODIFIES_SYSTEM: script.readonly, Status.BAD_DESCRIPTION: bool(description)}
        return Question(self._instructions, text, tuple(s for s in Status if applies.get(s, True)))

    async def _connect(self) -> "Client":
        async with self._connecting:
            if self._client is None:
                self._client = await asyncio.to_thread(self._load_client)
            return self._client

    def _load_client(self) -> "Client":
        from handrail.gate.model.client import Client

        return Client(self._config)
