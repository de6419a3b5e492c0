"""One script, judged, for one caller and one host."""

import secrets
import time
from dataclasses import dataclass, field
from enum import StrEnum

from handrail.script import Script
from handrail.store.preview import Preview
from handrail.verdict import Verdict

UNREPORTED_AFTER = 60  # seconds past its timeout at which a run that has not reported never will


class State(StrEnum):
    READY = "ready"  # needs no person
    WAITING = "waiting-approval"
    APPROVED = "approved"
    EXECUTING = "executing"
    SUCCESS = "success"
    FAILURE = "failure"
    UNKNOWN = "unknown"  # it started, and its end was never seen
    DENIED = "rejected-user"
    EXPIRED = "expired"


@dataclass
class Request:
    caller: str
    host: str
    login: str  # see Host.login
    script: Script
    timeout: int
    verdict: Verdict
    sandboxed: bool
    state: State
    expires: float
    token: str = field(default_factory=lambda: secrets.token_hex(12))
    runs_as: str = ""
    route: str = ""  # how a person was asked, and then how they answered
    nonce: str = ""  # must come back with the answer
    warnings: tuple[str, ...] = ()
    preview: Preview | None = None
    undoes: str = ""  # the id of a change; then the script is only a label, and the preview is what runs
    result: str = ""

    def age(self) -> None:
        """Applies what the passing of time has done to the state."""
        if self.state in (State.READY, State.WAITING, State.APPROVED) and time.time() > self.expires:
            self.state = State.EXPIRED
        elif self.state is State.EXECUTING and time.time() > self.expires + UNREPORTED_AFTER:
            self.state = State.UNKNOWN

    def facts(self) -> dict[str, object]:
        """For the audit log."""
        return {
            "request": self.token[:8],
            "caller": self.caller,
            "host": self.host,
            "route": self.route,
            **script_facts(self.script),
        }


def script_facts(script: Script) -> dict[str, object]:
    return {
        "description": script.description,
        "script_type": script.language,
        "readonly": script.readonly,
        "script": script.text,
    }
