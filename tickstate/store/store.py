"""The state folder as its owner reads and writes it."""

import itertools
import json
import sqlite3
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from tickstate.engine.inputs import MOST_INPUT_KEYS
from tickstate.engine.memory import Checkpoint
from tickstate.store import database
from tickstate.store.database import explained
from tickstate.store.desk import Entry, Request

# Of each kind, so that a flapping status cannot push out the inputs and actions.
MOST_JOURNAL_ENTRIES = 50_000
_ROWS_A_STATEMENT = 500


class Batch:
    """Changes that reach the disk together or not at all."""

    def __init__(self) -> None:
        self.forgotten: set[str] = set()
        self.checkpoints: dict[tuple[str, str], tuple[str, str, int, int, bytes]] = {}
        self.input_keys: deque[str] = deque(maxlen=MOST_INPUT_KEYS)
        self.journal: deque[Entry] = deque(maxlen=MOST_JOURNAL_ENTRIES)
        self.facts: dict[str, Any] = {}
        self.done_request = 0

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def add(self, checkpoint: Checkpoint) -> None:
        name, subject, saved_ns = checkpoint.name, checkpoint.subject, checkpoint.saved_ns
        crc = database.checksum(name, subject, saved_ns, checkpoint.state)
        self.checkpoints[name, subject] = name, subject, saved_ns, crc, checkpoint.state

    def forget(self, name: str) -> None:
        self.forgotten.add(name)
        self.checkpoints = {key: row for key, row in self.checkpoints.items() if key[0] != name}

    def absorb(self, later: "Batch") -> None:
        for name in later.forgotten:
            self.forget(name)
        self.checkpoints |= later.checkpoints
        self.input_keys += later.input_keys
        self.journal += later.journal
        self.facts |= later.facts
        self.done_request = max(self.done_request, later.done_request)


class Store:
    """Locks the folder until it is closed. `notes` says what recovery did. One thread at a time."""

    def __init__(self, folder: str | Path, wait_s: float = 1.0) -> None:
        self.folder = Path(folder).absolute()
        self._copying = threading.Lock()
        with explained(self.folder):
            self._lock = database.lock(self.folder, wait_s)
            try:
                self._database, self.notes = database.open_or_recover(self.folder)
            except BaseException:
                self._lock.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._database.close()
        self._lock.close()

    def recover(self) -> list[str]:
        """Open the database anew after it was found damaged."""
        with explained(self.folder):
            self._database.close()
            if not (self.folder / database.LOCK).exists():
                self._lock.close()
                self._lock = database.lock(self.folder, 0.0)
            self._database, notes = database.open_or_recover(self.folder)
        return notes

    def fact(self, key: str, default: Any) -> Any:
        rows = self._read("SELECT value FROM facts WHERE key = ?", key)
        return json.loads(database.unseal(rows[0][0])) if rows else default

    def checkpoints(self, names: Iterable[str]) -> dict[str, list[Checkpoint]]:
        """Each signal's checkpoints, one for each subject that it has had, newest first."""
        found: dict[str, list[Checkpoint]] = {}
        for row in self._read(
            "SELECT name, subject, saved_ns, state FROM checkpoints"
            " WHERE name IN (SELECT value FROM json_each(?)) ORDER BY saved_ns DESC",
            json.dumps(list(names)),
        ):
            found.setdefault(row[0], []).append(Checkpoint(*row))
        return found

    def input_keys(self) -> list[str]:
        rows = self._read("SELECT key FROM inputs ORDER BY id")
        return [key for [key] in rows[-MOST_INPUT_KEYS:]]

    def requests(self) -> list[Request]:
        rows = self._read("SELECT verb, name, reason, id FROM requests ORDER BY id")
        return [Request(*row) for row in rows]

    def write(self, batch: Batch) -> None:
        """Once this returns, the batch outlives the process and a loss of power."""
        facts = [(key, database.seal(json.dumps(value))) for key, value in batch.facts.items()]
        with explained(self.folder), self._database as transaction:
            for name in batch.forgotten:
                transaction.execute("DELETE FROM checkpoints WHERE name = ?", [name])
            _insert(transaction, "checkpoints", list(batch.checkpoints.values()))
            _insert(transaction, "inputs (key)", [(key,) for key in batch.input_keys])
            _insert(transaction, "journal (ts_ns, name, kind, text)", list(batch.journal))
            _insert(transaction, "facts", facts)
            if batch.done_request:
                transaction.execute("DELETE FROM requests WHERE id <= ?", [batch.done_request])
            database.require(self.folder / database.DATABASE)

    def cancel_resets(self, names: Iterable[str]) -> None:
        with explained(self.folder), self._database as transaction:
            statement = "DELETE FROM requests WHERE verb = 'reset' AND name = ?"
            transaction.executemany(statement, [(name,) for name in names])

    def trim(self) -> None:
        """Drop the oldest input ids and journal entries."""
        with explained(self.folder), self._database as transaction:
            transaction.execute(
                "DELETE FROM inputs WHERE id <= (SELECT max(id) FROM inputs) - ?", [MOST_INPUT_KEYS]
            )
            for [kind] in transaction.execute("SELECT DISTINCT kind FROM journal").fetchall():
                transaction.execute(
                    "DELETE FROM journal WHERE kind = :kind AND id <= (SELECT id FROM journal"
                    " WHERE kind = :kind ORDER BY id DESC LIMIT 1 OFFSET :most)",
                    {"kind": kind, "most": MOST_JOURNAL_ENTRIES},
                )

    def keep_good_copy(self) -> None:
        """It has a connection of its own, so another thread may write meanwhile."""
        with self._copying, explained(self.folder):
            database.keep_good_copy(self.folder)

    def _read(self, query: str, *arguments: object) -> list[Any]:
        with explained(self.folder):
            return self._database.execute(query, arguments).fetchall()


def _insert(transaction: sqlite3.Connection, table: str, rows: Sequence[Sequence[Any]]) -> None:
    """Few statements, because after each one a busy tick path keeps the interpreter for 5 ms."""
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        statement = f"INSERT OR REPLACE INTO {table} VALUES {marks}"
        transaction.execute(statement, list(itertools.chain.from_iterable(some)))
