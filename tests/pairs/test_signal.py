import numpy as np
import pytest
from msgspec.structs import replace

from tests.support import SECOND, T0, daemon_on, playing, until
from tickstate.compiled import interpreted
from tickstate.engine import Engine
from tickstate.errors import SettingsError
from tickstate.research.pairs import Backtest, simulate_pair, train_allocator
from tickstate.research.pairs.backtest import DEFAULTS
from tickstate.settings import load_settings
from tickstate.simulator.market import Asset, Product, SimulatedMarket
from tickstate.strategies.pairs.signal import INTACT, JUMPED, WANDERED
from tickstate.strategies.pairs.sizer import new_allocator, save_allocator

A, B, DAY = "nyse:A", "nyse:B", 86_400 * SECOND
WHOLE = simulate_pair(1, 900, breaks_at=900)


def engine_with(**settings):
    fees = {leg: {"taker_fee_bps": 5} for leg in (A, B)}
    strategy = {"kind": "pairs", "legs": [A, B]} | settings
    return Engine({"strategies": {"p": strategy}, "instruments": fees}, repeats=False)


def play(engine, a, b, first_day=0):
    signals = []
    for day, prices in enumerate(zip(a, b, strict=True), first_day):
        for leg, price in zip((A, B), prices, strict=True):
            engine.trade(leg, T0 + day * DAY, price)
        signals.append(engine.signal("p"))
    return signals


def restarted(engine, **settings):
    again = engine_with(**settings)
    return again, again.restore(engine.checkpoint("p"), engine.now_ns + SECOND)


def test_fitted_once_it_is_least_squares_and_the_plain_rule():
    a, b, t, _ = WHOLE
    settings = replace(DEFAULTS, fit="once", warm_up_bars=500, halt_on_break=False)
    backtest = Backtest(a, b, t, settings)
    residual = np.log(a) - np.polyval(np.polyfit(np.log(b[:500]), np.log(a[:500]), 1), np.log(b))
    zscores, sides = residual[500:] / residual[:500].std(), [0]
    for z in zscores:
        held = 0 if sides[-1] * z >= 0 else sides[-1]
        sides.append(held or -np.sign(z) * (abs(z) >= 1))
    np.testing.assert_allclose(backtest.bars.zscore[500:], zscores, atol=1e-9)
    np.testing.assert_equal(np.sign(backtest.bars.units_a), [0] * 499 + sides)


def test_online_it_follows_a_hedge_ratio_that_moves():
    rng = np.random.default_rng(0)
    moves, ratios = rng.normal(0, 0.01, 4000), np.linspace(0.5, 1.5, 4000).clip(0.5, 1.0)
    a, b = np.exp((ratios * moves).cumsum() + rng.normal(0, 0.003, 4000)), np.exp(moves.cumsum())
    signal = Backtest(a, b, np.arange(4000.0), replace(DEFAULTS, halt_on_break=False)).signal
    assert signal.hedge_ratio == pytest.approx(1.0, abs=0.03)


def test_the_account_is_the_sum_of_the_trades():
    backtest = Backtest(*simulate_pair(2)[:3], fee=1e-3)
    gains, fees = backtest.account(1.0)
    assert backtest.signal.side == 0
    assert gains.sum() - fees.sum() == pytest.approx(backtest.trades().returns.sum())
    assert fees.sum() == pytest.approx(2e-3 * backtest.signal.trades, rel=0.02)


def test_compiled_and_interpreted_agree():
    compiled = Backtest(*simulate_pair(2, 700)[:3]).bars
    with interpreted():
        plain = Backtest(*simulate_pair(2, 700)[:3]).bars
    for name, column in compiled.items():
        np.testing.assert_allclose(plain[name], column, rtol=1e-7)


