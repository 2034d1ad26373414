"""What the front believes of its shards, and when. No cluster is needed."""

import contextlib
import random

import pytest

from tests.support import SECOND, T0
from tickstate.cluster.archive import Archive
from tickstate.cluster.board import Board, Card
from tickstate.cluster.clock import FollowingClock
from tickstate.engine import Engine
from tickstate.signals import Signal
from tickstate.store import Batch, Store
from tickstate.store.desk import Desk

BLANK = {"bid": None, "action": "none"}


def board_with(status="live", halts=None):
    board = Board(lambda name: None, lambda name, legs: (halts or {}).get(name))
    board.lay_out({"a": Card(0, "k", [], BLANK)}, epoch=1)
    board.begin(0, 1, [from_shard(5, status)])
    return board


def from_shard(seq, status="live"):
    return Signal("a", "k", 9, seq, T0, T0 + SECOND, status, "why", {"bid": seq, "action": "buy"})


def test_waiting_at_the_front_never_lengthens_a_signals_life():
    board = board_with()
    early, late = (board.read("a", T0 + ns) for ns in (SECOND - 1, SECOND))
    assert (early.status, early.expires_ns - early.ts_ns) == ("live", 1)
    assert (late.status, late.values) == ("stale", BLANK)


def test_an_answer_that_was_overtaken_is_dropped():
    board = board_with()
    board.take([from_shard(4)])
    assert board.read("a", T0).values["bid"] == 5


@pytest.mark.parametrize(("before", "meanwhile"), [("live", "stale"), ("halted", "halted")])
def test_a_lost_shards_signal_offers_nothing_to_act_on(before, meanwhile):
    board = board_with(before)
    board.set_trouble(0, "lost")
    signal = board.read("a", T0)
    assert (signal.status, signal.values) == (meanwhile, BLANK)
    board.begin(0, 2, [from_shard(1)])
    signal = board.read("a", T0)
    assert (signal.status, signal.epoch, signal.seq) == ("live", 2, 1)


def test_a_halt_holds_before_the_shard_knows_of_it():
    signal = board_with(halts={"a": "by hand"}).read("a", T0)
    assert (signal.status, signal.reason, signal.values) == ("halted", "by hand", BLANK)


@pytest.mark.parametrize("rate", [1 - 1e-4, 1.0, 1 + 1e-4])
def test_a_shards_clock_stays_just_behind_the_fronts_for_hours(rate, monkeypatch):
    front_ns, rng = T0, random.Random(1)
    monkeypatch.setattr("time.clock_gettime_ns", lambda source: int((front_ns - T0) * rate))
    clock = FollowingClock(T0)
    for _ in range(50_000):
        sent_ns = front_ns = front_ns + SECOND // 4
        front_ns += int(rng.expovariate(1 / 2e6))
        clock.follow(sent_ns)
        assert 0 <= front_ns - clock.now_ns() < 0.005 * SECOND


async def test_a_command_stays_stored_until_its_shards_have_saved_it(tmp_path):
    async def finish(shard):
        batch = Batch()
        batch.done_request = archive.mailboxes[shard][-1].id
        assert await archive.write_for(shard, batch) is None

    desk = Desk(tmp_path, ["a"])
    desk.ask("resume", "a")
    desk.ask("halt", "a")
    with Store(tmp_path) as store:
        archive = Archive(Engine({}), store)
        with contextlib.closing(archive.writer):
            resume, halt = store.requests()
            archive.post(resume, [0, 1], awaited=[0, 1])
            archive.post(halt, [0, 1], awaited=[])
            await archive.writer.flush()
            await finish(1)
            # Were the halt to leave first, a restart would repeat the resume and lift it.
            assert store.requests() == [resume, halt]
            await finish(0)
            assert store.requests() == []
