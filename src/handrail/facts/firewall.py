"""These facts cover the packet filter's rules for incoming connections. Reading them needs root."""

import re
from dataclasses import dataclass

from handrail.facts.fact import Fact, failure
from handrail.hosts import Output

PROGRAMS = ("nft", "iptables-save")
_PORTS = re.compile(r"(?:dport|--dports?) (\{[^}]*\}|[\d,:-]+)")
_VERDICT = re.compile(r"\b(accept|drop|reject)\b(?!\")", re.IGNORECASE)
_ELSEWHERE = re.compile(r"forward|fwd|docker|kube|prerouting|postrouting|^pre_|^post_", re.IGNORECASE)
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


def _parse(output: Output) -> Firewall:
    if output.error and "permi" in output.error.lower():
        raise failure(output)
    rules, table, chain, catch_all = [], "", "", ""
    for line in map(str.strip, output.text.splitlines()):
        if line.startswith("table "):
            table = line.strip("{ ")
        elif line.startswith("chain "):
            chain = f"{table}, {line.strip('{ ')}"
        elif line.startswith((":", "-A ")):
            chain = f"iptables {line.removeprefix('-A ').lstrip(':').split()[0]}"
        if _ELSEWHERE.search(chain):
            continue
        if (ports := _PORTS.search(line)) and (verdict := _VERDICT.search(line)):
            bounds = re.findall(r"(\d+)(?:[-:](\d+))?", ports[1])
            ranges = tuple(range(int(low), int(high or low) + 1) for low, high in bounds)
            rules.append(Rule(line, chain, ranges, verdict[1].lower() == "accept"))
        elif _CATCH_ALL.search(line) and ("hook input" in line or "input" in chain.lower()):
            catch_all = f"{chain}: {line}"
    return Firewall(rules, catch_all)


FIREWALL = Fact(
    "the firewall",
    """if command -v nft >/dev/null; then nft -nn list ruleset; fi
    if [ -n "$(cat /proc/net/ip_tables_names 2>/dev/null)" ] || ! command -v nft >/dev/null; then
        iptables-save
    fi; :""",
    _parse,
    reveals=(),
)