def test_the_engine_does_what_the_experiment_does_across_a_restart(tmp_path):
    a, b, t, _ = WHOLE
    allocator = train_allocator([Backtest(*simulate_pair(s)[:3]).trades() for s in (5, 6)])
    save_allocator(allocator, tmp_path / "a.json")
    engine = engine_with(allocator=str(tmp_path / "a.json"))
    signals = play(engine, a[:600], b[:600])
    engine, resets = restarted(engine, allocator=str(tmp_path / "a.json"))
    signals += play(engine, a[600:], b[600:], 600)
    backtest = Backtest(a, b, t, fee=5e-4)
    expected = backtest.shares(allocator) * backtest.bars.units_b
    assert resets == []
    assert [s.status for s in signals] == ["warming"] * 249 + ["live"] * 651
    np.testing.assert_allclose([s.values["units_b"] for s in signals[249:]], expected[249:])
    learned = engine.channels["p"].strategy.sizer.learners[0].allocator
    assert learned.trades == allocator.trades + len(backtest.trades().returns)

    save_allocator(new_allocator(9), tmp_path / "a.json")
    engine, resets = restarted(engine, allocator=str(tmp_path / "a.json"))
    assert engine.channels["p"].strategy.sizer.learners[0].allocator.trades == 0
    assert engine.signal("p").values["bars"] == 900


@pytest.mark.parametrize("fit", ["online", "once"])
def test_a_jump_halts_until_resumed_even_across_a_restart(fit):
    a, b = WHOLE.a.copy(), WHOLE.b
    backtest = Backtest(*WHOLE[:3], replace(DEFAULTS, fit=fit))
    at = 401 + int(np.argmax(backtest.bars.units_a[400:] > 0))
    a[at:] *= 0.6
    engine = engine_with(fit=fit)
    *_, doubt, _, halted = play(engine, a[: at + 3], b[: at + 3])
    assert (doubt.status, doubt.values["action"]) == ("live", "none")
    assert (halted.status, halted.values["holding"]) == ("halted", None)
    assert ("deviations out" in halted.reason, halted.values["reduce"]) == (True, "sell_a_buy_b")
    engine, _ = restarted(engine, fit=fit)
    engine.advance(halted.ts_ns + SECOND)
    assert engine.signal("p").status == "halted"
    assert play(engine, a[at + 3 : 550], b[at + 3 : 550], at + 3)[-1].reason == halted.reason
    engine.resume("p", engine.now_ns)
    assert engine.signal("p").status == "warming"
    last = play(engine, a[550:], b[550:], 550)[-1]
    assert (last.status, last.values["reduce"]) == ("live", None)


@pytest.mark.parametrize("fit", ["online", "once"])
def test_a_spread_that_wanders_off_halts_and_one_that_returns_does_not(fit):
    settings = replace(DEFAULTS, fit=fit)

    def breakages(breaks_at):
        pairs = (simulate_pair(seed, 1200, breaks_at, momentum=0.0) for seed in range(60))
        return np.array([Backtest(*pair[:3], settings).signal.breakage for pair in pairs])

    assert np.mean(breakages(800) != INTACT) > 0.85
    assert np.isin(breakages(1200), (JUMPED, WANDERED)).mean() < 0.05


def test_a_line_that_prices_have_outgrown_is_not_called_a_break():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 0.001, 250), np.linspace(0, 0.3, 2500)]
    a, b = np.exp(x + rng.normal(0, 0.005, len(x))), np.exp(x)
    # Noise in b, while it stays in one place, hides the hedge ratio from the warm-up.
    b[:250] *= rng.lognormal(0, 0.002, 250)
    assert "out of date" in play(engine_with(fit="once"), a, b)[-1].reason


