"""These facts cover what SELinux and AppArmor refused lately."""

import re
from dataclasses import dataclass

from handrail.facts.fact import Fact
from handrail.hosts import Output

# auditd takes these for its own log; where it does not run, they reach the journal.
_SCRIPT = r"""
[ -e /sys/fs/selinux/enforce ] || [ -d /sys/kernel/security/apparmor ] || [ -d /var/log/audit ] || exit 0
if [ -d /var/log/audit ] && [ ! -x /var/log/audit ]; then echo "/var/log/audit: Permission denied" >&2; exit 1; fi
{
    tail -c 8000000 /var/log/audit/audit.log
    journalctl -q --no-pager -o short-unix -n 2000 --since=-24h _TRANSPORT=audit _TRANSPORT=kernel
} 2>/dev/null | grep -aE 'avc: +denied|apparmor="DENIED"' | tail -n 1000
"""
_FIELD = re.compile(r'(\w+)=(?:"([^"]*)"|(\S+))')


@dataclass(frozen=True)
class Denial:
    time: float
    module: str  # SELinux or AppArmor
    program: str
    action: str
    target: str
    contexts: str
    enforced: bool


def _parse(output: Output) -> list[Denial]:
    denials = []
    for line in output.text.splitlines():
        if not (when := re.search(r"audit\((\d+)", line) or re.match(r"(\d+)", line)):
            continue
        said = {key: quoted or bare for key, quoted, bare in _FIELD.findall(line)}
        port = said.get("src") or said.get("dest")
        target = said.get("path") or said.get("name") or (f"port {port}" if port else "")
        if action := re.search(r"denied\s+\{ (.*?) \}", line):
            contexts = " ".join(f"{key}={said.get(key)}" for key in ("scontext", "tcontext", "tclass"))
            module, verb = "SELinux", action[1]
        else:
            module, verb, contexts = "AppArmor", said.get("operation", ""), f"profile={said.get('profile')}"
        program, enforced = said.get("comm", "?"), said.get("permissive") != "1"
        denials.append(Denial(int(when[1]), module, program, verb, target, contexts, enforced))
    return denials


DENIALS = Fact("SELinux and AppArmor denials", _SCRIPT, _parse, reveals=())
