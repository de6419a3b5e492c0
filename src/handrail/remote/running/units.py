"""systemd's units: what a change did to them, whether they survived it, and putting them back."""

import contextlib
import os
import re
import time
from fnmatch import fnmatchcase
from functools import partial
from typing import Dict, Iterable, List, Set

from handrail.remote.running.tools import Record, side_by_side, tool_output

FIREWALL_UNITS = ("nftables", "iptables", "ip6tables", "netfilter-persistent", "firewalld", "ufw", "ferm")
ACCESS_UNITS = (
    *FIREWALL_UNITS,
    *("ssh", "sshd", "sshd@*", "ssh@*", "systemd-logind", "systemd-user-sessions", "dbus", "dbus-broker"),
    *(
        "sssd*",
        "nscd",
        "nslcd",
        "winbind",
        "oddjobd",
        "autofs",
        "home",
        "fapolicyd",
        "fail2ban",
        "shorewall*",
    ),
    *(
        "NetworkManager*",
        "network",
        "networking",
        "ifup@*",
        "systemd-networkd",
        "systemd-resolved",
        "dhcpcd*",
    ),
    *(
        "systemd-sysctl",
        "wg-quick@*",
        "openvpn*",
        "ipsec",
        "strongswan*",
        "tailscaled",
        "rescue",
        "emergency",
    ),
)
# Logins, terminals and handrail itself come and go all the time.
PASSING_UNITS = re.compile(
    r"(user|user-runtime-dir|(serial-|container-)?getty|autovt)@|handrail-[0-9a-f]{10}\b|run-user-"
    r"|.*\.(scope|slice|device)$"
)
UNIT_FOLDERS = re.compile(r"/systemd/system(\.control|\.attached)?(/|$)|^/etc/(init\.d/|fstab$|crypttab$)")
UNIT_FACTS = (
    "Id,Names,ActiveState,SubState,Type,RemainAfterExit,Transient,FragmentPath,SourcePath,DropInPaths,BusName,"
    "TriggeredBy,WantedBy,Requires,Requisite,BindsTo,PartOf,Conflicts,ConflictedBy,Result,NRestarts,InvocationID,"
    "ActiveEnterTimestampMonotonic,StateChangeTimestampMonotonic"
)
INVOCATION_LINKS = "/run/systemd/units/invocation:"
RUNNING_STATES, DOWN_STATES = ("active", "reloading", "refreshing"), ("inactive", "failed")
UNLOADED_UNIT = {"state": "inactive", "invocation": "", "reload": "", "looping": False}
JOB_SECONDS = 60
# How long a unit must last after a start and after a reload, and the most that is waited for both.
START_WATCH, RELOAD_WATCH, LONGEST_WATCH = 1.0, 0.2, 5.0


def show_units(names: Iterable[str], facts: str = UNIT_FACTS, *options: str) -> Dict[str, Dict[str, str]]:
    """This asks systemd about units, which may be given by aliases and globs."""
    names = sorted(names)
    text = tool_output("systemctl", "show", "-p", facts, *options, "--", *names) if names else ""
    blocks = [dict(re.findall(r"^(\w+)=(.*)$", block, re.M)) for block in text.split("\n\n")]
    return {
        block["Id"]: {**dict.fromkeys(facts.split(","), ""), **block} for block in blocks if "Id" in block
    }


def reload_mark(shown: Dict[str, str]) -> str:
    """A daemon-reload forgets when ExecReload ran, and moves the time of a D-Bus service's last change of state."""
    if shown.get("CanReload") != "yes":
        return ""
    if shown["BusName"]:
        return "".join(re.findall(r"; pid=([1-9]\d*)", shown["ExecReload"]))
    return shown["StateChangeTimestampMonotonic"]


