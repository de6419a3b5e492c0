"""In some files only its position marks a secret. This module knows those files by their names."""

import posixpath
import re
from collections.abc import Iterator

from handrail.masking.scan import MASK, Span

# Each file's name, and a line up to its secret, which is the group. A line may be commented out.
TABLES = {
    r"\.?pgpass": r"(?:(?:[^:\\\n]|\\.)*+:){4}([^\r\n]++)",
    r"userlist": r'"(?:[^"\n]|"")*+"[ \t]++"((?:[^"\n]|"")++)',  # PgBouncer
    r"rsyncd?\.(?:secrets|scrt|passwd)|pool_passwd|pcp\.conf": r"[^\s:]++:([^\r\n]++)",
    r"(?:sasl|relay|smtp)_?passw(?:or)?ds?": r"\S++[ \t]++[^\s:]++:([^\r\n]++)",  # Postfix
    r"passwd\.client": r"[^\s:]++:[^\s:]++:([^\r\n]++)",  # Exim
    r"(?:known_|static_)?tokens?\.csv": r"([^\s,]++),",  # Kubernetes
    r"(?:chap|pap)-secrets": r"""\S++[ \t]++\S++[ \t]++("[^"\n]++"|\S++)""",
    r"(?:chrony|ntp)\.keys": r"\d++[ \t]++(?:\w++[ \t]++(?=\S))?(?:HEX:|ASCII:)?(\S++)",
    r"[\w.-]+\.auth|auth\.txt": r"(?<=\n)(\S++)(?=\s*\Z)",  # OpenVPN: a name, and then a password
}
_COPY = r"(?:[.~_-][\w.~-]*)?"  # .txt, .bak, .rpmsave


def pattern_for(path: str) -> str | None:
    name = posixpath.basename(path)
    return next((line for names, line in TABLES.items() if re.fullmatch(f"(?:{names}){_COPY}", name)), None)


def find(text: str, path: str) -> Iterator[Span]:
    if pattern := pattern_for(path):
        rows = re.finditer(rf"(?m)^(?>[ \t]*(?:[#;](?=\S))?)(?![#;]){pattern}", text)
        yield from (row.span(1) for row in rows if row[1] != MASK)
