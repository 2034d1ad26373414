"""The state folder as a command sees it, whether or not a daemon owns it."""

import contextlib
import difflib
import logging
import sqlite3
import time
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from tickstate.errors import InputError
from tickstate.store import database
from tickstate.store.database import InUseError, StoreError, explained
from tickstate.ticks import Instrument

ALL = "*"
Verb = Literal["halt", "resume", "reset"]
Kind = Literal["status", "action", "input", "value", "event"]

_POLL_S, _PATIENCE_S = 0.03, 30.0

log = logging.getLogger(__name__)


class Request(NamedTuple):
    """It waits in the store until a daemon has carried it out."""

    verb: Verb
    name: str
    reason: str
    id: int = 0

    @property
    def command(self) -> str:
        return f"tickstate {self.verb} {'--all' if self.name == ALL else self.name}"


class Entry(NamedTuple):
    """A line of the journal."""

    ts_ns: int
    name: str
    kind: Kind
    text: str


class Desk:
    """`named` are the signals of the settings, if the command has been given them."""

    def __init__(self, folder: Path, named: Collection[str] = ()) -> None:
        if not named and not (folder / database.DATABASE).exists():
            raise InputError(
                f"there is no state in {folder.absolute()}; name the settings file with --config"
            )
        self.folder, self._named = folder.absolute(), named

    def ask(self, verb: Verb, name: str, reason: str = "") -> bool:
        """Gives True once a daemon has done it, or False if none runs: the next will, at start."""
        with explained(self.folder), contextlib.ExitStack() as stack:
            if is_owner := self._try_to_own(stack):
                connection, notes = database.open_or_recover(self.folder)
                for note in notes:
                    log.error("%s", note)
            else:
                connection = database.connect(self.folder / database.DATABASE)
            stack.callback(connection.close)
            name = name if name == ALL else self._known(connection, name)
            with connection:
                statement = "INSERT INTO requests (verb, name, reason) VALUES (?, ?, ?)"
                number = connection.execute(statement, [verb, name, reason]).lastrowid
            deadline_s = time.monotonic() + _PATIENCE_S
            while connection.execute("SELECT 1 FROM requests WHERE id = ?", [number]).fetchall():
                if is_owner or self._try_to_own(stack):
                    database.keep_good_copy(self.folder)
                    return False
                if time.monotonic() > deadline_s:
                    raise StoreError(f"the daemon has not answered; it will {verb} when it can")
            return True

    def journal(self, name: str | None, kind: Kind | None, count: int) -> list[Entry]:
        """The last entries, oldest first."""
        path = self.folder / database.DATABASE
        if not path.exists():
            return []
        with explained(self.folder), contextlib.closing(database.connect(path)) as connection:
            rows = connection.execute(
                "SELECT ts_ns, name, kind, text FROM journal WHERE coalesce(name = ?, 1)"
                " AND coalesce(kind = ?, 1) ORDER BY id DESC LIMIT ?",
                [name and self._known(connection, name), kind, count],
            )
            return [Entry(*row) for row in reversed(rows.fetchall())]

    def _try_to_own(self, stack: contextlib.ExitStack) -> bool:
        try:
            stack.callback(database.lock(self.folder, _POLL_S).close)
        except InUseError:
            return False
        return True

    def _known(self, connection: sqlite3.Connection, name: str) -> str:
        name = Instrument.parse(name).id if ":" in name else name.strip()
        names = {*self._named, *(n for [n] in connection.execute("SELECT name FROM checkpoints"))}
        if name in names:
            return name
        nearest = difflib.get_close_matches(name.lower(), names, n=1)
        hint = f"; did you mean {nearest[0]}?" if nearest else ""
        raise InputError(f"no signal in {self.folder} is named {name!r}{hint}")
