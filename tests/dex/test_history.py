"""Pool history in replay, and the strategy's record on it. `-s` prints the figures in the docs."""

import csv
import gzip
import itertools
import math
from datetime import UTC, datetime

import polars as pl
import pytest

from tests.support import SECOND, data_file
from tickstate.connectors.files import open_recording
from tickstate.errors import InputError, SettingsError
from tickstate.research.replay import Replay
from tickstate.settings import parse_settings
from tickstate.ticks import KIND, NOTICE, TIME_NS, TRADE

POOL = "pool:p"
HEADER = "timestamp,closeTick,inAmount0,inAmount1,currentLiquidity\n"
ROWS = "2025-07-01 00:00:00,-3.0,5e9,4e9,5e16\n2025-07-01 00:01:00,-4.0,0,0,5e16\n"


def at(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()) * SECOND


def recorded(name):
    return data_file(f"dex/univ3_USDC_USDT_1bp_{name}")


def states(path):
    """Each state with its time."""
    return [
        (time_ns, notice)
        for batch in open_recording(path, POOL).batches(lambda name: 0)
        for time_ns, notice in zip(
            batch.keys[batch.keys[:, KIND] == NOTICE, TIME_NS].tolist(), batch.notices, strict=True
        )
    ]


def written(folder, text):
    (path := folder / "pool.csv").write_text(text)
    return path


class Run:
    def __init__(self, *paths, fee_bps=1):
        table = {"strategies": {"s": {"kind": "stablecoin", "instrument": POOL}}}
        table["instruments"] = {POOL: {"taker_fee_bps": fee_bps}}
        replay = Replay(parse_settings(table), [open_recording(path, POOL) for path in paths])
        paper, self.turns_ns = replay.trade_on_paper("s"), []

        @replay.engine.on_signal
        def note_halts_and_resumptions(signal):
            if signal.name == "s" and (signal.status == "halted") != len(self.turns_ns) % 2:
                self.turns_ns.append(signal.ts_ns)

        seconds = replay.run()[-1].seconds_in
        self.share = {status: s / sum(seconds.values()) for status, s in seconds.items()}
        self.results = {result.label: result for result in paper.results()}
        self.own = self.results["tickstate"]
        print(f"\nhalted {self.share['halted']:.2%} of the time")
        for label, result in self.results.items():
            print(label, round(result.profit), {k: round(v) for k, v in result.figures.items()})


def test_march_2023_is_halted_early_and_throughout():
    run = Run(recorded("minute_2023-03.csv.gz"))
    halted_ns, resumed_ns = run.turns_ns
    print(*(datetime.fromtimestamp(ns / SECOND, UTC) for ns in run.turns_ns))
    assert at("2023-03-10 21:00") < halted_ns <= at("2023-03-10 21:57")
    assert at("2023-03-14") < resumed_ns < at("2023-03-26")
    assert -200 < run.own.profit < 0
    assert run.results["two sigma"].profit < 10 * run.own.profit


def test_a_calm_quarter_is_traded_with_no_halt_and_no_loss():
    run = Run(*(recorded(f"minute_2025-0{month}.csv.gz") for month in (7, 8, 9)))
    assert run.share["halted"] < 0.005
    assert run.share["live"] > 0.99
    assert run.own.figures["round trips"] >= 5
    assert (run.own.profit > 0, run.own.figures["losing round trips"]) == (True, 0)


