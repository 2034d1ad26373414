"""The files of a state folder: their format, their lock, and what to do when one is damaged."""

import contextlib
import errno
import os
import sqlite3
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from tickstate.errors import TickstateError

FORMAT = 1
DATABASE, LAST_GOOD, LOCK = "state.sqlite", "last-good.sqlite", "lock"

_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE checkpoints (
    name TEXT, subject TEXT, saved_ns INTEGER, crc INTEGER, state BLOB, PRIMARY KEY (name, subject)
);
CREATE TABLE inputs (id INTEGER PRIMARY KEY, key TEXT NOT NULL);
CREATE TABLE journal (id INTEGER PRIMARY KEY, ts_ns INTEGER, name TEXT, kind TEXT, text TEXT);
CREATE INDEX journal_by_kind ON journal (kind, id);
CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, verb TEXT, name TEXT, reason TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class StoreError(TickstateError):
    """The state folder cannot be used."""


class InUseError(StoreError):
    """Another process owns the state folder."""


class DamagedError(StoreError):
    """A file does not hold what was written to it."""


@contextlib.contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn the errors of SQLite and of the disk into ones that a user can act on."""
    try:
        yield
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        is_bad_text = isinstance(error, UnicodeDecodeError) or "Could not decode" in str(error)
        if code in _DAMAGE or is_bad_text or str(error).startswith(("no such", "unsupported")):
            raise DamagedError(f"the state in {folder} is damaged: {error}") from None
        if code == sqlite3.SQLITE_FULL or getattr(error, "errno", 0) == errno.ENOSPC:
            raise StoreError(f"cannot save state in {folder}: the disk is full") from None
        cause = getattr(error, "strerror", error)
        hint = "; is the disk full?" if code == sqlite3.SQLITE_IOERR else ""
        raise StoreError(f"cannot use the state folder {folder}: {cause}{hint}") from None


def lock(folder: Path, wait_s: float) -> sqlite3.Connection:
    """Own the folder until the connection is closed, or the process ends in whatever way."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    connection = sqlite3.connect(folder / LOCK, timeout=wait_s, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        connection.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            os.truncate(folder / LOCK, 0)
            return lock(folder, wait_s)
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise InUseError(
            f"another tickstate is running on {folder}; stop it, or choose another state_dir"
        ) from None
    return connection


def connect(path: Path) -> sqlite3.Connection:
    # Statements come in every length, and a cache of them would hold megabytes.
    connection = sqlite3.connect(path, timeout=10.0, check_same_thread=False, cached_statements=0)
    try:
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise StoreError(
                f"{path} has format {version}, from a newer tickstate; this one reads up to "
                f"{FORMAT}. Upgrade tickstate, or choose another state_dir"
            )
        connection.execute("PRAGMA synchronous = FULL")
        # Little is read back, and a larger cache only fills slowly with the journal.
        connection.execute("PRAGMA cache_size = -64")
    except BaseException:
        connection.close()
        raise
    return connection


def open_or_recover(folder: Path) -> tuple[sqlite3.Connection, list[str]]:
    """The database of a folder that the caller has locked, and what had to be done to get it."""
    path, last_good, notes = folder / DATABASE, folder / LAST_GOOD, []
    if path.exists() and (damage := _damage(path, may_be_new=not last_good.exists())):
        notes.append(f"{path} is damaged ({damage}); it is now in {_set_aside(path)}")
    if not path.exists() and last_good.exists():
        if damage := _damage(last_good, may_be_new=False):
            notes.append(f"{last_good} is damaged ({damage}); it is now in {_set_aside(last_good)}")
        else:
            age_s = max(time.time() - last_good.stat().st_mtime, 0.0)
            _copy(last_good, path)
            notes.append(f"using the last good copy of the state, made {age_s:.0f} s ago")
    if notes and not path.exists():
        notes.append("there is no good copy: starting with nothing learned, and no halts")
    connection = connect(path)
    connection.execute("PRAGMA journal_mode = WAL")
    if connection.execute("PRAGMA user_version").fetchone() == (0,):
        connection.executescript(_SCHEMA)
    return connection, notes


def keep_good_copy(folder: Path) -> None:
    _copy(folder / DATABASE, folder / LAST_GOOD)


def require(path: Path) -> None:
    """SQLite goes on writing to a file that has been removed."""
    if not path.exists():
        raise DamagedError(f"{path} has been removed")


def checksum(name: str, subject: str, saved_ns: int, state: bytes) -> int:
    return zlib.crc32(state, zlib.crc32(f"{name} {subject} {saved_ns}".encode()))


def _copy(source: Path, target: Path) -> None:
    """It reads every row, so it fails on a damaged source; the target is replaced only whole."""
    partial = target.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        require(source)
        with contextlib.closing(connect(source)) as connection:
            connection.execute("VACUUM INTO ?", [str(partial)])
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _damage(path: Path, may_be_new: bool) -> str | None:
    # Read only, so that a damaged file and its log are left as they were found.
    uri = f"{path.resolve().as_uri()}?mode=ro"
    try:
        with explained(path.parent), contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                return None
            if version < 1:
                is_empty = not database.execute("SELECT 1 FROM sqlite_master").fetchone()
                return None if is_empty and may_be_new else "it holds no state"
            if (verdict := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                return str(verdict).splitlines()[-1]
            rows = database.execute("SELECT crc, name, subject, saved_ns, state FROM checkpoints")
            if any(type(row[-1]) is not bytes or crc != checksum(*row) for crc, *row in rows):
                return "a checkpoint has the wrong checksum"
            database.execute("SELECT * FROM inputs").fetchall()
            for [value] in database.execute("SELECT value FROM facts"):
                unseal(value)
    except DamagedError as error:
        return str(error).partition("damaged: ")[2]
    return None


def seal(text: str) -> str:
    return f"{zlib.crc32(text.encode())} {text}"


def unseal(sealed: str) -> str:
    text = str(sealed).partition(" ")[2]
    if seal(text) != sealed:
        raise DamagedError("the state is damaged: the halts or the epoch have the wrong checksum")
    return text


def _set_aside(path: Path) -> Path:
    aside = Path(tempfile.mkdtemp(prefix=time.strftime("damaged-%Y%m%d-%H%M%S-"), dir=path.parent))
    # The log goes first, so that a crash cannot leave it beside another database.
    for suffix in ("-shm", "-wal", ""):
        with contextlib.suppress(FileNotFoundError):
            path.with_name(path.name + suffix).rename(aside / (path.name + suffix))
    return aside
