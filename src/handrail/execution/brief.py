"""A brief is what a person is shown before they decide: the same on every route, with nothing hidden or cut."""

import re
from dataclasses import dataclass
from typing import Self

from handrail.execution import wording
from handrail.script import Script
from handrail.store.preview import Preview
from handrail.store.request import Request, RunScript, Undo
from handrail.text import one_line, visible
from handrail.verdict import Kind

NEAR_THE_WAY_IN = re.compile(r"ssh|sudo|doas|pam|passwd|shadow|group|nologin|net|firewall|tables|hosts\.")


@dataclass(frozen=True)
class Finding:
    kind: str
    line: int
    summary: str


@dataclass(frozen=True)
class File:
    heading: str
    diff: tuple[str, ...]


@dataclass(frozen=True)
class Section:
    """Hosts whose previews read alike share one section."""

    hosts: list[str]
    files: tuple[File, ...]
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class Brief:
    action: str  # such as "this bash script" or "undoing c-3f9a1c2e"
    host: str
    caller: str
    alarms: list[str]  # config tests that it breaks
    description: str
    script_type: str
    script: str  # empty unless the action is a script
    verify: str
    changes_host: bool
    gist: str  # what happens if it fails, for a form that has room for no more
    may_waive_login: bool  # it may affect the way in, perhaps on purpose
    how: str
    findings: list[Finding]
    warnings: list[str]
    sections: list[Section]

    @classmethod
    def of(cls, request: Request) -> Self:
        action, previews = request.action, request.previews
        script, verify, findings = Script(""), "", []
        warnings = list(map(wording.sentence, request.warnings))
        if isinstance(action, RunScript):
            script, what = action.script, f"this {action.script.language} script"
            findings = [Finding(e.kind, e.line, one_line(e.summary)) for e in action.verdict.effects]
            warnings.append(action.verdict.warning)
            if action.verify:
                verify = action.verify.script.text
                warnings.append(action.verify.verdict.warning)
        else:
            what = f"{'undoing' if isinstance(action, Undo) else 'stopping'} {action.change}"
        if visible(script.text + verify) != script.text + verify:
            warnings.append("The script has control or invisible characters. Each is shown as its code.")
        return cls(
            action=what,
            host=request.hosts.replace(",", ", "),
            caller=one_line(request.caller),
            alarms=list(
                dict.fromkeys(line for each in previews.values() for line in wording.broken_tests(each))
            ),
            description=one_line(action.description),
            script_type=script.language,
            script=visible(script.text),
            verify=visible(verify),
            changes_host=not request.sandboxed,
            gist=_gist(request),
            may_waive_login=any(map(_may_affect_access, previews.values())),
            how=one_line(_how(request)),
            findings=[found for found in dict.fromkeys(findings) if found.kind != Kind.READ],
            warnings=[one_line(warning) for warning in warnings if warning],
            sections=_sections(request),
        )

    def as_text(self) -> str:
        """Lines from the model or the host are set behind a bar, so that none can pass for ours."""
        findings = [f"  line {found.line}: {found.summary} ({found.kind})" for found in self.findings]
        parts = [[f"Allow {self.action} on {self.host}?"], [f"Warning: {alarm}" for alarm in self.alarms]]
        if self.script:
            parts += [[f"The assistant says: {self.description}"], _numbered(self.script)]
            parts += [["The gatekeeper finds:", *(findings or ["  it only reads"])]]
        else:
            parts += [[self.description]]
        if self.verify:
            parts += [
                ["It counts as failed unless this read-only check then passes:", *_numbered(self.verify)]
            ]
        for section in self.sections:
            where = f" on {', '.join(section.hosts)}" if "," in self.host else ""
            files = [
                line
                for file in section.files
                for line in (f"  {file.heading}", *(f"  │ {d}" for d in file.diff))
            ]
            if files:
                parts += [[f"Its effect on files{where}:", *files]]
            elif where:  # the remarks say whether that is for want of a rehearsal
                parts += [[f"There is no diff to show{where}."]]
            parts += [list(section.remarks)]
        parts += [
            [f"Warning: {warning}" for warning in self.warnings],
            [f"{self.how} Asked for by {self.caller}."],
        ]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _numbered(text: str) -> list[str]:
    return [f"{number:>3} │ {line}" for number, line in enumerate(text.removesuffix("\n").split("\n"), 1)]


def _gist(request: Request) -> str:
    if request.sandboxed:
        return "It reads."
    whole = all(
        each.plan and each.plan.rolls_back and not each.has_exceptions for each in request.previews.values()
    )
    return "Undone if it fails." if whole else "Cannot all be undone."


def _how(request: Request) -> str:
    accounts = " or ".join(dict.fromkeys(preview.runs_as for preview in request.previews.values()))
    if not isinstance(request.action, RunScript):
        return f"Runs on the real host as {accounts}." if accounts else "The script gets TERM, and then KILL."
    where = "in a read-only sandbox" if request.sandboxed else f"on the real host as {accounts}"
    order = " The hosts go one at a time. The first failure ends it, and those before keep the change."
    order = order if len(request.targets) > 1 else ""
    return f"Runs once, {where}, for at most {request.action.timeout} seconds.{order}"


def _sections(request: Request) -> list[Section]:
    alike: dict[tuple[tuple[File, ...], tuple[str, ...]], list[str]] = {}
    for host, preview in request.previews.items():
        files = tuple(File(wording.heading(file), tuple(map(one_line, file.diff))) for file in preview.files)
        remarks = tuple(wording.remarks(preview, isinstance(request.action, Undo)))
        alike.setdefault((files, remarks), []).append(host)
    return [Section(hosts, *shown) for shown, hosts in alike.items()]


def _may_affect_access(preview: Preview) -> bool:
    """This only decides whether a form offers the waiver. The check itself is made after every change."""
    if not (preview.plan and preview.plan.store):
        return False
    footprint = preview.plan.footprint
    names = [*footprint.units, *footprint.kinds, *(file.path for file in preview.files)]
    return bool(footprint.unknown) or any(map(NEAR_THE_WAY_IN.search, names))
