"""These facts cover manual pages, as the host has them."""

import re
from dataclasses import dataclass
from shlex import join, quote

from handrail.errors import HandrailError
from handrail.facts.fact import Fact, Unavailable
from handrail.hosts import Output

NOT_FOUND = 16  # man(1)
BODY_INDENT = 8  # from here on, a line belongs to the option or paragraph above it
_AS_TYPED = str.maketrans("\u2010\u2212\xa0", "-- ")  # groff may typeset an option's dashes
_SECTION = r"\d[a-z0-9]{0,7}"
_PAGE = re.compile(
    rf"(?:man +)?(?:({_SECTION}) +)?([\w\[][\w.:@+-]{{0,199}}) *(?:\(({_SECTION})\))?", re.ASCII
)


@dataclass(frozen=True)
class Entry:
    """An entry is a paragraph, or an option with all that is said of it."""

    section: str
    subsection: str
    text: str


def page(name: str) -> Fact[str]:
    """This takes `fstab`, `fstab(5)`, `5 fstab` and `fstab.5`. It is so wide that a paragraph is one line."""
    if not (found := _PAGE.fullmatch(name.strip())):
        raise HandrailError(f"{name[:80]!r} is not a manual page's name. Give one like `df` or `fstab(5)`.")
    section = found[1] or found[3]
    man = join(["man", "--no-hyphenation", "--no-justification", "--", *filter(None, [section, found[2]])])
    script = f"""unset MANOPT MAN_KEEP_FORMATTING; MANWIDTH=2000 {man}; code=$?
[ $code != {NOT_FOUND} ] || man -k -- {quote(found[2])} 2>/dev/null | head -n 10; exit $code"""

    def parse(output: Output) -> str:
        if output.code == NOT_FOUND:
            related = f"Related pages:\n{output.text}" if output.text else "Try the program's --help."
            reason = f"it is not installed, or its package came without documentation. {related}"
            raise Unavailable("missing", reason)
        if not output.text.strip():
            raise Unavailable("failed", f"man printed nothing. {output.error[-300:]}")
        return output.text

    return Fact(f"the manual page {name.strip()}", script, parse, ("man",), codes=(0, NOT_FOUND))


def entries(text: str) -> list[Entry]:
    """The page's header comes first, as an entry of no section."""
    found: list[tuple[str, str, list[str]]] = []
    section = subsection = ""
    after_gap = True
    for line in re.sub(".\x08", "", text).translate(_AS_TYPED).splitlines():
        words = re.sub(r"([─━ ])\1{2,}", r"\1\1", line.strip())
        indent = len(line) - len(line.lstrip(" "))
        if words and indent < 4 and found:
            section, subsection = (section, words) if indent else (words, "")
        elif words:
            if not found or found[-1][:2] != (section, subsection) or (indent < BODY_INDENT and after_gap):
                found.append((section, subsection, []))
            found[-1][2].append(words if indent < BODY_INDENT else f"  {words}")
        after_gap = not words
    return [Entry(section, subsection, "\n".join(lines)) for section, subsection, lines in found]


def matching(every: list[Entry], search: str) -> list[Entry]:
    """A section of that name comes first, then entries that define the word, then those that mention it."""
    word = re.compile(rf"(?<![\w-]){re.escape(search)}(?![\w-])", 0 if search[0] == "-" else re.IGNORECASE)
    folded = search.casefold()

    def rank(entry: Entry) -> int | None:
        tag = entry.text.partition("\n  ")[0].partition("  ")[0]
        tests = (
            folded in (entry.section.casefold(), entry.subsection.casefold()),
            (tag != entry.text or word.match(tag)) and word.search(tag),
            word.search(entry.text),
            folded in f"{entry.subsection}\n{entry.text}".casefold(),
        )
        return next((number for number, passed in enumerate(tests) if passed), None)

    ranked = [(place, entry) for entry in every if (place := rank(entry)) is not None]
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]
