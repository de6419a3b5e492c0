"""Before a read runs, this module looks into the files that it names, to see whether a secret could get out.

Masking knows a secret by the text around it, which a script can cut away. So the secrets in those files are
masked by their values too. Where the script alters a file's lines, its filters are tried on the file and on a
copy with decoys for its secrets: the two outputs may differ in whole secrets alone.
"""

import asyncio
import posixpath
import re
import secrets
import shlex
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from handrail.gate.credentials import holds_settings, is_credential
from handrail.hosts import Output
from handrail.masking import mask, secret_spans, tables
from handrail.masking.configured import SHORTEST_SECRET
from handrail.masking.values import password_like
from handrail.verdict import Effect, Kind, Need, Reading

ANSWER_BYTES = 16 << 20
MAX_KILOBYTES = 1024  # a larger file is taken for data, and not for settings
MAX_FILES = 500  # whose content is fetched, for one glob or tree
MAX_CONTENT = 4 << 20
MAX_PLACES = 100
MAX_TRIALS = 100
_LOGS = "--exclude='*[._]log' --exclude='*[._]log[.-][0-9]*'"
_HINT = "select other lines first, or show whole lines: their secrets are masked"

Run = Callable[[str], Awaitable[Output]]  # runs bash in the read-only sandbox


@dataclass
class Exposure:
    values: set[str] = field(default_factory=set, repr=False)  # to be masked wherever they stand
    effects: list[Effect] = field(default_factory=list)  # by which a secret could get out all the same

    def add(self, effect: Effect, summary: str) -> None:
        found = Effect(Kind.SECRET, effect.command, summary, "secrets in a file", effect.line)
        if found not in self.effects:
            self.effects.append(found)


@dataclass
class _File:
    path: str
    real: str
    text: str | None = field(repr=False)  # None for a binary file, a log, or one of too many

    def __post_init__(self) -> None:
        names = (self.real, self.path)
        self.table = next((name for name in names if tables.pattern_for(name)), "")
        spans = secret_spans(self.text or "", self.table)
        is_credentials = any(map(is_credential, names))
        # All of a store is secret. Among settings, or in a table, the secrets can be told from the rest.
        if self.text is None:
            self.is_store = is_credentials or bool(self.table)
        else:
            self.is_store = is_credentials and not (self.table or any(map(holds_settings, names)))
        self.spans = (
            [found.span() for found in re.finditer(r"[^\n]+", self.text or "")] if self.is_store else spans
        )
        self.secrets = [(self.text or "")[start:end] for start, end in self.spans]

    def with_decoys(self) -> tuple[str, dict[str, str]]:
        """This returns the text, and the secret that each decoy stands for. A script cannot foresee a decoy."""
        text, pieces, done = self.text or "", [], 0
        decoys = {
            s: "".join(secrets.choice("789" if s.isdigit() else "JQXZ") for _ in s) for s in self.secrets
        }
        for (start, end), secret in zip(self.spans, self.secrets, strict=True):
            pieces += [text[done:start], decoys[secret]]
            done = end
        return "".join(pieces) + text[done:], {decoy: secret for secret, decoy in decoys.items()}


async def look(
    run: Run, effects: Sequence[Effect], masking: bool = True, sudo_sees_more: bool = False
) -> Exposure:
    """This takes one round trip, and a second if a file with secrets is altered.

    Without `masking`, only stores of credentials count. `sudo_sees_more` says that the script's sudo may
    read files that `run` cannot.
    """
    exposure, trials = Exposure(), list[tuple[Effect, Reading, _File]]()
    readings = [(effect, reading) for effect in effects for reading in effect.readings]
    places = await _fetch(
        run, list(dict.fromkeys(_listing(reading) for _, reading in readings if reading.glob))
    )
    for effect, reading in readings:
        alters = masking and (reading.cut or not reading.shown)
        if alters and sudo_sees_more and Need.SUDO in effect.needs:
            exposure.add(
                effect, "takes apart a file that only sudo may read, so it cannot be checked for secrets"
            )
        if not reading.glob:
            if alters:
                exposure.add(effect, "takes apart a file whose name is worked out as it runs (name the file)")
            continue
        files, is_whole = places.get(_listing(reading), (None, False))
        if files is None or (alters and not is_whole):
            exposure.add(effect, "reads more than could be checked for secrets (name a narrower path)")
        for file in files or ():
            if file.is_store or (alters and file.secrets) or not _can_mask(file, masking):
                trials.append((effect, reading, file))
            elif masking:
                exposure.values.update(_telling_values(file, reading))
    await _try(run, trials, exposure, masking)
    return exposure


def _can_mask(file: _File, masking: bool) -> bool:
    """Nothing around a secret in a table gives it away, so its value must be long enough to."""
    if not masking:
        return not is_credential(file.real)
    return not file.table or all(len(secret) >= SHORTEST_SECRET for secret in file.secrets)


def _telling_values(file: _File, reading: Reading) -> list[str]:
    """Whole lines are masked anyway. Hiding a common word everywhere as well would wreck the output."""
    if file.table or not file.secrets:
        return file.secrets
    if reading.recursive or "*" in (reading.glob or ""):
        return list(filter(password_like, file.secrets))
    public = mask(file.text or "")
    return [secret for secret in file.secrets if secret not in public]


