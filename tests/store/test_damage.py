"""A state folder that is damaged, full, too new or taken."""

import contextlib
import random
import shutil
import sqlite3

import pytest

from tests.store.running import ask, daemon_in, fill, measured, push
from tickstate.store import Store, StoreError


@pytest.fixture
async def database(tmp_path):
    async with daemon_in(tmp_path) as daemon:
        await push(daemon, 1, 2, 6)
        await ask(tmp_path, "halt", "a")
    return tmp_path / "state" / "state.sqlite"


DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: b"x" * len(data),
    "a checkpoint": lambda data: data.replace(b"ticks", b"tacks"),
    "a halt": lambda data: data.replace(b'{"a": "halted', b'{"b": "halted'),
}


@pytest.mark.parametrize("how", DAMAGE)
async def test_a_damaged_store_is_set_aside_and_the_good_copy_used(tmp_path, database, caplog, how):
    damaged = DAMAGE[how](database.read_bytes())
    database.write_bytes(damaged)
    async with daemon_in(tmp_path) as daemon:
        assert (daemon.read("a").status, daemon.read("a").values["mean"]) == ("halted", 3.0)
    [aside] = database.parent.glob("damaged-*/state.sqlite")
    assert aside.read_bytes() == damaged
    assert "using the last good copy" in caplog.text


def test_no_flipped_byte_gives_other_state_or_a_traceback(tmp_path, database):
    def contents(folder):
        with Store(folder) as store:
            return store.checkpoints(["a"]), store.fact("halts", {}), store.requests()

    expected, data, rng = contents(database.parent), database.read_bytes(), random.Random(1)
    used = [place for place, byte in enumerate(data) if byte]
    for place in [*range(16, 60, 3), *rng.sample(used, 100)]:
        folder = shutil.copytree(database.parent, tmp_path / "copy")
        flipped = bytes([data[place] ^ 1 << rng.randrange(8)])
        (folder / database.name).write_bytes(data[:place] + flipped + data[place + 1 :])
        assert contents(folder) == expected, place
        shutil.rmtree(folder)


async def test_with_no_good_copy_it_starts_empty_and_says_so(tmp_path, database, caplog):
    for path in database.parent.iterdir():
        path.write_bytes(b"x" * 5000)
    async with daemon_in(tmp_path) as daemon:
        assert daemon.read("a").values["ticks"] == 0
    assert len(list(database.parent.glob("damaged-*/*.sqlite"))) == 2
    assert "nothing learned, and no halts" in caplog.text


async def test_a_folder_removed_while_it_runs_is_written_again(tmp_path, database):
    async with daemon_in(tmp_path) as daemon:
        await daemon.send("a", fill("1"))
        shutil.rmtree(database.parent, ignore_errors=True)
        await daemon.send("a", fill("2"))
        assert measured(daemon, "tickstate_checkpoint_failures")[()]
        with pytest.raises(StoreError, match="another tickstate is running"):
            Store(database.parent, wait_s=0)
    async with daemon_in(tmp_path) as daemon:
        await daemon.send("a", fill("1"))
        assert (daemon.read("a").status, daemon.read("a").values["fills"]) == ("halted", 2)


async def test_a_newer_format_is_refused_and_left_alone(tmp_path, database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = database.read_bytes()
    with pytest.raises(StoreError, match="format 99, from a newer tickstate"):
        async with daemon_in(tmp_path):
            pass
    assert database.read_bytes() == before


async def test_a_second_daemon_is_refused(tmp_path):
    async with daemon_in(tmp_path):
        with pytest.raises(StoreError, match="another tickstate is running"):
            async with daemon_in(tmp_path):
                pass


async def test_a_full_disk_acknowledges_nothing_and_stops_no_signal(tmp_path, caplog):
    async def allow_pages(count):
        writer = daemon._keeper.writer
        limit = f"PRAGMA max_page_count = {count}"
        await writer.call(lambda: writer.store._database.execute(limit).fetchall())

    async def send_fills():
        for number in range(200):
            await daemon.send("a", fill(f"{number:0100}"))

    async with daemon_in(tmp_path) as daemon:
        await allow_pages(1)
        with pytest.raises(StoreError, match="the disk is full; send it again with the same id"):
            await send_fills()
        assert measured(daemon, "tickstate_checkpoint_failures")[()] >= 1
        assert "the disk is full; signals go on" in caplog.text
        await allow_pages(10**6)
        await send_fills()
    async with daemon_in(tmp_path) as daemon:
        assert daemon.read("a").values["fills"] == 200
