"""This module finds private keys, with or without their BEGIN and END lines, behind any line prefix.

Only base64 is hidden, so a log line that merely says BEGIN PRIVATE KEY cannot hide the lines after it.
"""

import base64
import re
from bisect import bisect
from collections.abc import Iterator

from handrail.masking.scan import Scan, Span, alphabet

BASE64 = alphabet("+/")
MARKER = re.compile(r"(BEGIN|END) ([A-Za-z0-9 ]{3,40}?) ?----|(Private|Public)-Lines: \d+")
PRIVATE = re.compile(r"PRIVATE|SECRET|Static key|tls-crypt|Private")
BASE64_RUN = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{16,}+={0,2}")
LAST_LINE = re.compile(r"""(?<![A-Za-z0-9+/])([A-Za-z0-9+/]{2,}+={0,2})(?:\\[rn]|[\s"',+$\\])*+$""")
WIDTHS = (64, 70)  # of a line of PEM, and of OpenSSH's format
NEAR = 6  # lines between a marker and a body: headers, a blank line, a checksum
GREP_PREFIX = re.compile(r"(?:[\w./@-]*[/.][\w.@-]+[:-])?(?: *\d+[:\t-])?[\s<>+-]*")
# How a key starts once decoded: OpenSSH; DER with a version (PKCS 1 and 8, SEC 1, PKCS 12); PEM encoded again.
KEY_START = re.compile(
    rb"openssh-key-v1|\x30(?:[\x20-\x7f]|\x81.|\x82..)\x02\x01[\0\1\3][\x02\x04\x30]|-----BEGIN [A-Z ]*PRIVATE",
    re.S,
)
CERTIFICATE_START = re.compile(rb"\x30\x82..\x30[\x82\x0d]", re.S)


def find(scan: Scan) -> Iterator[Span]:
    text = scan.text
    bodies = list(_bodies(scan))
    labelled = "----" in text or "-Lines: " in text
    markers = list(MARKER.finditer(text)) if labelled and (bodies or PRIVATE.search(text)) else []
    for index, marker in enumerate(markers):
        if _opens(marker) and PRIVATE.search(marker[0]):
            yield from _after_begin(text, marker, markers[index + 1] if index + 1 < len(markers) else None)
    starts = [marker.start() for marker in markers]
    for body in bodies:
        index = bisect(starts, body[0][0])
        labels = [
            *(m[0] for m in markers[max(0, index - 1) : index] if _opens(m) and _near(text, m.end(), body[0][0])),
            *(m[0] for m in markers[index : index + 1] if not _opens(m) and _near(text, body[-1][1], m.start())),
        ]  # fmt: skip
        if _is_private(scan, body, labels):
            yield from body
            yield from _short_last_line(scan, body[-1])


def _opens(marker: re.Match[str]) -> bool:
    return marker[1] != "END"


def _near(text: str, start: int, end: int) -> bool:
    return end - start < 1000 and text.count("\n", start, end) <= NEAR


def _after_begin(text: str, begin: re.Match[str], following: re.Match[str] | None) -> Iterator[Span]:
    """A key runs to its END line or, if that was cut off, for as long as the base64 goes on."""
    closed = following is not None and not _opens(following)
    last, limit = begin.end(), following.start() if following else len(text)
    for found in BASE64_RUN.finditer(text, last, limit):
        if not closed and text.count("\n", last, found.start()) > (NEAR if last == begin.end() else 1):
            return
        if re.search(r"[A-Z].*[A-Z]|\d.*\d.*\d", found[0][:80]):  # not a path in the line's prefix
            escaped = text[found.start() - 1] == "\\"  # the n of \n
            yield found.start() + escaped, (last := found.end())
    if closed and last > begin.end() and limit - last < 1000:
        rest = text[last:limit].rstrip("-")
        lines = rest.split("\n")[:-1] or [rest]
        for line in lines:
            if tail := LAST_LINE.search(line):
                yield last + tail.start(1) + (line[: tail.start(1)][-1:] == "\\"), last + tail.end(1)
            last += len(line) + 1


def _bodies(scan: Scan) -> Iterator[list[Span]]:
    """A body is long runs of base64 that follow one another, on consecutive lines or on one."""
    text, body = scan.text, list[Span]()
    for start, end in scan.runs(BASE64, 40):
        start += text[start - 1 : start + 1] == "\\n"
        sample = text[start : start + 80]
        if sample in (sample.lower(), sample.upper()) and "AAAA" not in sample:  # a digest or a path
            continue
        if body and (start - body[-1][1] > 300 or text.count("\n", body[-1][1], start) > 1):
            yield body
            body = []
        body.append((start, end + text.startswith("=", end) + text.startswith("==", end)))
    if body:
        yield body


def _is_private(scan: Scan, body: list[Span], labels: list[str]) -> bool:
    first = body[0][0]
    start = base64.b64decode(scan.text[first : min(first + 48, body[0][1])].rstrip("=").ljust(48, "A"))
    if KEY_START.match(start) or any(PRIVATE.search(label) for label in labels):
        return True
    if labels or CERTIFICATE_START.match(start):
        return False
    # The middle of a key cannot be told from the middle of a certificate.
    full = [
        (a, b)
        for a, b in body
        if b - a in WIDTHS and scan.after(b) in ("", "$") and _looks_encoded(scan.text[a:b])
    ]
    return len(full) > 1 or any(GREP_PREFIX.fullmatch(scan.before(a)) for a, _ in full)


def _looks_encoded(line: str) -> bool:
    """A line of a key has many capitals, unlike a path or an identifier."""
    return sum(map(str.isupper, line)) >= 10 and not line.startswith(("/usr/", "/etc/", "/var/"))


def _short_last_line(scan: Scan, last: Span) -> Iterator[Span]:
    if last[1] - last[0] in (*WIDTHS, 76) and (at := scan.text.find("\n", last[1], last[1] + 5) + 1):
        line = scan.after(at)
        tail = LAST_LINE.search(line)
        if tail and len(tail[1]) % 2 == 0 and abs(tail.start(1) - len(scan.before(last[0]))) <= 1:
            yield at + tail.start(1), at + tail.end(1)
