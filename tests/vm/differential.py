"""This runs reads through the real rules and sandbox, and as root over SSH, and compares what they give.

It calls the sandbox directly, since a reply to a client is masked and cut.
"""

import asyncio
import re
import shlex
from collections import defaultdict

from handrail.gate.gatekeeper import Gatekeeper
from handrail.hosts import Hosts
from handrail.hosts.shell import ENVIRONMENT
from handrail.sandbox import Profile, run_read
from handrail.script import Script
from handrail.settings import Settings
from handrail.verdict import Kind, Need
from tests.gate.judging import effects
from tests.gate.test_rules import RULES
from tests.vm import PATIENCE

END = "end-of-read"
ANSWER = re.compile(rf"(.*?){END} (\d+)\n?", re.DOTALL)


def known_reads(host):
    """These are the rules' own examples, of the programs that the host has, that stay on the host."""
    examples = {text: effects(text) for rule in RULES for kind, text in rule.examples if kind is Kind.READ}
    programs = {text: {effect.program for effect in found} - {""} for text, found in examples.items()}
    names = shlex.join(set().union(*programs.values()))
    present = set(
        host.run(f'for name in {names}; do ! type "$name" &>/dev/null || echo "$name"; done').split()
    )
    return [text for text in examples if programs[text] <= present and Need.NETWORK not in needs(text)]


def needs(read):
    return frozenset(need for effect in effects(read) for need in effect.needs)


def batches(reads):
    """Reads with the same needs get the same sandbox, so they can share one."""
    grouped = defaultdict(list)
    for read in reads:
        grouped[needs(read)].append(read)
    return [group[start : start + 25] for group in grouped.values() for start in range(0, len(group), 25)]


def script_of(batch):
    return "".join(f"( {read}\n) 2>&1 && echo {END} 0 || echo {END} $?\n" for read in batch)


def answers_of(batch, printed):
    return {
        read: (int(code), text) for read, (text, code) in zip(batch, ANSWER.findall(printed), strict=True)
    }


def as_root(host, reads):
    script = f"{ENVIRONMENT} TERM=dumb; set -u\n{script_of(reads)}"
    return answers_of(reads, host.run(f"{{ {script}}} | cat"))


def in_sandbox(host, reads):
    async def run_all():
        settings = Settings(ssh_config=host.ssh_config, command_timeout=PATIENCE)
        hosts, gatekeeper, answers = Hosts(settings), Gatekeeper(settings), {}
        for batch in batches(reads):
            verdict = await gatekeeper.judge(Script("\n".join(f"( {read}\n)" for read in batch)))
            assert verdict.proved, batch
            script, profile = Script(script_of(batch)), Profile.of(verdict, approved=False)
            run = await run_read(hosts.get(host.name), script, profile, PATIENCE, limit=32 << 20)
            answers |= answers_of(batch, run.output.text)
        await hosts.close()
        return answers

    return asyncio.run(run_all())


def words(text):
    """Counters, times and pids differ from one run to the next, and a program may name itself by its path."""
    return set(re.findall(r"[A-Za-z_]{2,}", re.sub(r"\b[0-9a-f]*\d\w*|/usr/s?bin/", "", text)))


def differences(ours, roots, changing):
    """A read that runs one of the `changing` programs need only end alike, and print something if root's does."""

    def gist(read, code, text):
        return code, bool(text) if changing & {effect.program for effect in effects(read)} else words(text)

    return {
        read: (ours[read], roots[read])
        for read in ours
        if gist(read, *ours[read]) != gist(read, *roots[read])
    }
