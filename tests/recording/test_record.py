"""`run --record`, and the replay of what it wrote."""

import contextlib
import errno
import json
import threading
from pathlib import Path

import msgspec
import pytest

from tests.connectors.recorded_venue import recorded
from tests.recording import fixture
from tests.store.running import Process, X, ask, fill, ledger, measured, push, settings_in
from tests.support import SECOND, tickstate, until
from tickstate.cli.recording_files import open_recordings
from tickstate.daemon import Daemon, recorder
from tickstate.errors import InputError
from tickstate.research.replay import Replay
from tickstate.run_format import FORMAT, MAGIC
from tickstate.settings import load_settings, parse_settings
from tickstate.signals import Inventory
from tickstate.simulator.demo import demo_venues
from tickstate.ticks import KIND, NOTICE

FIXTURES = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(autouse=True)
def _quick_writes(monkeypatch):
    monkeypatch.setattr(recorder, "WRITE_EVERY_S", 0.02)


@contextlib.asynccontextmanager
async def recording(settings, folder, heard=None):
    daemon = Daemon(settings, record=folder / "run")
    if heard is not None:
        daemon.engine.on_signal(heard.append)
    async with daemon.running():
        yield daemon


def replayed(settings, *paths, as_run=True):
    replay, heard = Replay(settings, open_recordings(list(map(str, paths))), as_run), []
    replay.engine.on_signal(heard.append)
    return replay, {summary.last.name: summary for summary in replay.run()}, heard


def files(folder):
    return sorted((folder / "run").iterdir())


async def test_a_run_with_every_event_replays_to_the_very_same_signals(tmp_path, monkeypatch):
    async def flow():
        feeds = [m.feed for name, m in daemon.engine.markets.items() if name != X]
        before = [feed.quotes + feed.repeated for feed in feeds]
        await until(lambda: all(f.quotes + f.repeated > n for f, n in zip(feeds, before)))  # noqa: B905
        await push(daemon, 1, 2)

    monkeypatch.setattr(recorder, "FILE_S", 0.7)
    live = []
    async with demo_venues() as table:
        table |= {"http": {"listen": "127.0.0.1:0"}}
        table["strategies"] = table["strategies"] | {"a": ledger()}
        first = parse_settings(table, tmp_path)
        table["strategies"] = table["strategies"] | {"a": ledger(half_life_s=5.0), "b": ledger()}
        del table["strategies"]["btc"]
        second = parse_settings(table, tmp_path)
        async with recording(first, tmp_path, live) as daemon:
            await flow()
            await daemon.send("pepe", Inventory(position=1e6))
            for _ in range(2):
                await daemon.send("a", fill("1"))
            with pytest.raises(InputError):
                await daemon.send("btc", Inventory(position=float("inf")))
            await ask(tmp_path, "halt", "usdc", "to be kept")
            daemon._on_pause(daemon.clock(), 2 * SECOND)
            await flow()
            await push(daemon, 13)
            await ask(tmp_path, "resume", "a")
            await daemon.reload(second)
            await flow()
            await ask(tmp_path, "reset", "b")
            await flow()
        async with recording(second, tmp_path, live) as daemon:
            await flow()
            await daemon.send("a", fill("1"))
            await daemon.send("a", fill("2"))
            await until(lambda: len(files(tmp_path)) > 4)
        secrets = [table["pools"]["usdc-usdt"]["rpc_url"], table["venues"]["bybit"]["ws_url"]]
    assert {s.status for s in live} >= {"live", "stale", "halted", "warming"}
    for settings in (first, second):
        replay, summaries, heard = replayed(settings, *files(tmp_path)[::-1])
        assert replay.is_as_run
        assert heard == live
    assert summaries["a"].last.values["fills"] == 2
    assert summaries[X].accepted == 11
    headings = str(open_recordings([str(tmp_path / "run")])[0].headings)
    assert not any(url in headings for url in secrets)


