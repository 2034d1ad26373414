import numpy as np
import pytest

from tests.support import tickstate
from tickstate.research.merge import merge_by_time
from tickstate.ticks import KIND, QUOTE, TIME_NS, TRADE, TickBatch


@pytest.mark.parametrize("seed", range(10))
def test_what_two_files_both_hold_comes_once_however_they_are_cut(seed):
    rng = np.random.default_rng(seed)
    keys, numbers = np.zeros((300, 4), np.int64), np.zeros((300, 4))
    # Many trades share a time, and some are alike in everything.
    keys[:, TIME_NS], keys[:, KIND] = np.sort(rng.integers(0, 60, 300)), TRADE
    numbers[:, 0] = rng.integers(1, 6, 300)

    def stream(first_ns, last_ns):
        start, stop = keys[:, TIME_NS].searchsorted([first_ns, last_ns])
        for rows in np.array_split(np.arange(start, stop), rng.integers(1, 40)):
            yield TickBatch(keys[rows], numbers[rows], [])

    merged = list(merge_by_time([stream(20, 60), stream(0, 40), stream(10, 50)]))
    assert np.array_equal(np.concatenate([batch.keys for batch in merged]), keys)
    assert np.array_equal(np.concatenate([batch.numbers for batch in merged]), numbers)


def test_a_pattern_names_downloads_that_overlap(tmp_path):
    (tmp_path / "bot.toml").write_text("")
    for name, times in ("a", range(1, 30)), ("b", range(20, 51)):
        rows = "".join(f"{time},{100 + time},1,buy\n" for time in times)
        (tmp_path / f"{name}.csv").write_text("time,price,size,side\n" + rows)
    result = tickstate("replay", tmp_path / "bot.toml", f"x:A/B={tmp_path}/*.csv")
    assert "50 ticks accepted" in result.stdout
    assert "10 ticks were left out as copies" in result.stderr


def merged_prices(*files):
    """Each file is a list of (time, kind, price)."""
    streams = []
    for rows in files:
        keys, numbers = np.zeros((len(rows), 4), np.int64), np.zeros((len(rows), 4))
        keys[:, TIME_NS], keys[:, KIND], numbers[:, 0] = np.array(rows).T
        streams.append(iter([TickBatch(keys, numbers, [])]))
    return [price for batch in merge_by_time(streams) for price in batch.numbers[:, 0].tolist()]


@pytest.mark.parametrize(
    ("first", "second", "played"),
    [
        pytest.param([5, 7], [7, 7, 8], [5, 7, 7, 7, 8], id="a file split inside a sweep"),
        pytest.param([7], [7, 7, 7], [7, 7, 7], id="a download that stopped inside one"),
        pytest.param([7], [6, 7, 8], [6, 7, 8], id="one that began inside it"),
        pytest.param([7, 7], [7, 7], [7, 7], id="copies"),
    ],
)
def test_trades_that_only_look_alike_are_all_played(first, second, played):
    files = [[(1, TRADE, price) for price in prices] for prices in (first, second)]
    assert merged_prices(*files) == played


def test_a_rare_trade_among_copied_quotes_comes_once():
    quotes = [(time, QUOTE, 5) for time in range(2000)]
    trade = 1001, TRADE, 9
    assert merged_prices([*quotes[:1001], trade, *quotes[1001:]], [trade]).count(9) == 1
