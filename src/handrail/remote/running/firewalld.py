"""firewalld's runtime settings. They are read with busctl, since firewall-cmd is slow to start."""

import contextlib
import os
import re
import shlex
from typing import Dict, List

from handrail.remote.running.tools import Record, tool_output

FIREWALLD = "org.fedoraproject.FirewallD1"
FIREWALLD_SECONDS = 30
DEFAULT_ZONE, PANIC_MODE = "", "panic mode"  # no zone has either name


def ask_firewalld(method: str, *arguments: str) -> str:
    interface, _, name = f"{FIREWALLD}.{method}".rpartition(".")
    call = ("call", FIREWALLD, "/org/fedoraproject/FirewallD1", interface, name, *arguments)
    return tool_output("busctl", "--auto-start=no", "--", *call, seconds=FIREWALLD_SECONDS)


def capture_firewalld() -> Dict[str, str]:
    """This returns the settings of each zone that is in use, and the panic mode, as busctl prints them."""
    if not os.path.exists("/run/firewalld"):
        raise OSError("firewalld is not running")
    active = re.findall(r'"([^"]+)" \d+ "(?:interfaces|sources)"', ask_firewalld("zone.getActiveZones"))
    zones = {zone: ask_firewalld("zone.getZoneSettings2", "s", zone) for zone in (DEFAULT_ZONE, *active)}
    return {**zones, PANIC_MODE: ask_firewalld("queryPanicMode")}


def zone_settings(printed: str) -> Dict[str, List[str]]:
    """This maps each list and switch of a zone to its type and value, as busctl takes them."""
    words, settings = shlex.split(printed)[2:], {}
    while words:
        key, kind, first = words[:3]
        end = 3 + int(first) * kind.count("s") if kind.startswith("a") else 3
        if kind == "b" or kind.startswith("a"):  # the others cannot be set at runtime
            settings[key] = words[1:end]
        words = words[end:]
    return settings


def reset_firewalld() -> None:
    """This drops the runtime settings, but for the zones of interfaces."""
    try:
        if "true" in ask_firewalld("queryPanicMode"):
            ask_firewalld("disablePanicMode")
        ask_firewalld("reload")
    except OSError:
        # Both fail once something else has removed its rules, and then all traffic stays dropped.
        with contextlib.suppress(OSError):
            tool_output("nft", "delete", "table", "inet", "firewalld_policy_drop")
        tool_output("systemctl", "try-restart", "firewalld", seconds=FIREWALLD_SECONDS)


def reinstate_firewalld(wanted: Record) -> None:
    reset_firewalld()
    zones = {zone: zone_settings(text or "") for zone, text in wanted.items() if zone != PANIC_MODE}
    for zone, settings in zones.items():
        now = zone_settings(ask_firewalld("zone.getZoneSettings2", "s", zone))
        for key, method in (("interfaces", "changeZoneOfInterface"), ("sources", "changeZoneOfSource")):
            for member in set(settings.get(key, [])[2:]) - set(now.get(key, [])[2:]):
                ask_firewalld("zone." + method, "ss", zone, member)  # only this brings a zone into use
    for zone, settings in zones.items():
        now = zone_settings(ask_firewalld("zone.getZoneSettings2", "s", zone))
        # A list that is not named stays as it is. A zone that was not in use need only be so again.
        emptied = [
            key for key in now if now[key][0] != "b" and (settings or key in ("interfaces", "sources"))
        ]
        settings = {**{key: [now[key][0], "0"] for key in emptied}, **settings}
        changed = [[key, *value] for key, value in settings.items() if value != now.get(key)]
        if changed:
            words = [word for setting in changed for word in setting]
            ask_firewalld("zone.setZoneSettings2", "sa{sv}", zone, str(len(changed)), *words)
    if "true" in wanted[PANIC_MODE]:
        ask_firewalld("enablePanicMode")
