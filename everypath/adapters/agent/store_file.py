"""The file of a project store: its format, and how it is recognised, created and opened."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from everypath.adapters.agent.errors import StoreError

APPLICATION_ID = int.from_bytes(b"evpa")
FORMAT_VERSION = 1

# The document has a table of its own, so that a heartbeat does not rewrite it.
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE project (revision INTEGER NOT NULL, agent TEXT, lock TEXT, renewed REAL, expiry REAL)",
    "CREATE TABLE document (body TEXT NOT NULL)",
    "CREATE TABLE history (revision INTEGER PRIMARY KEY, agent TEXT, command TEXT NOT NULL, arguments TEXT NOT NULL)",
    "INSERT INTO project (revision) VALUES (0)",
)
_LONGEST_BUSY_TIMEOUT = 2**31 // 1000


def open_store(path: Path, initial: bytes | None, timeout: float) -> sqlite3.Connection:
    """Connect to the store at `path`. With an `initial` document, a missing or empty file becomes one."""
    try:
        if path.exists() and (path.stat().st_size or not path.is_file()):
            _recognise(path)
        elif initial is None:
            raise StoreError(f"there is no project store at {path}; give `initial` to create one")
        patience = min(timeout, _LONGEST_BUSY_TIMEOUT)
        db = sqlite3.connect(path, timeout=patience, isolation_level=None, check_same_thread=False)
        try:
            _prepare(db, path, initial, timeout)
        except BaseException:
            db.close()
            raise
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"{path} cannot be opened as a project store: {error}") from error
    return db


def is_busy(error: sqlite3.OperationalError) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


def tries(seconds: float) -> Iterator[bool]:
    """One item for each try, with a growing pause between them. The last is true."""
    deadline, pause = time.monotonic() + seconds, 0.001
    while (left := deadline - time.monotonic()) > 0:
        yield False
        time.sleep(min(pause, left))
        pause = min(2 * pause, 0.05)
    yield True


def _recognise(path: Path) -> None:
    """Read the header and nothing else: an ordinary connection would roll back or checkpoint a stranger's journal.

    Not with `open`: closing any descriptor of a file drops the POSIX locks of this process's other connections.
    """
    if not path.is_file():
        raise StoreError(f"{path} is not a project store: it is not a regular file")
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as db:
        # During a checkpoint the header counts pages that the file lacks, which otherwise reads as corruption.
        db.execute("PRAGMA writable_schema = ON")
        _check_format(db, path)


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise StoreError(f"{path} is not a project store: it is another program's file")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version != FORMAT_VERSION:
        raise StoreError(f"{path} is a project store of format {version}; this version reads format {FORMAT_VERSION}")


def _prepare(db: sqlite3.Connection, path: Path, initial: bytes | None, timeout: float) -> None:
    db.execute("PRAGMA fullfsync = ON")  # without it, macOS leaves a commit in the drive's cache
    if _is_blank(db):
        if initial is None:
            raise StoreError(f"the creation of {path} was cut short; give `initial` to create it again")
        with db:
            db.execute("BEGIN IMMEDIATE")
            if _is_blank(db):
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO document VALUES (CAST(? AS TEXT))", (initial,))
    _check_format(db, path)
    # Only now, so that the header is in the file itself. SQLite does not wait for the lock that this takes.
    for last in tries(timeout):
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if last or not is_busy(error):
                raise


def _is_blank(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchone() is None
