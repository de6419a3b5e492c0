"""Previews, results and changes are typed data. This is where they are put into words, for people and models."""

from handrail.execution.wording.files import heading
from handrail.execution.wording.notes import paragraph, sentence, some
from handrail.execution.wording.previews import broken_by, broken_tests, remarks
from handrail.execution.wording.results import account, account_text, caveats, ending, purpose, trailer

__all__ = [
    "account",
    "account_text",
    "broken_by",
    "broken_tests",
    "caveats",
    "ending",
    "heading",
    "paragraph",
    "purpose",
    "remarks",
    "sentence",
    "some",
    "trailer",
]
