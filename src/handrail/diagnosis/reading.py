"""How text reaches a diagnosis. A file's is masked here, and is never that of credentials."""

from collections.abc import Iterable

from handrail.diagnosis.collector import Collector
from handrail.diagnosis.privileges import AS_LOGIN
from handrail.diagnosis.storage import answering
from handrail.diagnosis.wording import some
from handrail.facts.fact import Fact
from handrail.facts.journal import Entry, Journal
from handrail.facts.log_files import is_log, tails
from handrail.facts.services import is_own
from handrail.hosts import Output

TEXT_BYTES = 128 << 10


async def texts(ask: Collector, paths: Iterable[str], optional: bool = False) -> dict[str, str]:
    """Without sudo and through the guard, so only what read_file would give. A long file is left out."""

    def whole(output: Output) -> str | None:
        return (
            None if len(output.stdout) > TEXT_BYTES else ask.bounds.mask(output.text.removeprefix("\ufeff"))
        )

    reader = f"head -c {TEXT_BYTES + 1}"
    facts = {
        p: ask.bounds.guard.reading(p, reader, whole, TEXT_BYTES + 1) for p in paths if ask.bounds.may_read(p)
    }
    seen = await (ask.gather_optional if optional else ask.gather)(*facts.values(), channel=AS_LOGIN)
    return {path: text for path, fact in facts.items() if (text := seen.get(fact)) is not None}


async def journal_entries(ask: Collector, fact: Fact[Journal[Entry]]) -> list[Entry]:
    """Of the units that the caller may see. Not masked."""
    found = await ask.one(fact)
    if found.caveat:
        ask.gap("all of the journal", found.caveat)
    return [e for e in found.entries if not is_own(e.unit) and (not e.unit or ask.bounds.may_name(e.unit))]


async def log_tails(ask: Collector, paths: Iterable[str], since: float) -> dict[str, list[str]]:
    """With sudo, and so of logs alone. Callers show only faults, warnings and a stopped service's last lines."""
    wanted = [path for path in await answering(ask, paths) if is_log(path) and ask.bounds.may_read(path)]
    if not wanted or not (found := await ask.maybe(tails(wanted[:30], since, ask.bounds.may_read))):
        return {}
    if found.closed:
        ask.gap(some(found.closed, 2), "this login may not read it.")
    return {path: ask.bounds.mask(text).splitlines() for path, text in found.texts.items()}
