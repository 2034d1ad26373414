"""Each of the simulator's faults, through the running daemon.

The faults of a test run side by side, each with its own daemon, since they mostly wait.
"""

import asyncio
import contextlib
import time

import pytest

from tests.connectors.venue_support import FOUR, busy_market, measured, wanting_books
from tests.support import daemon_on, playing, until
from tickstate.simulator.faults import FAULTS
from tickstate.ticks import Depth, FeedStatus

SPOT, PERP, BYBIT_SPOT, BYBIT_PERP = FOUR
# For each fault: the reason that must be given, and whether the socket is lost. A stream may
# be cured before its signal is stale, so the pauses, which nothing cures, check those reasons.
EXPECTED = {
    "mute_socket": ("no data", True),
    "half_open": (None, True),
    "silent_quotes": (None, False),
    "silent_trades": (None, False),
    "silent_depth": (None, False),
    "paused_quotes": ("no data for", False),
    "paused_trades": ("no trades for", False),
    "close": ("the venue closed the connection", True),
    "reset": ("the connection was lost", True),
    "server_shutdown": (None, False),
    "http_403": ("HTTP 403", True),
    "http_418": ("HTTP 418: this address is banned", True),
    "http_429": ("HTTP 429: too many requests", True),
    "http_451": ("HTTP 451: the venue does not serve this region", True),
    "refused_symbol": ("the venue refused", True),
    "halt": ("the venue", False),
    "sequence_gap": (None, False),
    "old_snapshot": (None, False),
    "lower_snapshot": ("the connection was lost", True),
    "bad_json": (None, False),
    "nan": (None, False),
    "zero_price": (None, False),
    "lone_print": (None, False),
    "oversized_frame": ("a message of more than", True),
    "late_data": ("s late", False),
}
COUNTED_AS = {"bad_json": "malformed", "nan": "invalid", "zero_price": "invalid"}
COUNTED_AS |= {"lone_print": "outlier"}
LASTS_UNTIL_NOTICED = ("paused_quotes", "paused_trades", "halt", "late_data", "refused_symbol")
BREAKS_THE_BOOK = ("silent_depth", "sequence_gap", "old_snapshot", "lower_snapshot")


class Run:
    def __init__(self, simulator, daemon, name):
        self.daemon, self.name, self.feed = daemon, name, daemon.engine.markets[name].feed
        self.venue = simulator.venues[name.partition(":")[0]]
        [self.product] = (p for p in self.venue.products if p.instrument == name)
        self.reasons, self.statuses, self.books = [], [], []
        daemon.engine.on_signal(lambda s: s.name == name and self.reasons.append(s.reason or ""))

    def note(self, notice):
        if isinstance(notice, Depth) and notice.instrument == self.name:
            self.books.append(notice)
        elif isinstance(notice, FeedStatus) and notice.instrument == self.name:
            self.statuses.append(notice.reason or "")

    def is_sound(self):
        """Live, with the very book that the venue has."""
        bids, asks = self.venue.book(self.product).levels()
        true = [round(number, 6) for level in (*bids.items(), *asks.items()) for number in level]
        shown = [n for book in self.books[-1:] for level in book.bids + book.asks for n in level]
        return self.daemon.read(self.name).status == "live" and shown == true

    def has_heard(self, words):
        """From the connector; a signal that is stale already need not go out again for it."""
        return any(words in reason for reason in self.statuses)

    def has_said(self, words):
        return any(words in reason for reason in self.reasons)


@contextlib.asynccontextmanager
async def running(name, folder):
    other = name.replace("BTC", "XBT")
    market = busy_market([name, other])
    # A book that moves little is cheap to simulate.
    market.assets["BTC"] = type(market.assets["BTC"])("BTC", 9e4, 0.05, uninformed_per_s=15)
    folder.mkdir()
    async with (
        playing(market) as simulator,
        daemon_on(simulator, folder, strategies=wanting_books([name, other])) as daemon,
    ):
        run, sink = Run(simulator, daemon, name), daemon._connectors._sink
        pass_on = sink.notice
        sink.notice = lambda now_ns, notice: (run.note(notice), pass_on(now_ns, notice))
        await until(
            lambda: run.feed.quotes > 120 and run.feed.trade_pace.ticks > 60 and run.is_sound(), 60
        )
        yield simulator, run


async def suffer(fault, name, folder):
    """Gives the seconds from the end of the fault until the signal and the book are right."""
    words, reconnects = EXPECTED[fault]
    async with running(name, folder) as (simulator, run):
        run.reasons.clear()
        run.books.clear()
        if fault in LASTS_UNTIL_NOTICED:
            injection = asyncio.create_task(simulator.inject(fault, name, 100.0))
            await until(lambda: run.has_said(words), 60)
            injection.cancel()
        else:
            await simulator.inject(fault, name, 5.0)
        ended = time.monotonic()
        if words and fault not in LASTS_UNTIL_NOTICED:
            await until(lambda: run.has_heard(words))
        if fault in BREAKS_THE_BOOK:
            await until(lambda: any(not book.bids for book in run.books))
        if cause := COUNTED_AS.get(fault):
            await until(lambda: run.feed.rejected().get(cause) == 1)
        if fault in ("bad_json", "oversized_frame"):
            await until(lambda: measured(run.daemon, "unreadable_frames") == 1)
        quotes, trades = run.feed.quotes, run.feed.trades
        await until(lambda: run.feed.quotes > quotes + 5 and run.feed.trades > trades + 5)
        await until(run.is_sound)
        assert bool(measured(run.daemon, "reconnects")) == reconnects
        # Nothing but the 50 levels next to the quote is ever in this market's book.
        for book in filter(lambda book: book.bids, run.books):
            assert book.asks[-1][0] - book.bids[-1][0] == pytest.approx(9.9)
        assert run.daemon.read(name).values["sigma_bps"] < 3.0
        return time.monotonic() - ended


async def suffer_all(cases, folder):
    runs = (suffer(*case, folder / str(index)) for index, case in enumerate(cases))
    outcomes = dict(zip(cases, await asyncio.gather(*runs, return_exceptions=True), strict=True))
    for case, outcome in outcomes.items():
        print(*case, f"{outcome:.1f} s" if isinstance(outcome, float) else repr(outcome))
    for case, outcome in outcomes.items():
        if isinstance(outcome, BaseException):
            raise AssertionError(case) from outcome


def cases_on(names):
    """Only Binance announces a shutdown."""
    cases = [(fault, names[index % len(names)]) for index, fault in enumerate(FAULTS)]
    return [case for case in cases if case[0] != "server_shutdown" or "binance" in case[1]]


async def test_every_fault_on_one_market_each(tmp_path):
    await suffer_all(cases_on(FOUR), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", FOUR)
async def test_every_fault_on_every_market(tmp_path, name):
    await suffer_all(cases_on([name]), tmp_path)
