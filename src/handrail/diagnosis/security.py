"""These checks find what SELinux and AppArmor refused."""

from collections import defaultdict
from collections.abc import Callable

from handrail.diagnosis.collector import Collector, Findings
from handrail.diagnosis.findings import Finding, warning_if
from handrail.diagnosis.registry import check
from handrail.diagnosis.wording import span
from handrail.facts.clock import CLOCK
from handrail.facts.denials import DENIALS, Denial

FRESH, STALE = 3600, 86400  # seconds
STEPS = {
    "SELinux": "ausearch -m avc -ts recent | audit2why says which label (restorecon), port or boolean is wrong.",
    "AppArmor": "If the access is right, add it to the profile under /etc/apparmor.d/local.",
}


@check(host=160, service=110, path=20)
async def denials(ask: Collector, owns_denial: Callable[[Denial], bool] = bool) -> Findings:
    seen = await ask.gather(CLOCK, DENIALS)
    now, kinds = seen[CLOCK].now, defaultdict(list)
    for denial in reversed(seen[DENIALS]):
        if now - denial.time < STALE and owns_denial(denial):
            kinds[denial.program, denial.contexts].append(denial)
    for last, *earlier in list(kinds.values())[:3]:
        code, subject = f"{last.module.lower()}-denial", f"{last.program} {last.contexts}"
        verb = "denied" if last.enforced else "would deny (it is permissive)"
        severity = warning_if(last.enforced and now - last.time < FRESH)
        title = f"{last.module} {verb} {last.program}: {last.action} {last.target}".strip()
        evidence = [f"{last.contexts}; x{len(earlier) + 1}, last {span(now - last.time)} ago"]
        yield Finding(severity, code, subject, title, evidence, STEPS[last.module])