@pytest.mark.parametrize("bar_s", [60, 86_400])
@pytest.mark.parametrize("missing", [A, B])
def test_a_missing_day_never_pairs_prices_of_two_days(bar_s, missing):
    engine = engine_with(bar_s=bar_s)
    is_kept = np.arange(400) % 7 != 3
    for day in range(400):
        for leg, prices in (A, WHOLE.a), (B, WHOLE.b):
            if is_kept[day] or leg != missing:
                engine.trade(leg, T0 + day * DAY, prices[day])
    expected = Backtest(*(column[:400][is_kept] for column in WHOLE[:3])).signal.zscore
    assert engine.signal("p").values["zscore"] == pytest.approx(expected)


def test_ticks_are_sampled_once_a_bar_and_a_silent_leg_is_stale():
    engine = engine_with(bar_s=1, warm_up_bars=50)
    for tick in range(1000):
        for leg, prices in (A, WHOLE.a), (B, WHOLE.b):
            mid = 100 * (prices[tick // 10] / 100) ** 0.01
            engine.quote(leg, T0 + tick * SECOND // 10, mid - 0.01, mid + 0.01, 1 + tick, 1)
    assert (engine.signal("p").status, engine.signal("p").values["bars"]) == ("live", 100)
    for tick in range(1000, 1100):
        engine.quote(A, T0 + tick * SECOND // 10, 99.9, 100.1, 1 + tick, 1)
    signal = engine.signal("p")
    assert (signal.status, signal.values["bars"], signal.values["units_a"]) == ("stale", 100, None)


def test_an_outage_is_not_traded_as_a_deviation():
    a, b, t, _ = WHOLE
    bars = Backtest(a, b, t + 1e7 * (np.arange(900) >= 500)).bars
    assert (bars.zscore[500], bars.units_a[500]) == (0.0, 0.0)


@pytest.mark.parametrize("text", ["", "{}", "[1]", '{"_trades": 1}', None])
def test_a_bad_allocator_file_is_refused(tmp_path, text):
    if text is not None:
        (tmp_path / "a.json").write_text(text)
    with pytest.raises(SettingsError, match=r"a\.json"):
        engine_with(allocator=str(tmp_path / "a.json"))


def test_an_allocator_is_found_beside_the_settings_file(tmp_path):
    allocator = train_allocator([Backtest(*WHOLE[:3]).trades()])
    save_allocator(allocator, tmp_path / "a.json")
    legs = 'legs = ["binance:A/USDT", "binance:B/USDT"]'
    (tmp_path / "t.toml").write_text(
        f'[strategies.p]\nkind = "pairs"\n{legs}\nallocator = "a.json"'
    )
    sizer = Engine(load_settings(tmp_path / "t.toml")).channels["p"].strategy.sizer
    assert sizer.learners[0].allocator.trades == allocator.trades


async def test_it_goes_live_in_the_daemon(tmp_path):
    legs = ["bybit:BTC/USDT", "binance:BTC/USDT"]
    market = SimulatedMarket([Asset("BTC", 9e4)], [Product(n, "BTC", 0.1) for n in legs], seed=1)
    quick = {"bar_s": 0.05, "warm_up_bars": 20, "halt_on_break": False, "allocator": "new"}
    strategies = {"p": {"kind": "pairs", "legs": legs} | quick}
    async with playing(market) as venues, daemon_on(venues, tmp_path, strategies=strategies) as d:
        await until(lambda: d.read("p").values["holding"] not in (None, "none"), 120)
        assert d.read("p").values["triggers"] > 0


def test_a_jump_spoils_neither_hedge_ratio_nor_deviation_for_after_a_resume():
    a, b, _, _ = WHOLE
    jumped, steady = engine_with(), engine_with()
    assert play(jumped, a[:520] * np.where(np.arange(520) < 500, 1, 3), b[:520])[-1].reason
    jumped.resume("p", jumped.now_ns)
    after = play(jumped, 3 * a[520:530], b[520:530], first_day=520)[-1].values
    expected = play(steady, a[:530], b[:530])[-1].values
    for name in "hedge_ratio", "upper_bps":
        assert after[name] == pytest.approx(expected[name], rel=0.05)
