"""The lasting record of each approved change."""

import secrets
import time
from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter

from handrail.errors import HandrailError
from handrail.script import Script
from handrail.store.database import Database
from handrail.store.preview import FileChange
from handrail.store.request import UNREPORTED_AFTER, State
from handrail.verdict import Effect


@dataclass
class Change:
    caller: str
    host: str
    login: str
    script: Script
    timeout: int
    effects: tuple[Effect, ...]
    route: str  # how it was approved
    as_root: bool
    request: str  # the start of its token, as in the audit log
    id: str = field(default_factory=lambda: f"c-{secrets.token_hex(4)}")
    started: float = field(default_factory=time.time)
    state: State = State.EXECUTING
    files: tuple[FileChange, ...] = ()  # what really changed, among the files that were watched
    files_unlisted: int = 0  # how many more did
    files_complete: bool = False  # a whole rehearsal foresaw each file that its file commands touched
    lasting: tuple[str, ...] = ()  # the actions that undo cannot reverse
    store: str = ""  # the directory on the host that holds its saved files
    undoes: str = ""
    undone_by: str = ""
    verify: str = ""  # a read-only bash script that must succeed once the change has run

    @property
    def description(self) -> str:
        return self.script.description


class Changes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, change: Change) -> None:
        with self._database.writing(durable=True) as connection:
            row = (change.id, change.caller, change.host, _codec().dump_json(change))
            connection.execute(
                "INSERT INTO changes VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
                row,
            )

    def get(self, id: str, caller: str | None) -> Change:
        """Another caller's change is as good as none. None stands for the person who owns the store."""
        if not (found := self._select(caller, "id = ?", id.strip().lower())):
            raise HandrailError(f"No change has the id {id[:40]!r}. list_changes gives the ids.")
        return found[0]

    def of(self, caller: str | None, host: str | None = None, most: int = 200) -> list[Change]:
        """Newest first."""
        return self._select(caller, "host = coalesce(?, host)", host, most)

    def _select(self, caller: str | None, condition: str, value: str | None, most: int = 1) -> list[Change]:
        query = f"SELECT body FROM changes WHERE caller = coalesce(?, caller) AND {condition}"
        with self._database.reading() as connection:
            rows = connection.execute(f"{query} ORDER BY rowid DESC LIMIT ?", (caller, value, most))
            changes = [_codec().validate_json(body) for (body,) in rows]
        for change in changes:
            if (
                change.state is State.EXECUTING
                and time.time() > change.started + change.timeout + UNREPORTED_AFTER
            ):
                change.state = State.UNKNOWN
        return changes


@cache
def _codec() -> TypeAdapter[Change]:
    return TypeAdapter(Change)
