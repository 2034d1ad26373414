import pickle

import numpy as np
import pandas as pd
import pytest

from tests.research.tuning.prices import NAME, RANGES, daily, quotes, settings, swinging
from tickstate.errors import InputError
from tickstate.research.replay import Replay
from tickstate.research.tuning import Backtest, tune
from tickstate.research.tuning.scores import PROFIT, SCORES
from tickstate.settings import parse_settings


def on_paper(table, recordings):
    replay = Replay(parse_settings(table), recordings)
    paper = replay.trade_on_paper("t")
    replay.run()
    return paper.results()


def test_daily_bars_fill_at_the_next_close_and_pay_the_fee(tmp_path):
    closes = pd.Series(swinging())
    fast, slow = (np.log(closes).ewm(span=n, adjust=False).mean() for n in (5, 30))
    held = ((fast > slow) & (closes.index >= 29)).astype(float).shift(1, fill_value=0.0)
    profits = 1000 * (held.shift(1) * closes.pct_change() - 2e-4 * held.diff().abs()).fillna(0)
    recording = daily(tmp_path / "a.csv", closes)
    ours, holding = on_paper(settings(fast_bars=5, slow_bars=30), [recording])
    assert ours.profit == pytest.approx(profits.sum())
    assert ours.trades == held.diff().abs().sum() > 20
    sharpe = profits.mean() / profits.std() * 365.25**0.5
    assert ours.figures["Sharpe ratio"] == pytest.approx(sharpe, rel=1e-3)
    assert holding.profit == pytest.approx(1000 * closes.pct_change()[2:].sum() - 0.2)


def test_ticks_fill_at_the_first_quote_after_the_close_and_pay_the_spread(tmp_path):
    # Bars of 4 quotes. The second bar's close turns the signal long, and 104 is the next mid.
    mids = np.array([100.0] * 4 + [101] * 4 + [104, 105, 106, 107] + [107.5])
    table = settings(fast_bars=1, slow_bars=2, bar_s=4)
    ours, _ = on_paper(table, [quotes(tmp_path / "a.csv", mids, half_spread=0.5)])
    assert ours.profit == pytest.approx(1000 * (3 / 101 - 2e-4 - 0.5 / 104))


@pytest.mark.parametrize("write", [daily, quotes])
@pytest.mark.parametrize("legs", [{}, {"instrument": None, "basket": [NAME, "x:B", "x:C"]}])
def test_every_score_is_what_a_replay_gives(tmp_path, write, legs):
    names = enumerate(legs.get("basket", [NAME]))
    recordings = [write(tmp_path / f"{i}.csv", swinging(600 - 50 * i, i), n) for i, n in names]
    base = legs | {"bar_s": 86_400 if write is daily else 3, "allow_short": True}
    backtest, rng = Backtest(settings(**base), recordings), np.random.default_rng(0)
    for bars in 1, 1, 2, 2:
        point = {"fast_bars": int(rng.integers(1, 9)), "slow_bars": int(rng.integers(9, 40))}
        point |= {"min_zscore": rng.random(), "bar_s": bars * base["bar_s"]}
        sums, replayed = (
            backtest.evaluate(point, 40),
            on_paper(settings(**base | point), recordings),
        )
        assert sums[:, PROFIT].sum() == pytest.approx(replayed[0].profit, rel=1e-9)
        assert replayed[0].trades
        sharpe = replayed[0].figures["Sharpe ratio"]
        assert SCORES["sharpe"](sums) == pytest.approx(sharpe, rel=0.01)


def test_another_kind_is_scored_by_a_replay_of_its_own(tmp_path):
    mids, gaps = swinging(900, strength=0.0) ** 0.02, np.random.default_rng(1).normal(0, 1e-5, 900)
    gaps[np.arange(900) % 50 > 45] += 0.005
    legs = {"x:BTC/USD": mids * np.exp(gaps), "y:BTC/USD": mids}
    recordings = [quotes(tmp_path / f"{n[0]}.csv", m, n, 1e-5) for n, m in legs.items()]
    strategy = {"kind": "cross_exchange", "legs": list(legs), "tail_probability": 0.2}
    table = {"strategies": {"t": strategy}, "instruments": {n: {"taker_fee_bps": 1} for n in legs}}
    table["http"] = {"token": "a-secret-of-twenty-letters"}
    packed = pickle.dumps(Backtest(table, recordings))
    assert b"secret" not in packed
    tuning = tune(pickle.loads(packed), {"confirm_s": (0, 3)}, budget=3, folds=1, workers=1)
    strategy |= tuning.best
    assert tuning.score == pytest.approx(on_paper(table, recordings)[0].profit)
    assert tuning.score > 0


def test_a_fold_chooses_without_the_data_that_comes_after(tmp_path):
    closes = swinging()
    changed = np.append(closes[:480], closes[479] * swinging(720, seed=9, strength=0.0) / 100)
    first, second = (
        tune(Backtest(settings(), [daily(tmp_path / "a.csv", c)]), RANGES).validation.folds
        for c in (closes, changed)
    )
    assert first[0] == second[0]
    assert (first[1].best, first[1].trained) == (second[1].best, second[1].trained)
    assert first[1].tested != second[1].tested


def test_a_real_gain_is_found_and_luck_is_seldom_taken_for_one(tmp_path):
    def verdict(seed, strength):
        recording = daily(tmp_path / "a.csv", swinging(2000, seed, strength))
        return tune(Backtest(settings(), [recording]), RANGES, budget=30).validation.verdict

    assert verdict(0, 0.004) == "helped"
    verdicts = [verdict(seed, 0.0) for seed in range(20)]
    assert verdicts.count("helped") <= 3
    assert verdicts.count("did not help") >= 6


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"fast": (2, 9)}, "no numeric setting fast; did you mean fast_bars"),
        ({"allow_short": (0, 1)}, "no numeric setting"),
        ({"fast_bars": (2.5, 9)}, "whole numbers"),
        ({"fast_bars": (200, 300)}, "every point tried was refused.*less than slow_bars"),
    ],
)
def test_a_range_that_cannot_work_is_explained(tmp_path, ranges, message):
    with pytest.raises(InputError, match=message):
        tune(Backtest(settings(), [daily(tmp_path / "a.csv", swinging(300))]), ranges)
