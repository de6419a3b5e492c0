"""A profile says how far the sandbox opens for one script: no further than the rules know that it needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from handrail.verdict import Need, Verdict, pipe_writers

PER_PROGRAM = (Need.MOUNTS, Need.ROOT, Need.OVERLAY)  # the last that a program has decides its shim
ONLINE = frozenset({Need.LOOPBACK, Need.NETWORK})
HARMLESS = frozenset({Need.HOME, Need.SUDO, Need.IDENTITY})  # these give a script no right


@dataclass(frozen=True)
class Profile:
    proved: bool = False  # the rules know that every command only reads
    needs: frozenset[Need] = frozenset()  # those that are granted
    programs: tuple[tuple[str, Need], ...] = ()  # each gets that need for itself alone
    withheld: frozenset[Need] = frozenset()
    pipe_writers: tuple[str, ...] = ()  # commands whose reader may stop early
    runs: frozenset[str] | None = None  # the programs that the rules saw in it; None for our own probes

    @classmethod
    def of(cls, verdict: Verdict, approved: bool) -> Self:
        """Only a proved script gets privileges, and only a proved or approved one gets the network."""
        effects, writers = verdict.effects, pipe_writers(verdict.effects)
        wanted = frozenset(need for effect in effects for need in effect.needs)
        runs = frozenset(effect.program for effect in effects)
        if verdict.proved:
            shims = {e.program: n for n in PER_PROGRAM for e in effects if e.program and n in e.needs}
            return cls(True, wanted, tuple(shims.items()), pipe_writers=writers, runs=runs)
        allowed = HARMLESS | {Need.MOUNTS, Need.WRITABILITY} | (ONLINE if approved else set())
        # What the rules could not follow may call sudo.
        return cls(False, wanted & allowed | {Need.SUDO}, (), wanted - allowed, writers, runs)

    @classmethod
    def for_programs(cls, programs: Iterable[str], *needs: Need) -> Self:
        """This is for handrail's own probes, in which each of these programs has all these needs."""
        shims = {program: need for program in programs for need in PER_PROGRAM if need in needs}
        return cls(True, frozenset(needs), tuple(shims.items()))

    @property
    def online(self) -> bool:
        return bool(self.needs & ONLINE)
