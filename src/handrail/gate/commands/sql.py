"""This module recognises SQL that only reads."""

import re
from collections.abc import Sequence

from handrail.gate.context import Context
from handrail.verdict import Kind

# A string, or a quoted name that is as good as a bare one. Any quote that is left over is not understood.
_QUOTED = re.compile(r"""'[^'\\\n]*'|"([\w%]+)\"""")
_QUERY = re.compile(r"(?i)(explain\s+)?(select|show|describe|desc)\s(?:[\w\s.,*()=<>!+/%|~-]|::|@@)*+(\\G)?")
_LISTING = re.compile(r"\\(l|d[tiunvsx]?|conninfo)\+?( [\w.*]+)?")
_CHANGE = re.compile(
    r"(?i)(insert|update|delete|create|alter|drop|truncate|grant|revoke|vacuum|reindex|set|flush|kill|purge"
    r"|optimize|repair|start|stop|reset|analyze|checkpoint)\b"
)
_ACTS = re.compile(
    r"(?i)\b(into|for\s+(update|share|no|key)|lock\s+in|analy[sz]e|next\s+value|nextval)\b|--|/\*|:="
    r"|\)\s*\.|(?<!pg_catalog)\.\s*(pg|lo)_|pg_catalog\s*(?![.\s])"  # PostgreSQL calls f(x) for x.f
)
_CREDENTIALS = re.compile(
    r"(?i)pg_(shadow|authid|user_mapping|subscription)|mysql\s*\.|\bgrants\b|create\s+user|passw"
)
# Any other function may have effects: pg_terminate_backend, setval, load_file.
_CALLS = re.compile(
    r"(?i)count|sum|min|max|avg|round|now|age|coalesce|left|substr(ing)?|length|lower|upper|extract|cast|concat"
    r"|nullif|ifnull|greatest|least|floor|ceil|abs|to_char|right|using|by|then|else|when|having"
    r"|date_trunc|version|current_\w+|database|in|and|or|not|from|where|select|as|on|over|filter|exists|any|join"
    r"|pg_(size_pretty|(database|relation|total_relation|table|indexes)_size|is_in_recovery|blocking_pids"
    r"|postmaster_start_time|current_wal_lsn|wal_lsn_diff|last_(wal_(receive|replay)_lsn|xact_replay_timestamp))"
)


def _unquoted(found: re.Match[str]) -> str:
    return found[1] or " ~ "


def _calls_by_dot(statement: str, calls: Sequence[str]) -> bool:
    """In PostgreSQL, `select x.f from lower('text') x` calls f('text')."""
    values = {*calls, *re.findall(r"(?i)\)\s*+(?:with\s+ordinality\s+)?(?:as\s+)?(\w+)", statement)}
    qualifiers = re.findall(r"\b(\w++)\s*+\.", statement.lower())
    casts = "cast" in map(str.lower, calls)  # its result is named after the type
    return any(casts or name in map(str.lower, values) for name in qualifiers)


def check(text: str, argv: Sequence[str], context: Context) -> None:
    if _LISTING.fullmatch(text.strip()):
        return
    for statement in filter(None, map(str.strip, _QUOTED.sub(_unquoted, text).split(";"))):
        calls = re.findall(r"(?<![\w.])([\w.]++)\s*+\(", statement)
        if re.match(r"(?i)drop\s+(database|schema)\b", statement):
            context.add(Kind.DANGEROUS, f"destroys a database: {statement[:80]}", "sql", argv=argv)
        elif _CHANGE.match(statement):
            context.add(Kind.WRITE, f"changes a database: {statement[:80]}", "sql", argv=argv)
        elif (
            not _QUERY.fullmatch(statement)
            or _ACTS.search(statement)
            or _calls_by_dot(statement, calls)
            or not all(map(_CALLS.fullmatch, calls))
        ):
            context.add(
                Kind.UNKNOWN, f"runs SQL that is not known only to read: {statement[:80]}", "sql", argv=argv
            )
        elif _CREDENTIALS.search(statement):
            context.add(Kind.SECRET, "reads a database's accounts", "sql", argv=argv)
