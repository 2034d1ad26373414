import numpy as np
import pytest

from tests.support import tickstate
from tickstate.research.merge import merge_by_time
from tickstate.ticks import KIND, TIME_NS, TRADE, TickBatch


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
