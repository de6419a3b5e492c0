"""Some clients cut a form's text. A person is never asked there about a script that they cannot see whole."""

import math
from textwrap import shorten

from handrail.execution.brief import Brief

# Measured in a terminal of 80 by 24. Claude Code cuts long lines too; Codex cuts without saying so.
LINES = {"claude-code": 4, "codex-mcp-client": 15}
COLUMNS = 72


def message(client: str, brief: Brief, request_id: str) -> str | None:
    """The fullest text that the client shows uncut, if there is one."""
    whole = brief.as_text()
    if client not in LINES:
        return whole
    full = [line for line in whole.split("\n") if line]
    effects = [file.heading for section in brief.sections for file in section.files] or [
        found.summary for found in brief.findings
    ]
    short = [
        f"{full[0]} " + (brief.gist),
        *(f"│ {line}" for line in brief.script.removesuffix("\n").split("\n")),
        *(f"Check: │ {line}" for line in brief.verify.splitlines()),
        *(f"Warning: {warning}" for warning in (*brief.alarms, *brief.warnings)),
        shorten(f"More: `handrail approve {request_id}`. {'; '.join(effects)}", COLUMNS, placeholder="..."),
    ]
    for lines in [full, short] if brief.script else [full]:
        rows = [math.ceil(len(line.expandtabs().replace("│", "|").encode()) / COLUMNS) for line in lines]
        if sum(rows) <= LINES[client] and (client != "claude-code" or max(rows) == 1):
            return "\n".join(lines)
    return None
