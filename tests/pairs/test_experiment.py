import csv
import pickle

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from tests.support import data_file, program, tickstate
from tickstate.connectors.files import open_recording
from tickstate.daemon import Daemon
from tickstate.research.pairs import (
    Backtest,
    Prices,
    read_prices,
    run_experiment,
    scan_pairs,
    simulate_pair,
)
from tickstate.research.pairs.backtest import DEFAULTS
from tickstate.research.pairs.experiment import ALLOCATED, BASELINE, CONTROL, ONLINE, PRICE_BASELINE
from tickstate.research.pairs.price_baseline import price_baseline
from tickstate.research.replay import Replay
from tickstate.settings import load_settings, parse_settings
from tickstate.signals import Value

DAYS = np.datetime64("2015-01-01") + np.arange(900)
TIMES_NS = DAYS.astype("datetime64[ns]").astype(np.int64)
NAMES = ["=<i>A", *"BCDEFGH"]
PRICES = Prices(NAMES, TIMES_NS, np.vstack([simulate_pair(s, 900, 900)[:2] for s in range(4)]))


def ns(date):
    return int(np.datetime64(date, "ns").astype(np.int64))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    for name, row in zip(NAMES, PRICES.values.tolist(), strict=True):
        lines = (f"{day},{price!r}\n" for day, price in zip(DAYS, row, strict=True))
        (folder / f"{name}.csv").write_text("Date,Close\n" + "".join(lines))
    return folder


