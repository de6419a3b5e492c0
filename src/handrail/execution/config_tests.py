"""The config tests that a rehearsal can run are data, in config_tests.toml. Their output may quote secrets."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from posixpath import dirname, join, normpath
from typing import Any

from handrail.gate.credentials import is_credential
from handrail.masking import Mask
from handrail.remote.changes.files import Entry, same_content
from handrail.script import Script
from handrail.store.preview import ConfigTest, TestOutcome

WORD, PATH = re.compile(r"\w+"), re.compile(r"/[\w./+@-]+")


@cache
def known_tests() -> list[dict[str, Any]]:
    """A rehearsal takes these as its option `tests`."""
    return list(tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["test"])


def result_of_test(
    reported: dict[str, str], script: Script, entries: Sequence[Entry], mask: Mask
) -> ConfigTest:
    outcome, output = TestOutcome(reported["outcome"]), mask(reported["output"])
    quotable = _quotable(output, script, entries, mask) if outcome is TestOutcome.BROKEN else ""
    return ConfigTest(reported["command"], outcome, output, quotable)


def _quotable(output: str, script: Script, entries: Sequence[Entry], mask: Mask) -> str:
    """The mask does not know a secret that is out of its place, so words that the script fetched are left out.

    Nothing is quotable if the test read a credential store, or a new program or other file that we cannot vouch for.
    """
    paths, written, known = PATH.findall(output), set[str](), set(WORD.findall(script.text))
    for entry in entries:
        before, after = entry["before"], entry["after"]
        if not after or (before and same_content(before, after)):
            continue
        if after["kind"] == "link":
            paths.append(normpath(join(dirname(entry["path"]), after["link"])))
        elif after["kind"] == "file":
            if after.get("text") is None or after["mode"] & 0o111:
                return ""
            written.update(WORD.findall(after["text"]))
            if before and not is_credential(entry["path"]):
                known.update(WORD.findall(mask(before.get("text") or "")))
    if any(map(is_credential, paths)):
        return ""
    fetched = written - known
    return WORD.sub(lambda word: "…" if word[0] in fetched else word[0], output)