def capture_units() -> Dict[str, Record]:
    """Each unit that is not inactive has the keys of UNLOADED_UNIT; "reload" differs after each reload."""
    if not os.path.isdir("/run/systemd/system"):
        raise OSError("systemd is not running")
    # `show` costs systemd 3 ms a unit, so it is kept for those that can be reloaded unseen.
    facts = "Id,InvocationID,NRestarts,StateChangeTimestampMonotonic,BusName,CanReload,ExecReload"
    seen, errors = side_by_side(
        {
            "all": partial(tool_output, "systemctl", "list-units", "--full", "--plain", "--no-legend"),
            "running": partial(show_units, ("*.service", "ssh*.socket"), facts, "--state=running,listening"),
        }
    )
    if errors:
        raise OSError(min(errors.values()))
    units = {}
    for name, state, sub in re.findall(r"^[* ]*(\S+) +\S+ +(\S+) +(\S+)", seen["all"], re.M):
        if PASSING_UNITS.match(name):
            continue
        shown = seen["running"].get(name, {})
        invocation = shown.get("InvocationID", "")
        with contextlib.suppress(OSError):
            invocation = invocation or os.readlink(INVOCATION_LINKS + name)
        changed = int(shown.get("StateChangeTimestampMonotonic") or 0)
        just_revived = int(shown.get("NRestarts") or 0) > 1 and time.monotonic() - changed / 1e6 < 60
        # A service that is between states, or that died between the two questions, is no steadier.
        in_between = name.endswith(".service") and not shown and sub not in ("exited", "failed")
        looping = just_revived or in_between
        units[name] = {
            "state": state,
            "invocation": invocation,
            "reload": reload_mark(shown),
            "looping": looping,
        }
    return units


def is_unit_among(name: str, stems: Iterable[str]) -> bool:
    return any(fnmatchcase(name.rpartition(".")[0], stem) for stem in stems)


def intended_units(intent: Record, known: Iterable[str]) -> Dict[str, str]:
    """This maps the real names of the units that a script names to what it does to them."""
    known = set(known)
    verbs, unknown = {}, {}
    for name, verb in intent.get("units", {}).items():
        patterns = (name, name + ".service")
        found = [unit for unit in known if unit in patterns or any(fnmatchcase(unit, p) for p in patterns)]
        verbs.update(dict.fromkeys(found, verb))
        if not found:
            unknown[name] = verb
    # They are asked one by one, since a name that is not valid fails the whole question.
    aliases, _ = side_by_side({name: partial(show_units, [name], "Id") for name in unknown})
    verbs.update({unit: unknown[name] for name, units in aliases.items() for unit in units})
    return verbs


def observed_action(before: Record, after: Record) -> str:
    if before["state"] in DOWN_STATES:
        return "" if after["state"] in ("inactive", before["state"]) else "started"
    if after["state"] in (*DOWN_STATES, "deactivating"):
        return "stopped"
    if before["invocation"] != after["invocation"] or after["state"] == "activating" != before["state"]:
        return "restarted"
    if after["state"] == "reloading" or after["reload"] not in ("", before["reload"]):
        return "reloaded"
    return ""


def runs_once(shown: Dict[str, str]) -> bool:
    return shown["Type"] == "oneshot" and shown["RemainAfterExit"] != "yes"


def acts_by_itself(shown: Dict[str, str], action: str, altered: Iterable[str]) -> bool:
    """This tells whether a unit starts and stops on a timer or on demand, with nobody's help."""
    if shown["Transient"] == "yes" or runs_once(shown):
        return True
    if not shown["Id"].endswith((".service", ".socket", ".timer", ".path")):
        return not shown["FragmentPath"] or bool(shown["TriggeredBy"]) or shown["Id"].endswith(".target")
    triggers = shown["TriggeredBy"].split()
    if shown["WantedBy"] or any(
        trigger in altered and not trigger.endswith(".timer") for trigger in triggers
    ):
        return False
    if any(trigger.endswith(".timer") for trigger in triggers) or re.search(r"@\d+-", shown["Id"]):
        return True  # the second is what a socket starts for one connection
    return bool(triggers or shown["BusName"]) and action in ("started", "stopped")


