"""The text of files and logs reaches a diagnosis through this module."""

from collections.abc import Iterable

from handrail.diagnosis.collector import Collector
from handrail.diagnosis.privileges import AS_LOGIN
from handrail.diagnosis.storage import answering
from handrail.diagnosis.wording import some
from handrail.facts.fact import Excerpt, Fact
from handrail.facts.journal import Entry, Journal
from handrail.facts.log_files import is_log, tails
from handrail.facts.services import is_own
from handrail.hosts import Output

TEXT_BYTES = 128 << 10


async def texts(ask: Collector, paths: Iterable[str], optional: bool = False) -> dict[str, str]:
    """This reads files without sudo, and so gives only what read_file would. A long file is left out."""

    def fact(path: str) -> Fact[list[Excerpt]]:
        def whole(output: Output) -> list[Excerpt]:
            too_long = len(output.stdout) > TEXT_BYTES
            return [] if too_long else [Excerpt(path, output.text.removeprefix("\ufeff"))]

        return ask.protected.reading(path, f"head -c {TEXT_BYTES + 1}", whole, TEXT_BYTES + 1)

    facts = [fact(path) for path in paths if not ask.protected.refuses(path)]  # no blind spot worth a line
    seen = await (ask.gather_optional if optional else ask.gather)(*facts, channel=AS_LOGIN)
    return {each.path: each.text or "" for fact in facts for each in seen.get(fact) or []}


async def journal_entries(ask: Collector, fact: Fact[Journal[Entry]]) -> list[Entry]:
    """This returns the entries without handrail's own. They are not masked."""
    found = await ask.one(fact)
    if found.caveat:
        ask.gap("all of the journal", found.caveat)
    return [e for e in found.entries if not is_own(e.unit)]


async def log_tails(ask: Collector, paths: Iterable[str], since: float) -> dict[str, list[str]]:
    """This reads with sudo, and so only logs. Callers show only faults and a stopped service's last lines."""
    wanted = [path for path in await answering(ask, paths) if is_log(path)]
    found = (await ask.maybe(tails(wanted[:30], since)) or []) if wanted else []
    if closed := [each.path for each in found if each.text is None]:
        ask.gap(some(closed, 2), "this login may not read it.")
    return {each.path: each.text.splitlines() for each in found if each.text is not None}
