"""This module takes secrets out of a playbook, and puts variables in their place."""

import re
from collections.abc import Iterator
from contextlib import suppress

from handrail import masking
from handrail.export.playbook.commands import NoModuleError, as_write, pipelines
from handrail.export.playbook.writer import Jinja, Task
from handrail.gate.credentials import is_credential
from handrail.masking import Mask
from handrail.masking.values import password_like
from handrail.text import one_line

PLACEHOLDER = re.compile(r"%\{(hidden_[0-9a-f]+_\d+)\}")  # a form that masking knows to be no secret
SYNTAX = r"[\s\x22\x27\x5c\x60$;&|<>()]"  # what could end a word or a string in a script
_PART = r"(?:(?!(?P=by))[^\\\n]|\\.){1,1000}+"
_SUBSTITUTION = re.compile(rf"""(?<=["' ;])s(?P<by>[/|#])(?P<old>{_PART})(?P=by)(?P<new>{_PART})(?P=by)""")
_MASKS = re.compile(rf"{re.escape(masking.MASK)}(?:\n{re.escape(masking.MASK)}$)*", re.MULTILINE)


class Secrets:
    """These are the secrets of one change. Their names hold its id, which no script could know beforehand."""

    def __init__(self, change: str, mask: Mask) -> None:
        self._prefix = f"hidden_{change.removeprefix('c-')}_"
        self._mask = mask
        self._names: dict[str, str] = {}
        self._used: dict[str, None] = {}

    def placeholder(self, secret: str) -> str:
        return "%{" + self._names.setdefault(secret, f"{self._prefix}{len(self._names) + 1}") + "}"

    def hide(self, text: str) -> str:
        """Each secret becomes a placeholder, also where one stands again with nothing to mark it."""
        aside: list[str] = []

        def set_aside(found: re.Match[str]) -> str:
            """Masking would take sed's delimiters, and all between two settings, for part of a secret."""
            if not PLACEHOLDER.search(new := self._replaced(found["new"])):
                return found[0]
            aside.append(found["by"].join(["s", self._replaced(found["old"]), new, ""]))
            return f"%{{{self._prefix}sed{len(aside)}}}"

        text = self._replaced(_SUBSTITUTION.sub(set_aside, text))
        text = re.sub(rf"%\{{{self._prefix}sed(\d+)\}}", lambda found: aside[int(found[1]) - 1], text)
        for secret in [secret for secret in self._names if password_like(secret)]:
            text = text.replace(secret, self.placeholder(secret))
        return text

    def hide_in_script(self, script: str) -> str:
        """What a script writes may be a secret that its quotes disguise, and is one in a credential file."""
        text = script
        with suppress(NoModuleError):
            for write in filter(None, map(as_write, pipelines(script))):
                if is_credential(write.path) and (secret := write.text.strip()):
                    text = text.replace(secret, self.placeholder(secret))
                else:
                    self.hide(write.text)
        text = self.hide(text)
        return text if all(name in text for name in self._names.values()) else self.placeholder(script)

    def title(self, text: str) -> str:
        text = one_line(" ".join(PLACEHOLDER.sub("<hidden>", self.hide(text)).split()))
        return (text if len(text) <= 90 else f"{text[:86].rstrip()} ...").replace("{", "(").replace("}", ")")

    def fill(self, task: Task) -> Task:
        """Ansible will put the values into the task's script, which still is no template."""
        task["name"] = self.title(task["name"])
        for inner in task.get("block", ()):
            self.fill(inner)
        text = task.get("ansible.builtin.command", {}).get("stdin", "")
        if names := [name for name in dict.fromkeys(PLACEHOLDER.findall(text)) if self._prefix in name]:
            self._used |= dict.fromkeys(names)
            filters = "".join(f" | replace('%{{{name}}}', {name})" for name in names)
            task["ansible.builtin.command"]["stdin"] = Jinja(f"{{{{ handrail_script{filters} }}}}")
            task |= {"vars": {"handrail_script": text}, "no_log": True}
        return task

    def checks(self) -> list[Task]:
        """The play stops before anything is changed if a value is missing, or would be read as code."""
        if not self._used:
            return []
        plain = {name for secret, name in self._names.items() if not re.search(SYNTAX, secret)}
        that = [f"{name} is defined" for name in self._used]
        that += [f"{name} | string is not search(code_characters)" for name in self._used if name in plain]
        said = "Give each hidden_ variable a value, as with -e @vault.yml: no blank, quote or shell operator."
        check = {"that": that, "fail_msg": said, "quiet": True}
        variables = {"code_characters": SYNTAX}
        return [{"name": "Check the hidden values", "ansible.builtin.assert": check, "vars": variables}]

    def _replaced(self, text: str) -> str:
        return "".join(self._pieces(text, masking.mask(self._mask(text))))

    def _pieces(self, text: str, masked: str) -> Iterator[str]:
        """Masking keeps lines, so each secret ends on the line on which its mask does."""
        at = shown = 0
        masks = list(_MASKS.finditer(masked))
        for found, following in zip(masks, [*masks[1:], None], strict=False):
            yield masked[shown : found.start()]
            start = last_line = at + found.start() - shown
            for _ in range(found[0].count("\n")):
                last_line = text.index("\n", last_line) + 1
            shown = found.end()
            after, newline, _rest = masked[shown : following.start() if following else None].partition("\n")
            line_end = len(text) if (end := text.find("\n", last_line)) < 0 else end
            at = text.find(after, last_line + 1) if following and not newline else line_end - len(after)
            yield self.placeholder(text[start:at])
        yield masked[shown:]
