import pickle

import numpy as np
import pytest
from statsmodels.tsa.stattools import coint

from tickstate.errors import InputError
from tickstate.research.pairs import Prices, read_prices, scan_pairs
from tickstate.research.pairs.engle_granger import engle_granger
from tickstate.research.pairs.intervals import independent_mean, shared_ticker_mean


def walks(tickers, bars, seed=0):
    logs = np.random.default_rng(seed).normal(0, 0.01, (tickers, bars)).cumsum(axis=1)
    return Prices([f"T{i}" for i in range(tickers)], np.arange(bars) * 10**9, 50 * np.exp(logs))


@pytest.mark.parametrize("bars", [100, 137, 600])
def test_it_agrees_with_statsmodels(bars):
    rng = np.random.default_rng(bars)
    a = 1e4 + rng.normal(size=bars).cumsum()
    noises = [np.convolve(rng.normal(size=bars), rng.normal(size=n), "same") for n in range(1, 9)]
    others = np.array([-3 * a + e for e in noises] + [e.cumsum() for e in noises])
    ours = engle_granger(a, others)
    theirs = np.array([coint(a, b)[:2] for b in others])
    np.testing.assert_allclose(np.transpose(ours[:2]), theirs, rtol=1e-6, atol=1e-12)


def test_copies_and_constants():
    a = walks(1, 200).values[0]
    tests = engle_granger(a, np.array([2 * a, np.full(200, 0.1)]))
    np.testing.assert_equal(tests.p_value, [0.0, np.nan])


def test_a_planted_pair_is_found_and_the_rest_pass_as_often_as_chance_says():
    prices = walks(80, 400)
    prices.values[3] = prices.values[7] ** 0.8 * np.random.default_rng(1).lognormal(0, 0.005, 400)
    scan = scan_pairs(prices, 0.05)
    assert scan.pairs[0].tolist() == [3, 7]
    assert scan.hedge_ratio[0] == pytest.approx(0.8, abs=0.02)
    assert scan.expected_by_chance == pytest.approx(158)
    assert 80 < len(scan.selected) < 280
    assert 80 < scan.passed_when_shifted < 280
    assert 1 <= scan.discoveries < 10


def test_a_pair_is_tested_on_the_times_that_both_have():
    prices = walks(4, 300)
    prices.values[0, :50] = prices.values[1, 100:110] = prices.values[3, 60:] = np.nan
    scan = scan_pairs(prices)
    assert sorted(scan.pairs.tolist()) == [[0, 1], [0, 2], [1, 2]]
    for pair, p_value in zip(scan.pairs, scan.p_value, strict=True):
        assert p_value == pytest.approx(coint(*np.log(prices.columns(*pair)[:2]))[1])


def test_intervals_widen_when_one_ticker_decides_many_pairs():
    rng, covered = np.random.default_rng(0), []
    pairs = np.array([(a, b) for a in range(20) for b in range(a)])
    for _ in range(25):
        values = rng.normal(size=20)[pairs].sum(axis=1)
        estimates = shared_ticker_mean(values, pairs), independent_mean(values)
        covered.append([e.low < 0 < e.high for e in estimates])
    shared, naive = np.mean(covered, axis=0)
    assert shared >= 0.85
    assert naive < 0.7


def test_files_as_people_save_them(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "BRK.B.csv").write_text(
        "Date,Close,Adj Close\n2020-01-15,9,3\n2020-01-14,8,2\n2020-01-14,8,2\n2020-01-13,7,null\n"
    )
    (tmp_path / "sub/x.CSV").write_text("Prices\n\ndate;price\n13.01.2020;1,5\n15.01.2020;2,5\n")
    (tmp_path / "sectors.csv").write_text("Symbol,Sector\nx,Energy\n")
    prices = read_prices(tmp_path)
    assert (prices.tickers, prices.period()) == (["BRK.B", "x"], "2020-01-13 to 2020-01-15")
    np.testing.assert_equal(prices.values, [[np.nan, 2, 3], [1.5, np.nan, 2.5]])
    (tmp_path / "all.csv").write_text(
        "Date,x,BRK.B\n2020-01-13,1.5,0\n2020-01-14,,2\n2020-01-15,2.5,3"
    )
    np.testing.assert_equal(read_prices(tmp_path / "all.csv"), prices)
    assert pickle.loads(pickle.dumps(prices)).tickers == prices.tickers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,close\n2020-01-01,1\n2020-01-01,2\n", "line 3.*second price"),
        ("date,close\n2020-01-01,1\n2020-01-02,abc\n", "line 3.*abc"),
        ("name\nx\n", "a pair needs two"),
        ("date,close\n2020-01-01,1\n2020-01-02,2\n", "no two tickers"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    (tmp_path / "b.csv").write_text("date,close\n2020-01-01,1\n")
    with pytest.raises(InputError, match=message):
        scan_pairs(read_prices(tmp_path))
