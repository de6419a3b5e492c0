"""This check finds users who are turned away because of how logins are set up."""

import re

from handrail.diagnosis import log_lines
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import warning
from handrail.diagnosis.reading import journal_entries
from handrail.diagnosis.registry import check
from handrail.facts import history

# Not wrong passwords or unknown names, which strangers cause on any host.
_REFUSED = re.compile(
    r"bad ownership or modes|account.* (has )?expired|expired password|temporarily locked|Too many logins"
    r"|not allowed because shell|Could not open .*authorized.keys.*denied|(parse|syntax) error"
    r"|sudoers\S* is (world writable|owned by)|unable to dlopen|adding faulty module|no matching .* sshd_config",
    re.IGNORECASE,
)


@check(host=220, service=260, units=("ssh.service", "sshd.service"))
async def refused_logins(ask: Collector) -> Findings:
    said = [
        f"{entry.identifier}: {entry.message}"
        for entry in await journal_entries(ask, history.LATEST)
        if entry.identifier in log_lines.LOGIN_PROGRAMS
        and _REFUSED.search(entry.message.partition("COMMAND=")[0])
    ]
    if said:
        title = "Logins or sudo are refused because of how they are set up"
        yield warning("logins-refused", "", title, log_lines.grouped(said)[:3])
