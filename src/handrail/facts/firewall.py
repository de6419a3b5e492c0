"""These facts cover the packet filter's rules for incoming connections. Reading them needs root."""

import re
from collections import defaultdict
from dataclasses import dataclass

from handrail.facts.fact import Fact, failure
from handrail.hosts import Output

PROGRAMS = ("nft", "iptables-save")
_PORTS = re.compile(r"(?:dport|--dports?) (\{[^}]*\}|[\d,:-]+)")
_VERDICT = re.compile(r"\b(accept|drop|reject)\b(?!\")", re.IGNORECASE)
_ELSEWHERE = re.compile(r"forward|fwd|docker|kube|prerouting|postrouting|^pre_|^post_", re.IGNORECASE)
_JUMP = re.compile(r"(?:\bjump|\bgoto|-j|-g) ([\w.-]+)")
_ZONE = re.compile(r"(?:filter_|iptables )IN_(\w+)_allow$")
_CATCH_ALL = re.compile(r"policy drop|^:INPUT DROP|^(counter .*)?(drop|reject)\b|^-A INPUT -j (DROP|REJECT)")


@dataclass(frozen=True)
class Rule:
    text: str
    chain: str
    ports: tuple[range, ...]
    accepts: bool

    def covers(self, port: int) -> bool:
        return any(port in ports for ports in self.ports)

    def __str__(self) -> str:
        return f"{self.chain}: {self.text}"


@dataclass(frozen=True)
class Firewall:
    rules: list[Rule]  # those that name ports
    catch_all: str  # what turns away the rest, if anything does
    unreached: list[Rule]  # in chains that nothing leads to, such as those of a zone without an interface
    zones: list[str]  # firewalld's, where they are in use


def _parse(output: Output) -> Firewall:
    if output.error and "permi" in output.error.lower():
        raise failure(output)
    rules, table, chain, catch_all = [], "", "", ""
    entered: set[str] = set()
    jumps: defaultdict[str, set[str]] = defaultdict(set)
    for line in map(str.strip, output.text.splitlines()):
        if line.startswith("table "):
            table = line.strip("{ ")
        elif line.startswith("chain "):
            chain = f"{table}, {line.strip('{ ')}"
        elif line.startswith((":", "-A ")):
            chain = f"iptables {line.removeprefix('-A ').lstrip(':').split()[0]}"
        if " hook " in f" {line}" or chain in ("iptables INPUT", "iptables OUTPUT"):
            entered.add(chain)
        jumps[chain] |= {f"{chain.rpartition(' ')[0]} {name}" for name in _JUMP.findall(line)}
        if _ELSEWHERE.search(chain):
            continue
        if (ports := _PORTS.search(line)) and (verdict := _VERDICT.search(line)):
            bounds = re.findall(r"(\d+)(?:[-:](\d+))?", ports[1])
            ranges = tuple(range(int(low), int(high or low) + 1) for low, high in bounds)
            rules.append(Rule(line, chain, ranges, verdict[1].lower() == "accept"))
        elif _CATCH_ALL.search(line) and ("hook input" in line or "input" in chain.lower()):
            catch_all = f"{chain}: {line}"
    while further := {target for chain in entered for target in jumps[chain]} - entered:
        entered |= further
    zones = sorted(
        {name for chain in entered for name in _ZONE.findall(chain) if not name.startswith("policy_")}
    )
    unreached = [rule for rule in rules if rule.chain not in entered]
    return Firewall([rule for rule in rules if rule.chain in entered], catch_all, unreached, zones)


FIREWALL = Fact(
    "the firewall",
    """if command -v nft >/dev/null; then nft -nn list ruleset; fi
    if [ -n "$(cat /proc/net/ip_tables_names 2>/dev/null)" ] || ! command -v nft >/dev/null; then
        iptables-save
    fi; :""",
    _parse,
    reveals=(),
)