@pytest.mark.parametrize(("first", "last"), [("2022", "2024"), ("2024", "2026")])
def test_years_of_hourly_snapshots(tmp_path, first, last):
    hours = pl.read_parquet(recorded("hourly_2022_2025.parquet"))
    period = pl.col("timestamp").is_between(*(at(f"{y}-01-01") // SECOND for y in (first, last)))
    hours.filter(period).write_parquet(path := tmp_path / "hours.parquet")
    run = Run(path)
    assert states(path)[0][1].symbols == ("USDC", "USDT")
    assert run.share["halted"] < 0.05
    assert run.own.figures["worst drawdown"] < 1000
    assert run.own.profit > run.results["two sigma"].profit


def test_the_paper_account_adds_up_on_plain_prices(tmp_path):
    prices = [1.0] * 120 + [0.9991, 0.9991, 0.9992, 1.0001, 1.0002]
    rows = (f"{1_700_000_000 + 60 * minute},{price}\n" for minute, price in enumerate(prices))
    run = Run(written(tmp_path, "timestamp,price\n" + "".join(rows)))
    # Each order fills a minute after its signal, and pays 1 bp and $1.
    assert run.own.profit == pytest.approx(1e5 * (1.0002 * 0.9999 - 0.9992 * 1.0001) - 2)
    assert run.own.fees == pytest.approx(10 * (1.0002 + 0.9992) + 2)
    assert run.results["fixed 10 bp"].trades == 0


def test_paper_trading_needs_the_fee(tmp_path):
    with pytest.raises(SettingsError, match="taker_fee_bps"):
        Run(written(tmp_path, HEADER + ROWS), fee_bps=None)


def test_a_close_is_known_when_its_minute_ends_and_idle_minutes_are_alive(tmp_path):
    later = "2025-07-01 00:04:00,-5,0,0,5e16\n2025-07-02 00:00:00,-5,0,0,5e16\n"
    seen = states(written(tmp_path, HEADER + ROWS + later))
    minutes = [(time_ns - at("2025-07-01")) // (60 * SECOND) for time_ns, _ in seen]
    assert minutes == [*range(1, 35), 1441]
    ticks = [math.log(state.price, 1.0001) for _, state in seen[:5]]
    assert ticks == pytest.approx([-3, -4, -4, -4, -5])
    assert seen[0][1].bids[0].size == pytest.approx(5e10 * 0.25e-4, rel=1e-3)


def test_a_spreadsheets_copy_reads_the_same(tmp_path):
    clean = states(written(tmp_path, HEADER + ROWS))
    newest_first = "".join(reversed(ROWS.splitlines(keepends=True)))
    saved = "Pool export\n\n" + (HEADER.upper() + newest_first).replace(",", ";").replace(".", ",")
    assert states(written(tmp_path, saved)) == clean


def test_decimals_come_from_the_amounts_or_from_columns(tmp_path):
    row = "2025-07-01,-276324,5e21,4e9,5e22"
    assert states(written(tmp_path, HEADER + row))[0][1].price == pytest.approx(1, abs=1e-4)
    stated = HEADER.replace("\n", ",dec0,dec1\n") + row + ",18,8"
    assert states(written(tmp_path, stated))[0][1].price == pytest.approx(0.01, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "has no rows"),
        (HEADER + ROWS.replace("-4.0", "9e9"), "line 3: closeTick"),
        (HEADER + ROWS.replace("0,0,5e16", "0,0,"), "line 3: currentLiquidity"),
        ("timestamp,closeTick,currentLiquidity\n2025-07-01,0,5\n", "dec0 and dec1"),
        ("block_timestamp,block_number,log_index,topics,data\n2025-07-01,1,1,x,0x1\n", "line 2"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        states(written(tmp_path, text))


def test_raw_logs_give_the_published_state_at_the_end_of_each_block():
    name = "dex/univ3_USDC_WETH_5bp_2024-01-05"
    with gzip.open(data_file(f"{name}.decoded.csv.gz"), "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["tx_type"] != "COLLECT"]
    path = data_file(f"{name}.raw.csv.gz")
    by_block = {str(state.block): state for _, state in states(path)}
    roots = {row["block_number"]: row["sqrtPriceX96"] for row in rows if row["tx_type"] == "SWAP"}
    for block, root in roots.items():
        assert by_block[block].price == pytest.approx((int(root) / 2**96) ** 2 / 1e12, rel=1e-12)
    # The next block's swap, if it stays in the tick, shows what liquidity was really left.
    last_events = []
    for row, after in itertools.pairwise(rows):
        is_witness = after["tx_type"] == "SWAP" and after["current_tick"] == row["current_tick"]
        if is_witness and after["block_number"] != row["block_number"]:
            [bid], [ask] = by_block[row["block_number"]].bids, by_block[row["block_number"]].asks
            liquidity = (bid.size + ask.size) / (bid.last**-0.5 - ask.last**-0.5) * 1e12
            assert liquidity == pytest.approx(float(after["total_liquidity"]), rel=1e-6)
            last_events.append(row["tx_type"])
    assert last_events.count("BURN") > 10
    batches = open_recording(path, POOL).batches(lambda name: 0)
    assert sum((batch.keys[:, KIND] == TRADE).sum() for batch in batches) == 6046
