import math
import os
import pickle

import numpy as np
import pytest

from benchmarks.tune import full_grid, hit_rate
from tests.research.tuning.prices import RANGES, daily, settings, swinging
from tests.support import data_file
from tickstate.errors import InputError
from tickstate.research.tuning import Backtest, Range, tune, workers

SQUARE = {"x": (-5.0, 5.0), "y": (-5.0, 5.0)}


def bowl(x, y):
    return -((x - 1.2) ** 2) - 3 * (y + 2) ** 2


def plateau(x, y):
    """Flat but for a wide, low hill and a narrow, high one."""
    return max(0, 1 - math.hypot(x + 2, y + 2) / 2.5, 2 - 1.5 * math.hypot(x - 3, y - 3))


def test_the_default_search_finds_the_top_of_spy_with_2_percent_of_the_grid():
    surface = full_grid(data_file("equities/etf/SPY.csv.gz"))
    assert len(surface) == 9800
    share, most_evaluations = hit_rate(surface, "global")
    assert share >= 0.9
    assert most_evaluations <= 196


@pytest.mark.parametrize("method", ["global", "ascent"])
def test_a_smooth_top_is_reached(method):
    tuning = tune(bowl, SQUARE, method=method, budget=300)
    assert tuning.best == pytest.approx({"x": 1.2, "y": -2}, abs=0.06)
    assert tuning.validation is None
    for path in tuning.search.paths:
        assert np.all(np.diff([bowl(**point) for point in path]) > 0)


def test_the_global_search_leaves_flats_and_lesser_hills():
    assert sum(tune(plateau, SQUARE, seed=seed).score > 1.7 for seed in range(20)) >= 18


def test_a_grid_has_every_value_or_spreads_its_budget():
    ranges = {"x": Range(0.1, 0.7, 0.2), "y": Range(1, 40, log=True)}
    points = tune(bowl, ranges, method="grid").search.points
    expected = [(x, y) for x in (0.1, 0.3, 0.5, 0.7) for y in range(1, 41)]
    assert [tuple(point.values()) for point in points] == expected
    points = tune(bowl, {"x": (0, 1), "y": (0.0, 1.0)}, method="grid", budget=10).search.points
    assert [point["y"] for point in points] == [0, 0.25, 0.5, 0.75, 1] * 2


@pytest.mark.parametrize("method", ["global", "ascent", "grid", "random"])
@pytest.mark.parametrize("budget", [1, 7, 60, 1000])
def test_no_point_is_tried_twice_or_outside_its_range_or_beyond_the_budget(method, budget):
    tried = []

    def objective(x, y):
        tried.append((x, y))
        return math.nan if (x, y) == (3, 3) else bowl(x, y)

    tuning = tune(objective, {"x": (-5, 5), "y": (-4, 4)}, method=method, budget=budget)
    assert len(set(tried)) == len(tried) <= budget
    assert all(type(x) is int and abs(x) <= 5 and abs(y) <= 4 for x, y in tried)
    assert tuning.score == max(bowl(*point) for point in tried)


def test_a_series_of_profits_is_validated_against_the_defaults():
    noise = np.random.default_rng(0).normal(size=400)
    # The best size turns round after the first fold, so the past misleads.
    edge = np.where(np.arange(400) < 80, 5.0, -0.5)
    tuning = tune(lambda size: size * (edge + noise), {"size": (-1, 1)}, defaults={"size": 0})
    assert tuning.validation.scores["tuned"] == pytest.approx((edge + noise)[80:].sum())
    assert tuning.validation.verdict == "did not help"
    assert (tuning.best, tuning.recommended) == ({"size": 1}, {"size": 0})


def test_an_interrupted_search_goes_on_where_it_stopped(tmp_path):
    calls, path = [], tmp_path / "progress"

    def objective(x, y):
        calls.append(x)
        if len(calls) == 101:
            raise KeyboardInterrupt
        return bowl(x, y)

    with pytest.raises(KeyboardInterrupt):
        tune(objective, SQUARE, resume=path)
    path.write_bytes(path.read_bytes()[:-9])
    resumed = tune(objective, SQUARE, resume=path)
    assert resumed.search.points == tune(bowl, SQUARE).search.points
    assert (resumed.resumed, len(calls) - 101) == (99, 1 + 190 - 99)
    with pytest.raises(InputError, match="no longer gives the scores"):
        tune(plateau, SQUARE, resume=path)
    path.write_text("mine")
    with pytest.raises(InputError, match="not a file of tuning progress"):
        tune(bowl, SQUARE, resume=path)
    assert path.read_text() == "mine"


def test_the_result_is_the_same_wherever_it_is_evaluated(tmp_path, monkeypatch, caplog):
    def backwards_in_a_copy(function, points):
        return list(map(pickle.loads(pickle.dumps(function)), points[::-1]))[::-1]

    monkeypatch.setattr(workers, "_WORTH_STARTING_S", 0.0)
    monkeypatch.setattr(workers, "_WORTH_SENDING_S", 0.0)
    backtest = Backtest(settings(), [daily(tmp_path / "a.csv", swinging(400))])
    alone, *others = (
        tune(backtest, RANGES, budget=25, folds=1, **how)
        for how in ({"workers": 1}, {"workers": 2}, {"map": backwards_in_a_copy})
    )
    for other in others:
        assert (other.search.points, other.search.scores) == (
            alone.search.points,
            alone.search.scores,
        )
        assert other.validation.folds == alone.validation.folds
    assert "one core" not in caplog.text
    assert tune(lambda x: os.getpid(), {"x": (0, 9)}, workers=2).score == os.getpid()
    assert "cannot be pickled" in caplog.text
