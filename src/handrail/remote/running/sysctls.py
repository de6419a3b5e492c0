"""The kernel's tunables, named as sysctl names them."""

import os
import re
from typing import Dict, List

from handrail.remote.running.network import PASSING_LINKS
from handrail.remote.running.tools import Record, text_or_nothing

SYSCTL_ROOT = "/proc/sys"
SYSCTL_SEPARATORS = str.maketrans("./", "/.")
# These move by themselves, are secret, or act or complain when they are read.
UNSTEADY_SYSCTLS = re.compile(
    r"(fs\.binfmt_misc|kernel\.(ns_last_pid|tainted|\w+_next_id|hung_task_warnings|sched_domain"
    r"|perf_event_max_sample_rate)|vm\.(stat_refresh|drop_caches|compact_memory)|sunrpc\.transports"
    r"|net\..*\.(stable_secret|tcp_fastopen_key|base_reachable_time|retrans_time)"
    rf"|net\.\w+\.(conf|neigh)\.({PASSING_LINKS}))$"
)
# Writing one of these writes the setting of every interface too.
SPREADING_SYSCTLS = re.compile(r"net\.(\w+)\.(?:ip_(forward)|conf\.(?:all|default)\.(\w+))$")


def capture_sysctls(folder: str = "", prefix: str = "") -> Dict[str, str]:
    values = {}
    for entry in os.scandir(folder or SYSCTL_ROOT):
        name = prefix + entry.name.replace(".", "/")
        if UNSTEADY_SYSCTLS.match(name):
            continue
        try:
            if entry.is_dir():
                values.update(capture_sysctls(entry.path, name + "."))
            elif entry.stat().st_mode & 0o600 == 0o600:
                file = os.open(entry.path, os.O_RDONLY)
                try:
                    values[name] = os.fsdecode(os.read(file, 1 << 16)).strip()
                finally:
                    os.close(file)
        except OSError:  # it is left out, and so never compared
            continue
    return values


def sysctl_alterations(before: Dict[str, str], after: Dict[str, str]) -> List[Record]:
    """Under "spares" are the unchanged settings of interfaces that putting this one back would overwrite."""
    alterations = []
    for name in sorted(before):
        if after.get(name, before[name]) == before[name]:
            continue
        alteration: Record = {"kind": "sysctl", "subject": name, "before": before[name], "after": after[name]}
        alteration["access"] = name.startswith("net.")
        spreads = SPREADING_SYSCTLS.match(name)
        if spreads:
            reached = re.compile(rf"net\.{spreads[1]}\.conf\.[^.]+\.{spreads[3] or 'forwarding'}$")
            alteration["spares"] = {
                other: value
                for other, value in before.items()
                if reached.match(other) and after.get(other) == value
            }
        alterations.append(alteration)
    return alterations


def reinstate_sysctls(alterations: List[Record]) -> Dict[str, str]:
    wanted = {name: value for each in alterations for name, value in each.get("spares", {}).items()}
    wanted.update({each["subject"]: each["before"] for each in alterations})
    paths = {name: os.path.join(SYSCTL_ROOT, name.translate(SYSCTL_SEPARATORS)) for name in wanted}

    def differs(name: str) -> bool:
        return os.path.exists(paths[name]) and text_or_nothing(paths[name]).strip() != wanted[name]

    errors = {}
    for name in sorted(wanted, key=lambda name: not SPREADING_SYSCTLS.match(name)):
        try:
            if differs(name):
                with open(paths[name], "wb") as file:
                    file.write(os.fsencode(wanted[name] + "\n"))
        except OSError as error:
            errors[name] = str(error)
    # The outcome decides: vm.dirty_bytes refuses 0, and yet becomes 0 when vm.dirty_ratio is written.
    return {name: errors.get(name, "The kernel keeps another value.") for name in wanted if differs(name)}
