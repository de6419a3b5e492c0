"""The firewall's ruleset. Each way of writing rules is a part of its own, which maps tables to their text."""

import contextlib
import re
import shutil
import socket
import struct
from functools import partial
from typing import Callable, Dict, List, Optional, Set

from handrail.remote.running.firewalld import capture_firewalld, reinstate_firewalld
from handrail.remote.running.tools import TOOL_PATH, Record, tool_output

RuleTables = Dict[str, str]

NFT_FAMILIES = {"iptables-nft": "ip", "ip6tables-nft": "ip6"}
LEGACY_TABLE_LISTS = {"iptables-legacy": "ip_tables_names", "ip6tables-legacy": "ip6_tables_names"}
# Other programs keep these up to date, as they ban an address or start a container.
MANAGED_TABLES = re.compile(r"\w+ (f2b-table|crowdsec6?|sshguard|kube-proxy|netavark|docker-bridges)$")
MANAGED_CHAINS = re.compile(r"(?::|-A )((?:f2b-|sshguard|KUBE-|CNI-|NETAVARK|cali-)\S*|DOCKER) ")
MANAGED_JUMPS = re.compile(r"-j (f2b-|CNI-[0-9a-f]{24})|-s (\S+/32) -d \2 .*MASQUERADE")


def has_nft_tables() -> bool:
    """This asks the kernel, which knows that there is no table even where no program to list them is installed."""
    netfilter, get_tables, dump_request, done = 12, 0xA01, 0x301, 3
    with contextlib.suppress(OSError), socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, netfilter) as kernel:
        kernel.settimeout(1)
        kernel.send(struct.pack("IHHIII", 20, get_tables, dump_request, 0, 0, 0))
        return bool(struct.unpack_from("IH", kernel.recv(1 << 16))[1] != done)
    return True


def capture_nftables() -> RuleTables:
    text = tool_output("nft", "--stateless", "list", "ruleset") if has_nft_tables() else ""
    return {found[1]: found[0] for found in re.finditer(r"^table (\w+ \S+) \{.*?^\}\n", text, re.M | re.S)}


def iptables_program(part: str, job: str) -> str:
    """Where the two variants have no names of their own, as on RHEL, there is only one."""
    program = f"{part}-{job}"
    return program if shutil.which(program, path=TOOL_PATH) else f"{part.partition('-')[0]}-{job}"


def capture_iptables(part: str) -> RuleTables:
    if part in LEGACY_TABLE_LISTS:
        try:  # listing legacy tables that are not in use would load their modules
            with open("/proc/net/" + LEGACY_TABLE_LISTS[part]) as names:
                in_use = bool(names.read())
        except FileNotFoundError:
            in_use = False
    else:
        in_use = has_nft_tables()
    text = tool_output(iptables_program(part, "save")) if in_use else ""
    if text and ("nf_tables" in text or "-nft-" in text) and part in LEGACY_TABLE_LISTS:
        raise OSError("iptables-legacy is not installed")
    text = re.sub(r"^(:.*) \[\d+:\d+\]$", r"\1 [0:0]", text, flags=re.M)
    return {found[1]: found[0] for found in re.finditer(r"^\*(\w+)\n.*?^COMMIT\n", text, re.M | re.S)}


# They are put back in this order, since each may overwrite tables of the next.
FIREWALL_PARTS: Dict[str, Callable[[], RuleTables]] = {
    "firewalld": capture_firewalld,
    "nftables": capture_nftables,
    **{part: partial(capture_iptables, part) for part in (*NFT_FAMILIES, *LEGACY_TABLE_LISTS)},
}


def steady_rules(part: str, table: str, text: Optional[str]) -> List[str]:
    """This returns a table's lines without those that come and go by themselves."""
    if text is None:
        return []
    if part == "firewalld":
        return sorted(text.split())
    if part != "nftables":
        lines = text.splitlines()[1:-1]
        return [
            line
            for line in lines
            if not (
                MANAGED_CHAINS.match(line) or MANAGED_JUMPS.search(line) or line.endswith(" ACCEPT [0:0]")
            )
        ]
    if MANAGED_TABLES.match(table):
        return [table]
    filled_by_traffic = (
        r"(^\t\t(?:flags .*(?:dynamic|timeout)|timeout ).*\n(?:\t\t.*\n)*?)\t\telements = \{[^}]*\}\n"
    )
    lines = re.sub(filled_by_traffic, r"\1", text, flags=re.M).splitlines()
    return sorted(lines) if table == "inet firewalld" else lines  # it orders its rules anew at each reload


def differing_tables(part: str, one: RuleTables, other: RuleTables) -> List[str]:
    return [
        table
        for table in {**one, **other}
        if steady_rules(part, table, one.get(table)) != steady_rules(part, table, other.get(table))
    ]


def is_native_table(text: str) -> bool:
    """iptables writes no sets, and names its base chains in capitals."""
    return bool(re.search(r"^\t(set|map) |^\tchain .*[a-z].*\n\t\ttype ", text, re.M))


