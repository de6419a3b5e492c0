"""This fact is the answer of an application to a probe from its file."""

import shlex

from handrail.facts.fact import ANY_CODE, NOT_FOUND, Fact
from handrail.hosts import Output

LIMIT = 1 << 20


def answer_of(subject: str, script: str) -> Fact[tuple[str, bool]]:
    """The gatekeeper judged it as bash, so bash runs it. The value is what it prints, and whether it failed."""

    def parse(output: Output) -> tuple[str, bool]:
        errors = [line for line in output.error.splitlines() if "warning" not in line.lower()]
        failed = bool(output.code or (errors and not output.text))  # a pipeline hides its first exit code
        return "\n".join([*errors, output.text]), failed

    codes = (*ANY_CODE, NOT_FOUND, 255)
    return Fact(
        subject, f"bash -c {shlex.quote(script)}", parse, ("bash",), codes, LIMIT, True, reveals=("files",)
    )
