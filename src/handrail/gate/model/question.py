"""This module defines what the model is asked, and what counts as an answer."""

import json
import re
from dataclasses import dataclass
from typing import Any

from handrail.errors import HandrailError
from handrail.verdict import Status

FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class ModelError(HandrailError):
    """The model gave no usable answer. The message never holds a key."""


class MalformedAnswerError(ModelError):
    """The model was reached, but what it said makes no sense."""


@dataclass
class Usage:
    """These totals cover every reply, malformed ones included."""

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
        """This returns the status and detail of an answer, which must be exactly one JSON object.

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