def iptables_own(state: Record, parts: List[str]) -> Set[str]:
    """nft and iptables-nft list the same tables, but only the one that wrote a table can write it again."""
    listed = {f"{NFT_FAMILIES[part]} {table}" for part in parts for table in state[part]}
    return {table for table in listed if not is_native_table((state["nftables"] or {}).get(table, ""))}


def own_tables(part: str, state: Record, of_iptables: Set[str]) -> RuleTables:
    tables = state[part] or {}
    if part in NFT_FAMILIES:
        return {name: tables[name] for name in tables if f"{NFT_FAMILIES[part]} {name}" in of_iptables}
    return {name: tables[name] for name in tables if name not in of_iptables}


def firewall_alterations(before: Record, after: Record, reloaded: bool) -> List[Record]:
    """Each maps the tables that differ to their text, or to None. A firewall's restart puts them all at stake.

    Under "of_iptables" are the tables, as nft names them, that were written by iptables before the change.
    """
    seen = [part for part in FIREWALL_PARTS if before[part] is not None and after[part] is not None]
    theirs = [
        iptables_own(state, [part for part in seen if part in NFT_FAMILIES]) for state in (before, after)
    ]
    if reloaded and before["firewalld"] and "firewalld" not in seen:  # it was stopped
        seen.insert(0, "firewalld")
    alterations = []
    for part in seen:
        old, new = own_tables(part, before, theirs[0]), own_tables(part, after, theirs[1])
        tables = [
            table
            for table in differing_tables(part, old, new)
            if table in old or not MANAGED_TABLES.match(table)
        ]
        if part in NFT_FAMILIES:  # nftables puts back those that were its own
            native = set(before["nftables"] or {}) - theirs[0]
            tables = [table for table in tables if f"{NFT_FAMILIES[part]} {table}" not in native]
        if reloaded or (tables and part == "firewalld"):  # which is put back by a reload
            tables += list(old)
        if tables:
            was, now = ({table: each.get(table) for table in tables} for each in (old, new))
            alteration = {"kind": "firewall", "subject": part, "before": was, "after": now, "access": True}
            alterations.append({**alteration, "of_iptables": sorted(theirs[0])})
    return alterations


def tables_unlike(side: str, alteration: Record, now: RuleTables) -> List[str]:
    """This returns the tables of an alteration that now differ from its "before" or its "after"."""
    now = {
        name: text
        for name, text in now.items()
        if name not in alteration["of_iptables"] or is_native_table(text)
    }
    return [
        table
        for table in differing_tables(alteration["subject"], alteration[side], now)
        if table in alteration[side]
    ]


def iptables_input(table: str, wanted: Optional[str], now: str) -> str:
    """This is a table as it was, with today's rules in the chains that other programs keep."""
    old, new = (wanted or "").splitlines()[1:-1], now.splitlines()[1:-1]
    kept = [line for line in new if line.startswith("-A") and MANAGED_CHAINS.match(line)]
    refilled = {line.split()[1] for line in kept}
    # A built-in chain that is not named would keep its policy.
    chains = {
        line.split()[0]: line.split()[0] + " ACCEPT [0:0]" for line in new if re.match(r":\S+ [A-Z]", line)
    }
    for line in [*filter(MANAGED_CHAINS.match, new), *old]:
        if line.startswith(":"):
            chains[line.split()[0]] = line
    rules = [line for line in old if line.startswith("-A") and line.split()[1] not in refilled]
    return "\n".join([f"*{table}", *chains.values(), *rules, *kept, "COMMIT\n"])


def reinstate_nftables(alteration: Record, tables: List[str]) -> None:
    wanted = alteration["before"]
    script = "".join(f"table {table}\ndelete table {table}\n{wanted[table] or ''}" for table in tables)
    tool_output("nft", "-f", "/dev/stdin", feed=script)


def reinstate_firewall(alteration: Record) -> Dict[str, str]:
    """This puts back the tables of one part, in one transaction where the part has them."""
    part, wanted = alteration["subject"], alteration["before"]
    now = FIREWALL_PARTS[part]()
    tables = tables_unlike("before", alteration, now)
    if not tables:
        return {}
    if part == "firewalld":
        reinstate_firewalld(wanted)
    elif part == "nftables":
        reinstate_nftables(alteration, tables)
        if any(table.endswith(" firewalld") for table in tables):
            # firewalld loses track of rules that it did not write, so it gets a chance to write the same ones.
            with contextlib.suppress(OSError):
                reinstate_firewalld(capture_firewalld())
            reinstate_nftables(alteration, tables_unlike("before", alteration, capture_nftables()))
    else:
        script = "".join(iptables_input(table, wanted[table], now.get(table, "")) for table in tables)
        tool_output(iptables_program(part, "restore"), "--wait", feed=script)
    return {}
