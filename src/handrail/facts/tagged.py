"""One probe can print several kinds of output, as records of `TAG<tab>text` that each end in a NUL."""

from collections import defaultdict

from handrail.hosts import Output


def section(tag: str, script: str) -> str:
    """This returns shell that makes one record of all that the script prints."""
    return f"printf '{tag}\\t'; {{ {script}\n}} 2>/dev/null; printf '\\0'\n"


def records(output: Output) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for record in output.text.split("\0")[:-1]:
        tag, _, text = record.partition("\t")
        found[tag].append(text)
    return found


def sections(output: Output) -> defaultdict[str, str]:
    return defaultdict(str, {tag: "\n".join(texts).strip() for tag, texts in records(output).items()})