@pytest.fixture(scope="module")
def study(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    files = "--report", "r.html", "--csv", "all.csv", "--out", "live"
    done = tickstate("pairs", folder, "--test-from", "2017", *files, cwd=out)
    assert done.returncode == 0, done.stderr
    return out, done.stdout


def elsewhere(function, jobs):
    """As a cluster would: each job by a fresh copy of the function, the last first."""
    packed = [pickle.dumps((function, job)) for job in jobs]
    return [pickle.loads(pickle.dumps(f(job))) for f, job in map(pickle.loads, packed[::-1])][::-1]


def test_results_do_not_depend_on_where_jobs_run():
    here, there = (scan_pairs(PRICES, map_jobs=m) for m in (map, elsewhere))
    np.testing.assert_equal(tuple(here), tuple(there))
    runs = [run_experiment(PRICES, here.selected, ns("2017"), map_jobs=m) for m in (map, elsewhere)]
    np.testing.assert_equal(*(run[:-1] for run in runs))


def test_nothing_looks_ahead():
    pairs, altered = np.array([[0, 1], [2, 3]]), PRICES._replace(values=PRICES.values.copy())
    altered.values[::2, 820:] *= np.random.default_rng(0).lognormal(0, 0.02, (4, 80))
    first, second = (run_experiment(p, pairs, int(TIMES_NS[700])) for p in (PRICES, altered))
    assert first.allocator.save() == second.allocator.save()
    # The control alone is sized with hindsight.
    np.testing.assert_equal(first.net_curves[:-1, :120], second.net_curves[:-1, :120])
    assert (first.net_curves[:, -1] != second.net_curves[:, -1]).all()
    np.testing.assert_allclose(
        first.returns(CONTROL, True), first.returns(ONLINE, True) * first.exposure / 0.5
    )


def test_the_command_finds_the_pairs_and_keeps_names_as_text(study):
    out, printed = study
    assert "of 28 pairs of 8 tickers" in printed
    assert "leave it off" in printed
    with (out / "all.csv").open() as file:
        found = {(row["a"], row["b"]) for row in csv.DictReader(file)}
    assert found >= {("'=<i>A", "B"), ("C", "D"), ("E", "F"), ("G", "H")}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.goto((out / "r.html").as_uri())
        assert page.locator("canvas").count() >= 8
        assert "=<i>A against B" in page.inner_text("body")


async def test_the_written_settings_are_live_at_the_first_prices(study):
    path = study[0] / "live/pairs.toml"
    path.write_text(path.read_text() + '\n[http]\nlisten = "127.0.0.1:0"\n')
    async with Daemon(load_settings(path)).running() as daemon:
        assert daemon.read("C-D").status != "live"
        for name, price in zip("CD", PRICES.values[2:4, -1], strict=True):
            await daemon.send(f"series:{name}", Value(value=float(price)))
        signal = daemon.read("C-D")
    assert (signal.status, signal.values["bars"]) == ("live", 901)
    expected = Backtest(*PRICES.columns(2, 3)).signal.line.hedge_ratio
    assert signal.values["hedge_ratio"] == pytest.approx(expected)


def test_a_folder_in_use_is_not_overwritten(folder, study):
    done = tickstate("pairs", folder, "--out", study[0] / "live")
    assert (done.returncode, "new folder" in done.stderr) == (2, True)


def test_the_baseline_on_raw_prices_holds_the_fitted_ratio_until_the_line_is_crossed():
    b = np.array([10.0, 10, 20, 20, 10, 10, 20, 20, 20, 20])
    a = 5 + 2 * b + np.array([1, -1, 1, -1, 0.9, 2, 0.1, -0.1, -3, 1.5])
    units, trades = price_baseline(a, b, 4, DEFAULTS)
    sizes = np.array([0, 0, 0, 0, 0, -1 / 47, -1 / 47, 0, 1 / 82, -1 / 86.5])
    np.testing.assert_allclose(units, np.outer(sizes, [1, -2]))
    assert trades == 3


def on_paper(folder):
    legs = ["nyse:C", "nyse:D"]
    table = {"strategies": {"p": {"kind": "pairs", "legs": legs}}}
    table["instruments"] = {leg: {"taker_fee_bps": 5} for leg in legs}
    recordings = [open_recording(folder / f"{leg[-1]}.csv", leg) for leg in legs]
    replay = Replay(parse_settings(table), recordings)
    paper = replay.trade_on_paper("p")
    replay.run()
    return paper


def test_a_replay_that_halts_says_when_and_what_trading_on_would_have_made(tmp_path):
    a, b, t = PRICES.columns(2, 3)
    a = np.where(np.arange(900) < 500, a, a / 2)
    for name, row in ("C", a), ("D", b):
        lines = (f"{day},{price!r}\n" for day, price in zip(DAYS, row.tolist(), strict=True))
        (tmp_path / f"{name}.csv").write_text("Date,Close\n" + "".join(lines))
    paper = on_paper(tmp_path)
    unhalted = paper.results()[-1]
    gains, _ = Backtest(a, b, t, replace(DEFAULTS, halt_on_break=False)).account(0.5)
    assert unhalted.profit + unhalted.fees == pytest.approx(10_000 * gains.sum())
    # A daily bar is known at the end of its day.
    assert f"halted at {DAYS[503]}" in paper.assumptions()


def test_paper_trading_a_replay_gives_the_experiments_profit(folder):
    paper = on_paper(folder)
    backtest = Backtest(*PRICES.columns(2, 3), fee=5e-4)
    for delay_bars, result in enumerate(paper.results()):
        gains, fees = backtest.account(0.5, delay_bars)
        assert result.profit + result.fees == pytest.approx(10_000 * gains.sum())
        assert result.fees == pytest.approx(10_000 * fees.sum(), abs=5)


@pytest.mark.slow
def test_the_figures_on_real_equities():
    prices = read_prices(data_file("equities/sp500")).between(ns("2006"), ns("2020-05"))
    pairs = scan_pairs(prices.between(None, ns("2018"))).selected
    run = run_experiment(prices, pairs, ns("2018"))
    assert len(pairs) == 788
    assert run.mean(ONLINE, False, less=BASELINE).mean == pytest.approx(0.0149, abs=1e-4)
    assert run.mean(PRICE_BASELINE, False).mean == pytest.approx(-0.0008, abs=1e-4)
    assert run.mean(ALLOCATED, True, less=CONTROL).low > 0
