"""What a script printed is masked and cut to size before it is stored or shown."""

from handrail.masking import Mask
from handrail.sandbox import Run
from handrail.store.request import Result
from handrail.text import REPLY_BYTES, clip, inert

STDERR_BYTES = 2500


def result_of(run: Run, timeout: int, mask: Mask) -> Result:
    output = run.output
    errors, printed = inert(mask(output.error)), inert(mask(output.text))
    stderr = clip(errors, max(STDERR_BYTES, REPLY_BYTES - 1500 - len(printed)), output.stderr_left_out)
    stdout = clip(printed, REPLY_BYTES - 1000 - len(stderr.encode()), output.stdout_left_out)
    return Result(
        stdout,
        stderr,
        exit_code=None if run.timed_out else output.code,
        timed_out_after=timeout if run.timed_out else 0,
        clipped=(stdout, stderr) != (printed, errors),
        caveats=tuple(map(str, run.caveats)),
    )


def outcome_of(result: Result) -> str:
    """This is how the audit log says that a script ended."""
    return "timed out" if result.timed_out_after else f"exit code {result.exit_code}"
