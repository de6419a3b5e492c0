"""These checks find users who are turned away because of how logins are set up."""

import re

from handrail.diagnosis import log_lines
from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import critical, warning
from handrail.diagnosis.reading import journal_entries
from handrail.diagnosis.registry import check
from handrail.facts import history
from handrail.facts.permissions import NO_LOGIN

SSHD = ("ssh.service", "sshd.service")
# Not wrong passwords or unknown names, which strangers cause on any host.
_REFUSED = re.compile(
    r"bad ownership or modes|account.* (has )?expired|expired password|temporarily locked|Too many logins"
    r"|not allowed because shell|Could not open .*authorized.keys.*denied|(parse|syntax) error"
    r"|sudoers\S* is (world writable|owned by)|unable to dlopen|adding faulty module|no matching .* sshd_config",
    re.IGNORECASE,
)


@check(host=50, service=255, units=SSHD)
async def barred_logins(ask: Collector) -> Findings:
    for path in await ask.one(NO_LOGIN):
        step = f"Unless a shutdown or maintenance is under way: rm {path}"
        yield critical("logins-barred", path, f"{path} exists, so only root can log in", [], step)


@check(host=220, service=260, units=SSHD)
async def refused_logins(ask: Collector) -> Findings:
    said = [
        f"{entry.identifier}: {entry.message}"
        for entry in await journal_entries(ask, history.LOGIN_TROUBLE)
        if _REFUSED.search(entry.message)
    ]
    if said:
        title = "Logins or sudo are refused because of how they are set up"
        yield warning("logins-refused", "", title, log_lines.grouped(said)[:3])
