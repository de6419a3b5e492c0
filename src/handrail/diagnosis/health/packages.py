"""This check finds packages that were left half installed."""

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import warning
from handrail.diagnosis.registry import check
from handrail.facts.packages import UNFINISHED


@check(host=210)
async def unfinished_packages(ask: Collector) -> Findings:
    if found := await ask.one(UNFINISHED):
        step = "/var/log/apt/term.log says why. Then: dpkg --configure -a"
        title = "An installation was left unfinished, so apt cannot work"
        yield warning("packages-unfinished", "", title, found[:4], step)
