"""What a person is shown before they decide: the same on every route, with nothing hidden or cut."""

from dataclasses import dataclass
from typing import Self

from handrail.execution import wording
from handrail.script import Script
from handrail.store.preview import Preview
from handrail.store.request import Request, RunScript, Undo
from handrail.text import one_line, visible
from handrail.verdict import Kind


@dataclass(frozen=True)
class Finding:
    kind: str
    line: int
    summary: str


@dataclass(frozen=True)
class File:
    heading: str
    diff: list[str]


@dataclass(frozen=True)
class Brief:
    host: str
    caller: str
    description: str
    script_type: str
    script: str
    changes_host: bool
    how: str
    findings: list[Finding]
    warnings: list[str]
    undoes: str
    files: list[File]
    remarks: list[str]

    @classmethod
    def of(cls, request: Request) -> Self:
        action, preview = request.action, next(iter(request.previews.values()), Preview(""))
        script = action.script if isinstance(action, RunScript) else Script("")
        effects = action.verdict.effects if isinstance(action, RunScript) else ()
        findings = (Finding(e.kind, e.line, one_line(e.summary)) for e in effects if e.kind is not Kind.READ)
        warnings = list(map(wording.sentence, request.warnings))
        if isinstance(action, RunScript) and action.verdict.warning:
            warnings.append(one_line(action.verdict.warning))
        if visible(script.text) != script.text:
            warnings.append("The script has control or invisible characters. Each is shown as its code.")
        where = "in a read-only sandbox" if request.sandboxed else f"on the real host as {preview.runs_as}"
        return cls(
            host=request.hosts,
            caller=one_line(request.caller),
            description=one_line(action.description),
            script_type=script.language,
            script=visible(script.text),
            changes_host=not request.sandboxed,
            how=one_line(f"Runs once, {where}, for at most {action.timeout} seconds."),
            findings=list(dict.fromkeys(findings)),
            warnings=warnings,
            undoes=action.change if isinstance(action, Undo) else "",
            files=[File(wording.heading(file), list(map(one_line, file.diff))) for file in preview.files],
            remarks=wording.remarks(preview),
        )

    def as_text(self) -> str:
        """Lines from the model or the host are set behind a bar, so that none can pass for ours."""
        files = [
            line for file in self.files for line in (f"  {file.heading}", *(f"  │ {d}" for d in file.diff))
        ]
        parts = [
            *(
                [[f"Allow undoing {self.undoes} on {self.host}?"], [self.description]]
                if self.undoes
                else self._script()
            ),
            ["Its effect on files:", *files] if files else [],
            self.remarks,
            [f"Warning: {warning}" for warning in self.warnings],
            [f"{self.how} Asked for by {self.caller}."],
        ]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _script(self) -> list[list[str]]:
        findings = [f"  line {found.line}: {found.summary} ({found.kind})" for found in self.findings]
        return [
            [f"Allow this {self.script_type} script on {self.host}?"],
            [f"The assistant says: {self.description}"],
            [f"{n:>3} │ {line}" for n, line in enumerate(self.script.removesuffix("\n").split("\n"), 1)],
            ["The gatekeeper finds:", *(findings or ["  it only reads"])],
        ]
