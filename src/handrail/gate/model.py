"""The optional gatekeeper model: what it is asked, and what counts as an answer."""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING, Any

from handrail import settings
from handrail.errors import HandrailError
from handrail.script import Script
from handrail.verdict import Status

if TYPE_CHECKING:
    from handrail.gate.model_client import Client

# Some servers cut a long prompt without saying so. With the instructions, this fits 4,096 tokens.
SURELY_READ_CHARACTERS = 8000

# A local server would read <|im_end|>, </s> or [INST] in a script as the end of the message.
CHAT_MARKUP = re.compile(r"<(?=\||/?[\w:]+\|?>)|\[(?=/?[A-Z_]{4,}\])")
FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class ModelError(HandrailError):
    """The model gave no usable answer. The message never holds a key."""


class MalformedAnswerError(ModelError):
    """The model was reached, but what it said makes no sense."""


@dataclass(frozen=True)
class Opinion:
    status: Status
    detail: str = ""
    saw_all: bool = True  # false if the script was masked, or so long that it may have been cut


@dataclass
class Usage:
    """Running totals over every reply, malformed ones included."""

    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = 0.0  # None once a reply had no known price


@dataclass(frozen=True)
class Question:
    instructions: str
    text: str
    statuses: tuple[Status, ...]  # those that make sense for this script

    @property
    def schema(self) -> dict[str, Any]:
        status = {"type": "string", "enum": [status.value for status in self.statuses]}
        return {
            "type": "object",
            "properties": {"detail": {"type": "string"}, "status": status},
            "required": ["detail", "status"],
            "additionalProperties": False,
        }

    def read(self, answer: str) -> tuple[Status, str]:
        """The status and detail of an answer that is exactly one JSON object.

        JSON amid prose does not count: it may be quoted from the script.
        """
        fenced = FENCED.fullmatch(answer.strip())
        try:
            fields = json.loads(fenced[1] if fenced else answer, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise MalformedAnswerError("its answer was not one JSON object")
        status, detail = fields.get("status"), fields.get("detail") or ""
        if status not in self.statuses or not isinstance(detail, str):
            raise MalformedAnswerError("its answer had no status that fits the script")
        return Status(status), detail


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any] | None:
    fields = dict(pairs)
    return fields if len(fields) == len(pairs) else None


class Model:
    """Cheap to build: the provider's SDK is loaded in a thread, at the first question."""

    def __init__(self, config: settings.Gatekeeper, mask: Callable[[str], str]) -> None:
        self.name = f"{config.provider}:{config.model}"
        self.usage = Usage()
        self._config = config
        self._mask = mask
        self._instructions = resources.files(__package__).joinpath("model_prompt.txt").read_text("utf-8")
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    async def review(self, script: Script, *, person_approves: bool) -> Opinion:
        """The model's opinion, within the time limit; else ModelError, with cause and remedy."""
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
        from handrail.gate.model_client import Client

        return Client(self._config)