def _listing(reading: Reading) -> str:
    """This returns bash that lists the files, less those in which the script's own grep finds nothing."""
    start, deep, rest = (reading.glob or "").partition("**")
    name = posixpath.basename("".join(shlex.split(rest))) if deep and not reading.recursive else ""
    tests = f"-name {shlex.quote(name)}" if name and "[" not in name else ""
    depth = "" if deep or reading.recursive else "-maxdepth 0"
    first = reading.filters[0] if reading.filters else ("",)
    matching = f" | xargs -0r {first[0]} -lZ {shlex.join(first[1:])}" if first[0].endswith("grep") else ""
    return (
        f"find -L {start}{'*' if deep and not start.rstrip(chr(39)).endswith('/') else ''} {depth} "
        f"\\( -fstype proc -o -fstype sysfs \\) -prune -o -type f {tests} -size +0 -size -{MAX_KILOBYTES + 1}k "
        f"-print0{matching}"
    )


async def _sections(run: Run, scripts: Sequence[str]) -> list[str]:
    """This returns what each script printed, leaving out those that did not end."""
    marker = secrets.token_hex(12)
    output = await run(
        "set +euo pipefail; shopt -s dotglob\n" + "".join(f"{s}\nprintf {marker}\n" for s in scripts)
    )
    return [] if output.stdout_left_out else output.text.split(marker)[:-1]


async def _fetch(run: Run, listings: Sequence[str]) -> dict[str, tuple[list[_File], bool]]:
    """For each listing, this returns its files, and whether the text of them all was fetched."""
    each = '[ ${{#files[@]}} = 0 ] || printf "%s\\0" "${{files[@]{}}}"'
    scripts = [
        script
        for listing in listings[:MAX_PLACES]
        for script in (
            f"mapfile -td '' files < <({listing}); {each.format('')}",
            f"{each.format('')} | xargs -0r realpath -zm",
            f"{each.format(f':0:{MAX_FILES}')} | LC_ALL=C xargs -0r grep -HZI {_LOGS} '' | head -c {MAX_CONTENT}",
        )
    ]
    sections = await _sections(run, scripts) if scripts else []
    answers = zip(listings, sections[::3], sections[1::3], sections[2::3], strict=False)
    return await asyncio.to_thread(lambda: {listing: _parse(*parts) for listing, *parts in answers})


def _parse(names: str, real_names: str, content: str) -> tuple[list[_File], bool]:
    lines = defaultdict(list)
    for path, line in re.findall(r"([^\0]*+)\0([^\n]*+\n?)", content):
        lines[path].append(line)
    paths, reals = names.split("\0")[:-1], real_names.split("\0")[:-1]
    is_cut = len(content.encode()) >= MAX_CONTENT
    if is_cut and lines:
        lines.popitem()
    files = [
        _File(path, real, "".join(lines[path]) if path in lines else None)
        for path, real in zip(paths, reals if len(reals) == len(paths) else paths, strict=True)
    ]
    return files, len(paths) <= MAX_FILES and not is_cut


async def _try(
    run: Run, trials: Sequence[tuple[Effect, Reading, _File]], exposure: Exposure, masking: bool
) -> None:
    tried = [trial for trial in trials if trial[1].filters and trial[2].text is not None][:MAX_TRIALS]
    scripts, decoys = [], []
    for _, reading, file in tried:
        text, stands_for = file.with_decoys()
        decoys.append(stands_for)
        pipeline = " | ".join(map(shlex.join, reading.filters))
        for source in (f"cat {shlex.quote(file.path)}", f"printf %s {shlex.quote(text)}"):
            scripts.append(
                f'{{ errors=$({{ {source} 2>&- | {pipeline}; }} 2>&1 >&3); }} 3>&1; printf "\\0%s" "$errors"'
            )
    sections = await _sections(run, scripts) if scripts else []
    cleared = set()
    for trial, stands_for, real, decoyed in zip(tried, decoys, sections[::2], sections[1::2], strict=False):
        _, reading, file = trial
        shown = _shown_secrets(real, decoyed, stands_for)
        may_show = masking and reading.shown and not file.is_store
        if shown is not None and all(may_show and len(secret) >= SHORTEST_SECRET for secret in shown):
            exposure.values.update(shown)
            cleared.add(id(trial))
    for effect, _, file in (trial for trial in trials if id(trial) not in cleared):
        if file.is_store or not _can_mask(file, masking):
            exposure.add(effect, f"reads credentials in {file.real} (name a narrower path)")
        else:
            exposure.add(
                effect, f"could show a secret from {file.path} in a form that cannot be masked ({_HINT})"
            )


def _shown_secrets(real: str, decoyed: str, stands_for: dict[str, str]) -> set[str] | None:
    """This returns the secrets that come through whole, or None if the output tells of one in any other way."""
    (output, _, errors), (decoy_output, _, decoy_errors) = real.rpartition("\0"), decoyed.rpartition("\0")
    decoys = re.compile("|".join(sorted(stands_for, key=len, reverse=True)) or "(?!)")
    restored = decoys.sub(lambda found: stands_for[found[0]], decoy_output)
    if errors != decoy_errors or restored.rstrip("\n") != output.rstrip("\n"):
        return None
    return {stands_for[decoy] for decoy in decoys.findall(decoy_output)}