def unit_alterations(before: Record, after: Record, intent: Record, paths: List[str]) -> List[Record]:
    verbs = intended_units(intent, {*before, *after})
    touched = {*verbs, *units_with_files_among(paths, {*before, *after})}
    actions = {}
    for name in {*before, *after}:
        old, new = before.get(name, UNLOADED_UNIT), after.get(name, UNLOADED_UNIT)
        action = observed_action(old, new)
        if not action and old["state"] in RUNNING_STATES:
            if verbs.get(name) == "reload":
                action = "reloaded"
            elif verbs.get(name) == "restart" and not old["invocation"]:  # as with timers
                action = "restarted"
        if action and (name in touched or not old["looping"]):
            actions[name] = action
    shown: Record = {}
    with contextlib.suppress(OSError):  # what cannot be excused counts
        shown = show_units(set(actions) - touched)
    return [
        {
            "kind": "unit",
            "subject": name,
            "action": action,
            "before": before.get(name, UNLOADED_UNIT)["state"],
            "after": after.get(name, UNLOADED_UNIT)["state"],
            "access": is_unit_among(name, ACCESS_UNITS),
        }
        for name, action in sorted(actions.items())
        if not (name in shown and acts_by_itself(shown[name], action, actions))
    ]


def unit_moved_on(alteration: Record, units: Record) -> bool:
    states = (
        units.get(alteration["subject"], UNLOADED_UNIT)["state"],
        alteration["before"],
        alteration["after"],
    )
    now, *known = (state in DOWN_STATES for state in states)
    return now not in known


def order_units(verb: str, names: Iterable[str]) -> Dict[str, str]:
    """This gives units one order side by side, and returns the errors by unit."""
    order = partial(tool_output, "systemctl", "--no-ask-password", verb, "--", seconds=JOB_SECONDS)
    return side_by_side({name: partial(order, name) for name in names}, JOB_SECONDS + 1)[1]


def stop_started_units(alterations: List[Record]) -> Dict[str, str]:
    started = {each["subject"]: each["before"] for each in alterations if each["action"] == "started"}
    # Timers and sockets go first, or they would start their services again.
    errors = order_units("stop", [name for name in started if name.endswith((".timer", ".socket", ".path"))])
    errors.update(order_units("stop", started))
    order_units("reset-failed", [name for name, state in started.items() if state != "failed"])
    with contextlib.suppress(OSError):  # a unit whose file has gone cannot be stopped, and need not be
        shown = show_units(errors, "Id,ActiveState")
        errors = {name: errors[name] for name in errors if shown[name]["ActiveState"] not in DOWN_STATES}
    return errors


def reinstate_units(alterations: List[Record], paths: List[str]) -> Dict[str, str]:
    errors = stop_started_units(alterations)
    if any(UNIT_FOLDERS.search(path) for path in paths) and os.path.isdir("/run/systemd/system"):
        reload = partial(tool_output, "systemctl", "daemon-reload", seconds=JOB_SECONDS)
        errors.update(side_by_side({"daemon-reload": reload}, JOB_SECONDS + 1)[1])
    orders = {"stopped": "start", "restarted": "restart", "reloaded": "reload-or-restart"}
    verbs = {each["subject"]: orders[each["action"]] for each in alterations if each["action"] in orders}
    if any(path.startswith("/etc/ssh/sshd_config") for path in paths):  # a plain SIGHUP may leave no trace
        with contextlib.suppress(OSError):
            for name in show_units(["ssh.servic[e]", "sshd.servic[e]"], "Id", "--state=running"):
                verbs.setdefault(name, "reload")
    order_units("reset-failed", verbs)  # which also clears the count of starts
    refused: Dict[str, str] = {}
    # A socket cannot start once its service runs.
    for wave in ([name for name in verbs if name.endswith(".socket") == first] for first in (True, False)):
        jobs = {name: partial(order_units, verbs[name], [name]) for name in wave}
        for error in side_by_side(dict(jobs), JOB_SECONDS + 2)[0].values():
            refused.update(error)
    ran = {each["subject"] for each in alterations if each["before"] in RUNNING_STATES}
    with contextlib.suppress(OSError):
        for name, shown in watch_units(ran - set(refused)).items():
            refused[name] = "It does not stay up: {ActiveState} ({SubState}).".format(**shown)
    excused = {each["subject"] for each in alterations} - ran
    return {**errors, **{name: error for name, error in refused.items() if name not in excused}}


