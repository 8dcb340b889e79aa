"""Which files are stores, and what becomes of those that are not."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from agent_rig import items, open_core

from everypath.adapters.agent import SqliteCore, StoreError


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


def assert_refused_and_untouched(path, message):
    before = contents(path.parent)
    with pytest.raises(StoreError, match=message) as raised:
        open_core(path)
    assert str(path) in str(raised.value)
    assert contents(path.parent) == before


def copy_as_after_a_crash(source, target):
    for suffix in "", "-wal", "-shm", "-journal":
        if os.path.exists(f"{source}{suffix}"):
            shutil.copy(f"{source}{suffix}", f"{target}{suffix}")


@pytest.mark.parametrize(
    "data", [b"\n", b"notes\n", b'{"items": []}' * 999, b"SQLite format 3\0", bytes(8192)], ids=len
)
def test_a_file_that_is_no_database_is_refused_and_left_as_it_was(path, data):
    path.write_bytes(data)
    assert_refused_and_untouched(path, "project store")


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_another_programs_database_is_left_as_it_was_journal_and_all(path, tmp_path_factory, mode):
    source = tmp_path_factory.mktemp("theirs") / "theirs.db"
    with closing(sqlite3.connect(source, isolation_level=None)) as db:
        db.executescript(f"""
            PRAGMA journal_mode = {mode}; PRAGMA user_version = 1; PRAGMA cache_size = 1;
            CREATE TABLE project (revision); BEGIN; INSERT INTO project VALUES (zeroblob(100000));
        """)
        copy_as_after_a_crash(source, path)
    assert len(contents(path.parent)) > 1
    assert_refused_and_untouched(path, "another program's file")


@pytest.mark.parametrize("checkpointed", [True, False])
def test_a_store_of_another_format_is_refused(path, checkpointed):
    open_core(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
        if not checkpointed:
            with pytest.raises(StoreError, match="of format 2; this version reads format 1"):
                open_core(path)
    assert_refused_and_untouched(path, "of format 2; this version reads format 1")


def test_a_store_that_was_cut_off_is_refused(path):
    open_core(path).close()
    os.truncate(path, 5000)
    assert_refused_and_untouched(path, "malformed")


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_not_a_regular_file_is_refused(path, make):
    make(path)
    with pytest.raises(StoreError, match="not a regular file"):
        open_core(path)


def test_a_store_is_created_only_on_request_and_in_a_folder_that_exists(path):
    with pytest.raises(StoreError, match="give `initial` to create one"):
        SqliteCore(path)
    with pytest.raises(StoreError, match="cannot be opened"):
        open_core(path / "below.db")
    with pytest.raises(TypeError, match="initial must be a dict or a list"):
        SqliteCore(path, initial="text")
    assert contents(path.parent) == {}


@pytest.mark.parametrize("name", [":memory:", "file:a?mode=ro#b %41.db", "плана 😀"])
def test_any_name_is_the_name_of_a_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with open_core(name) as core:
        core.edit("add", {"item": "a"})
    with SqliteCore(name) as core:
        assert items(core) == ["a"]
    assert list(contents(tmp_path)) == [name]


def test_many_may_create_one_store_at_once(path):
    def join(number):
        with open_core(path, busy_timeout_seconds=60) as core:
            core.edit("add", {"item": str(number)})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(join, range(8)))
    with open_core(path) as core:
        assert sorted(items(core)) == list("01234567")


def test_the_log_of_a_deleted_store_does_not_leak_into_a_new_one(path, tmp_path):
    with open_core(tmp_path / "old.db") as old:
        old.edit("add", {"item": "old"})
        copy_as_after_a_crash(tmp_path / "old.db", path)
    path.unlink()
    with open_core(path) as core:
        assert (items(core), core.history()) == ([], [])


def test_a_store_opens_after_a_crash_in_the_middle_of_a_checkpoint(path, tmp_path):
    with open_core(tmp_path / "live.db") as live:
        live.edit("add", {"item": "x" * 50_000})
        copy_as_after_a_crash(tmp_path / "live.db", path)
    with path.open("r+b") as file:
        file.write((tmp_path / "live.db").read_bytes()[:4096])
    with open_core(path) as core:
        assert items(core) == ["x" * 50_000]


def test_opening_a_store_twice_keeps_the_file_locks_of_the_first(path):
    """Without them, the next process to close the file would take itself for the last, and delete the log."""
    with open_core(path) as first:
        first.edit("add", {"item": "a"})
        open_core(path).close()
        visit = (
            "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('SELECT * FROM project'); db.close()"
        )
        subprocess.run([sys.executable, "-c", visit, path], check=True)
        assert os.path.exists(f"{path}-wal")