async def test_a_run_on_ccxt_with_books_replays_to_the_same_signals(tmp_path):
    legs, live = ["okx:BTC/USDT", "okx:UNI/USD:UNI"], []
    async with recorded("okx_20220513") as (venue, venues):
        table = {"venues": venues, "http": {"listen": "127.0.0.1:0"}}
        table["strategies"] = {"a": ledger(legs[0], depth=True), "b": ledger(legs[1], depth=True)}
        settings = parse_settings(table, tmp_path)
        async with recording(settings, tmp_path, live) as daemon:
            await until(lambda: len(venue.subscriptions) >= 4)
            await venue.play(venue.frames)
            await until(lambda: all(m.feed.quotes for m in daemon.engine.markets.values()))
    assert replayed(settings, tmp_path / "run")[2] == live


async def test_a_killed_run_replays_to_what_its_subscriber_heard(tmp_path):
    def said(signal):
        return signal["name"], signal["epoch"], signal["seq"], signal["values"].get("mean")

    def replay_so_far():
        with contextlib.suppress(InputError):  # nothing has been written yet
            signals = replayed(load_settings(process.config), tmp_path / "run")[2]
            return {said(msgspec.to_builtins(signal)) for signal in signals}
        return set()

    process, heard = Process(tmp_path, strategies={"a": ledger()}), []
    for life in range(2):
        async with process.running("--record", tmp_path / "run"):
            await process.post(X, type="value", value=life)
            heard.append(said(await process.read("a")))
            await until(lambda: heard[-1] in replay_so_far())
    assert [mean for *_, mean in heard] == [0.0, 0.5]
    assert set(heard) <= replay_so_far()


async def test_other_settings_get_the_same_ticks_inputs_and_first_state(tmp_path):
    async with Daemon(settings_in(tmp_path)).running() as daemon:
        await push(daemon, 1, 2)
    async with recording(settings_in(tmp_path), tmp_path) as daemon:
        await push(daemon, 3)
        await daemon.send("a", fill())
    other = settings_in(tmp_path, {"a": ledger(limit=50.0), "new": ledger()})
    replay, summaries, _ = replayed(other, tmp_path / "run")
    values = summaries["a"].last.values
    assert not replay.is_as_run
    assert (values["limit"], values["mean"], values["fills"]) == (50.0, 2.0, 1)
    assert summaries["new"].last.values["mean"] == 3.0
    _, summaries, _ = replayed(other, f"{X}={tmp_path / 'run'}")
    assert (summaries["a"].last.values["mean"], summaries["a"].last.values["fills"]) == (3.0, 0)


async def test_a_later_file_plays_without_those_before_it(tmp_path):
    async with recording(settings_in(tmp_path), tmp_path) as daemon:
        await push(daemon, 1, 2)
        await ask(tmp_path, "halt", "a")
        daemon.engine.next_part()
        await push(daemon, 6)
    _, summaries, heard = replayed(settings_in(tmp_path), files(tmp_path)[1])
    assert summaries["a"].last.values["mean"] == 3.0
    assert "live" not in {signal.status for signal in heard if signal.name == "a"}


@pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)
def test_every_format_ever_written_opens(folder, tmp_path):
    assert FIXTURES[-1].name == f"format-{FORMAT}"
    replay, summaries, _ = replayed(fixture.settings(tmp_path), folder)
    market, maker = summaries[fixture.BTC], summaries["mm"].last
    assert replay.is_as_run
    assert (market.accepted, market.rejected["malformed"]) == (21, 1)
    assert market.last.values["mid"] == 109.5
    assert summaries[fixture.X].last.values["price"] == 4.5
    assert (maker.reason, maker.values["inventory"]) == ("rate decision", 0.25)
    batch = next(open_recordings([str(folder)])[0].batches(lambda name: 0))
    indexes = batch.numbers[batch.keys[:, KIND] == NOTICE, 0]
    assert [batch.notices[int(index)] for index in indexes] == fixture.NOTICES