def watch_units(names: Iterable[str]) -> Dict[str, Dict[str, str]]:
    """This returns the units that are down, or that die just after their last start or reload."""
    deadline = time.monotonic() + LONGEST_WATCH
    first = watched = show_units(names)
    fallen = {}
    while True:
        waits = {}
        for name, shown in watched.items():
            state, now = shown["ActiveState"], time.monotonic()
            died = int(shown["NRestarts"] or 0) > int(first[name]["NRestarts"] or 0)
            crashed = shown["SubState"].startswith("auto-restart") and shown["Result"] != "success"
            if state in DOWN_STATES or died or crashed:
                fallen[name] = shown
            elif state != "active":
                waits[name] = RELOAD_WATCH
            elif name.endswith(".service") and shown["SubState"] == "running":
                started = int(shown["ActiveEnterTimestampMonotonic"]) / 1e6
                changed = int(shown["StateChangeTimestampMonotonic"]) / 1e6
                waits[name] = max(started + START_WATCH, changed + RELOAD_WATCH) - now
        waits = {name: wait for name, wait in waits.items() if wait > 0}
        if not waits or time.monotonic() > deadline:
            return fallen
        time.sleep(min(RELOAD_WATCH, *waits.values()))
        watched = show_units(waits)


def dependent_units(roots: Set[str], shown: Dict[str, Dict[str, str]]) -> Set[str]:
    """This returns the roots, and every unit among those shown that cannot run without one of them."""
    keys = ("Requires", "Requisite", "BindsTo", "PartOf")
    needs = {name: {other for key in keys for other in facts[key].split()} for name, facts in shown.items()}
    while True:
        more = {name for name in needs if needs[name] & roots} - roots
        if not more:
            return roots
        roots = roots | more


def units_with_files_among(paths: List[str], names: Iterable[str]) -> Set[str]:
    """This returns the units whose own file, template, drop-in or link is one of the paths."""
    files = {
        re.sub(r"\.d$", "", step) for path in paths if UNIT_FOLDERS.search(path) for step in path.split("/")
    }
    return {name for name in names if name in files or re.sub(r"@.*\.", "@.", name) in files}


def last_distinct_lines(log: str) -> str:
    """A crash loop repeats itself, and would push the service's own words out."""
    lines = dict.fromkeys(line[:300] for line in reversed(log.splitlines()) if "restart counter" not in line)
    return "\n".join(reversed(list(lines)[:10]))


def fallen_units(before: Record, intent: Record, paths: List[str]) -> List[Record]:
    if not (intent.get("units") or intent.get("unknown") or any(map(UNIT_FOLDERS.search, paths))):
        return []
    after = capture_units()
    verbs = intended_units(intent, {*before, *after})
    ran = {name for name, unit in before.items() if unit["state"] in RUNNING_STATES and not unit["looping"]}
    actions = {name: observed_action(before[name], after.get(name, UNLOADED_UNIT)) for name in ran}
    actions = {name: action for name, action in actions.items() if action or name in verbs}
    shown = show_units(actions)
    touched = dependent_units({*verbs, *units_with_files_among(paths, ran)}, shown)
    for name, facts in shown.items():
        if set(verbs).intersection((facts["Conflicts"] + " " + facts["ConflictedBy"]).split()):
            touched.add(name)
        if (
            intent.get("unknown")
            and name.endswith(".service")
            and not acts_by_itself(facts, actions[name], actions)
        ):
            touched.add(name)
    meant_to_stop = dependent_units({name for name, verb in verbs.items() if verb == "stop"}, shown)
    fallen = watch_units(touched.intersection(shown) - meant_to_stop)
    journal = partial(
        tool_output, "journalctl", "--quiet", "--no-pager", "--output=cat", "--lines=40", "--unit"
    )
    logs, errors = side_by_side({name: partial(journal, name) for name in fallen})
    return [
        {
            "unit": name,
            "state": "{ActiveState} ({SubState})".format(**facts),
            "log": last_distinct_lines(logs[name]) if name in logs else f"No journal: {errors[name]}",
        }
        for name, facts in sorted(fallen.items())
    ]
