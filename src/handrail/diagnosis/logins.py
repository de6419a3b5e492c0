"""Packages that were left half installed, and users who are turned away."""

import re

from handrail.diagnosis import log_lines
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import warning
from handrail.diagnosis.reading import journal_entries
from handrail.facts import history
from handrail.facts.packages import UNFINISHED

# Not wrong passwords or unknown names, which strangers cause on any host.
_REFUSED = re.compile(
    r"bad ownership or modes|account.* (has )?expired|expired password|temporarily locked|Too many logins"
    r"|not allowed because shell|Could not open .*authorized.keys.*denied|(parse|syntax) error"
    r"|sudoers\S* is (world writable|owned by)|unable to dlopen|adding faulty module|no matching .* sshd_config",
    re.IGNORECASE,
)


async def unfinished_packages(ask: Collector) -> Findings:
    if found := await ask.one(UNFINISHED):
        step = "/var/log/apt/term.log says why. Then: dpkg --configure -a"
        yield warning("An installation was left unfinished, so apt cannot work", found[:4], step)


async def refused_logins(ask: Collector) -> Findings:
    said = [
        f"{entry.identifier}: {entry.message}"
        for entry in await journal_entries(ask, history.LATEST)
        if entry.identifier in log_lines.LOGIN_PROGRAMS
        and _REFUSED.search(entry.message.partition("COMMAND=")[0])
    ]
    if said:
        yield warning(
            "Logins or sudo are refused because of how they are set up", log_lines.grouped(said)[:3]
        )