def test_a_file_cut_anywhere_reads_up_to_the_cut(tmp_path):
    def rows(data):
        path.write_bytes(data)
        try:
            [run] = open_recordings([str(path)])
        except InputError as error:
            if "holds nothing" not in str(error):
                raise
            return 0
        return sum(len(batch.keys) for batch in run.with_events(lambda name: 0))

    whole, path = min(FIXTURES[-1].iterdir()).read_bytes(), tmp_path / "a.ticks"
    for zeros in (b"", bytes(5000)):
        counts = [rows(whole[:size] + zeros) for size in range(len(whole) + 1)]
        assert counts == sorted(counts)
        assert len(set(counts)) == 3
    with pytest.raises(InputError, match="is damaged"):
        rows(whole[:-200] + b"!" + whole[-199:])
    with pytest.raises(InputError, match="newer format"):
        rows(whole.replace(MAGIC + b"%d" % FORMAT, MAGIC + b"%d" % (FORMAT + 1)))


@pytest.mark.parametrize("trouble", ["full", "nearly full", "hanging"])
async def test_a_bad_disk_loses_only_the_recording(tmp_path, monkeypatch, caplog, trouble):
    def append(self, file, data):
        if trouble == "full" and not is_well.is_set():
            file.write(data[:9])
            raise OSError(errno.ENOSPC, "No space left on device")
        is_well.wait(60 if trouble == "hanging" else 0)
        real_append(self, file, data)

    def lost():
        return measured(daemon, "tickstate_record_lost_events")[()]

    real_append, is_well = recorder.Recorder._append, threading.Event()
    is_well.set()
    monkeypatch.setattr(recorder.Recorder, "_append", append)
    monkeypatch.setattr(recorder, "RETRY_S", 0.1)
    async with recording(settings_in(tmp_path), tmp_path) as daemon:
        await until(lambda: measured(daemon, "tickstate_record_written_bytes")[()])
        with monkeypatch.context() as patch:
            patch.setattr(recorder, "MOST_WAITING_BYTES", 0 if trouble == "hanging" else 2**20)
            patch.setattr(recorder, "LEAST_FREE_BYTES", 2**70 * (trouble == "nearly full"))
            is_well.clear()
            while not lost():
                await push(daemon, 1)
            assert daemon.read("a").status == "live"
        is_well.set()
        await until(lambda: "recording works again" in caplog.text)
        await push(daemon, 7)
        live = daemon.read("a").values
    assert caplog.text.count("has stopped") == 1
    _, summaries, _ = replayed(settings_in(tmp_path), tmp_path / "run")
    assert summaries["a"].last.values["mean"] == live["mean"]


def test_more_ticks_than_the_tape_holds(tmp_path):
    class Log:
        begin = write = lambda self, item: items.append(item)

    items = []
    engine = recorder.RecordingEngine(fixture.settings(tmp_path), Log())
    engine.adopt(engine.wiring, 1, lambda name: None)
    for step in range(40_000):
        engine.sink().trade(0, 2 + step, 100.0, float(step), 1, 0)
        if step % 1638 == 0:
            engine.notice(2 + step, fixture.NOTICES[0])
    engine.drain()
    sizes = [size for b in items[1:] for size in b.numbers[b.keys[:, KIND] != NOTICE, 1]]
    assert sizes == list(range(40_000))
    for batch in items[1:]:
        assert list(batch.numbers[batch.keys[:, KIND] == NOTICE, 0]) == [*range(len(batch.notices))]


def test_the_commands_record_replay_and_report(tmp_path):
    config, run, out = tmp_path / "bot.toml", tmp_path / "run", tmp_path / "out.jsonl"
    config.write_text("")
    demo = tickstate("demo", "--duration", 2, "--listen", "127.0.0.1:0", "--record", run)
    assert demo.returncode == 0, demo.stderr
    done = tickstate("replay", config, run, "--out", out, "--report", tmp_path / "r.html")
    assert done.returncode == 0, done.stderr
    assert "may differ" in done.stdout
    assert "pool:usdc-usdt" in {json.loads(line)["name"] for line in out.read_text().splitlines()}
    refused = tickstate("replay", config, run, "--out", min(run.iterdir()))
    assert (refused.returncode, "would overwrite" in refused.stderr) == (2, True)
