import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tickstate.strategies.algo_selection import AlgoSelector, effects, ledger, posterior

ARMS = ["a", "b", "c"]


def test_the_model_from_sums_equals_a_dense_gaussian_process():
    rng, n = np.random.default_rng(0), 40
    arm, group, weight = rng.integers(0, 3, n), rng.integers(-1, 4, n), rng.uniform(0.3, 2, n)
    z = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    book = ledger.Ledger(3, 1, None)
    book.orders[ledger.ALL] = 1  # Keeps the origin at zero.
    for i in range(n):
        book.add(arm[i], z[i], weight[i] ** -0.5, str(group[i]) if group[i] >= 0 else None, 0.0)

    def kernel(arm, group, x, common, specific):
        same_arm, same_group = arm[:, None] == arm, (group[:, None] == group) & (group >= 0)
        slopes = np.outer(x, x) * (1 + 0.09 * same_arm)
        return 100 + 2.0 * same_arm + slopes + same_group * (common + specific * same_arm)

    volumes = []
    for common, specific in (0.5, 0.2), (3.0, 0.01):
        products, groups = book.products[ledger.ALL], effects.Groups(book.cells, specific)
        fit = effects.Effects(products, groups, 2.0, np.full(4, common))
        # The three arms on symbol 1, then on symbol 2.
        asked = np.r_[arm, 0, 1, 2, 0, 1, 2], np.r_[group, 1, 1, 1, 2, 2, 2]
        k = kernel(*asked, np.r_[z[:, 1], [0.7] * 6], common, specific)
        inverse = np.linalg.inv(k[:n, :n] + np.diag(1 / weight))
        mix = np.hstack([0.25 * np.eye(3), 0.75 * np.eye(3)])
        shares = np.zeros(4)
        shares[[book.symbols["1"], book.symbols["2"]]] = 0.25, 0.75
        mean, covariance = fit.predict(np.array([1, 0.7]), shares, 0.0)
        assert_allclose(mean, mix @ k[n:, :n] @ inverse @ z[:, 2])
        assert_allclose(covariance, mix @ (k[n:, n:] - k[n:, :n] @ inverse @ k[:n, n:]) @ mix.T)
        assert fit.misfit == pytest.approx(z[:, 2] @ inverse @ z[:, 2])
        errors = weight * (z[:, 2] - k[:n, :n] @ inverse @ z[:, 2]) ** 2
        assert_allclose(fit.squared_errors(products), np.bincount(arm, errors))
        volumes.append(fit.log_volume + np.linalg.slogdet(inverse)[1])
    assert volumes[0] == pytest.approx(volumes[1])


def test_an_arm_given_the_dear_symbols_is_not_blamed_for_them():
    rng, selector = np.random.default_rng(1), AlgoSelector(["good", "bad"])
    for i in range(600):
        is_dear = i % 2
        arm = "good" if rng.random() < (0.9 if is_dear else 0.1) else "bad"
        selector.update(arm, rng.normal(20 * is_dear + 2 * (arm == "bad"), 3), f"S{i % 10}")
    for symbol in None, "S0", "never seen":
        beliefs = selector.beliefs(symbol)
        assert np.diff(beliefs.mean)[0] == pytest.approx(2, abs=0.9)
        assert beliefs.probability_best[0] > 0.95


def test_what_size_does_carries_to_a_new_symbol_and_a_symbol_may_be_an_exception():
    rng, selector = np.random.default_rng(2), AlgoSelector(["slow", "fast"], ["size"])
    for i in range(1200):
        arm, symbol, size = selector.arms[i % 2], f"S{rng.integers(12)}", rng.lognormal(8, 1.5)
        extra = 2 * (np.log(size) - 8) + 9 * (symbol == "S0") if arm == "fast" else 0
        selector.update(arm, rng.normal(5 + extra, 3), symbol, {"size": size})
    assert [selector.best("new", {"size": size}) for size in (300, 30_000)] == ["fast", "slow"]
    assert selector.best("S0", {"size": 300}) == "slow"


def test_probabilities_are_calibrated_with_unequal_noises():
    rng, said, were = np.random.default_rng(3), [], []
    for _ in range(300):
        selector, truth, levels = AlgoSelector(ARMS), rng.normal(0, 6, 3), rng.normal(0, 8, 6)
        for i in range(45):
            symbol, noise = rng.integers(6), rng.uniform(0.5, 2)
            value = rng.normal(truth[i % 3] + levels[symbol], noise * [6, 10, 16][i % 3])
            selector.update(ARMS[i % 3], value, str(symbol), noise=noise)
        chances = selector.beliefs().probability_best
        said.append(chances.max())
        were.append(chances.argmax() == truth.argmin())
    assert np.mean(said) == pytest.approx(np.mean(were), abs=0.06)


def test_with_no_prior_it_still_beats_thompson_on_the_reference_problem():
    rng, earned = np.random.default_rng(4), []
    for seed in range(40):
        selector = AlgoSelector(list("12345"), minimize=False, horizon=100, seed=seed)
        for _ in range(100):
            earned.append(100 * int(arm := selector.choose()))
            selector.update(arm, rng.normal(earned[-1], 500))
    assert np.mean(earned) > 400


def test_units_level_and_order_of_arrival_change_nothing():
    rng = np.random.default_rng(5)
    rows = [
        (ARMS[i % 3], rng.normal(i % 3), f"S{i % 4}", rng.normal(), float(i)) for i in range(90)
    ]

    def beliefs(rows, scale=1.0, level=0.0):
        selector = AlgoSelector(ARMS, ["x"], half_life_s=60)
        for arm, value, symbol, x, t in rows:
            selector.update(arm, level + scale * value, symbol, {"x": level + scale * x}, t=t)
        mean, sd, noise, chances = selector.beliefs("S1", {"x": level + scale})
        return (mean - level) / scale, sd / scale, noise / scale, chances

    assert_allclose(beliefs(rows[::-1], 1e3, 1e9), beliefs(rows), atol=1e-3)


def test_risk_aversion_prefers_the_steady_arm():
    rng = np.random.default_rng(6)
    neutral, wary = (AlgoSelector(["steady", "wild"], risk_aversion=r) for r in (0.0, 0.1))
    for steady, wild in rng.normal([5, 4], [1, 6], (600, 2)):
        for selector in neutral, wary:
            selector.update("steady", steady)
            selector.update("wild", wild)
    assert_allclose(wary.beliefs().noise_sd, [1, 6], atol=0.3)
    assert (neutral.choose(), wary.choose()) == ("wild", "steady")


def test_a_new_desk_starts_from_the_others_and_a_circle_adds_nothing():
    rng = np.random.default_rng(7)
    first, second, new = (AlgoSelector(ARMS, ["size"], desk=name) for name in "xyz")
    for desk, level in (first, 0), (second, 10):
        for i in range(152):
            value = rng.normal(level + [6, 0, 6][i % 3], 8)
            desk.update(ARMS[i % 3], value, "SECRET", {"size": rng.lognormal()})
    second.merge(first.export())
    text = json.dumps(second.export())
    assert "SECRET" not in text
    assert {arm["orders"] for arm in json.loads(text)["desks"]["y"]["arms"].values()} == {50}
    new.merge(json.loads(text))
    once = new.beliefs()
    assert once.probability_best[1] > 0.95
    first.merge(new.export())
    pooled = first.beliefs()
    for giver, taker in [(first, second), (second, new), (new, first)] * 2:
        taker.merge(giver.export())
    assert_allclose([new.beliefs(), first.beliefs()], [once, pooled])


def test_symbols_past_the_limit_give_way_and_their_orders_still_count(monkeypatch):
    monkeypatch.setattr(ledger, "MOST_SYMBOLS", 5)
    rng, selector = np.random.default_rng(8), AlgoSelector(ARMS)
    for i in range(300):
        selector.update(ARMS[i % 3], rng.normal(i % 3), "often" if i % 2 else f"S{i}")
    symbols = selector.save()["ledger"]["symbols"]
    assert len(symbols) == 5
    assert "often" in symbols
    assert_allclose(selector.beliefs().mean, [0, 1, 2], atol=0.3)


@pytest.mark.parametrize("values", [[], [1.0], [2.0] * 9, [0.0, 1e29, -1e29], [1e-200, 0.0]])
@pytest.mark.parametrize("age_s", [0, 900, 1060, 1e9])
@pytest.mark.filterwarnings("error")
def test_thin_flat_or_forgotten_data_still_gives_a_choice(values, age_s):
    selector = AlgoSelector(ARMS, ["size"], half_life_s=1.0)
    for i, value in enumerate(values):
        selector.update(ARMS[i % 2], value, f"S{i % 3}", {"size": 1 + i}, t=0.0)
    selector.advance(age_s)
    assert selector.choose("S1", {"size": 3}) in ARMS
    chances = selector.beliefs().probability_best
    assert chances.max() < (0.4 if age_s else 0.9)
    assert not age_s or np.isnan(selector.beliefs().sd).all()


def test_names_in_another_case_are_the_same_desk_and_arm():
    desks = [AlgoSelector(arms, desk=name) for name, arms in (("x", ARMS), ("X", ARMS))]
    for i in range(30):
        desks[0].update(ARMS[i % 3], i % 7)
    desks[1].merge(desks[0].export())
    assert not desks[1].desks
    same, capitals = AlgoSelector(ARMS, desk="y"), AlgoSelector(["a", "B", "C"], desk="y")
    for selector in same, capitals:
        selector.merge(desks[0].export())
    assert_allclose(capitals.beliefs(), same.beliefs())


@pytest.mark.parametrize(("common", "specific"), [(0.0, 0.0), (3.0, 0.0), (0.0, 1.0), (3.0, 3.0)])
def test_a_large_model_finds_what_fitting_every_candidate_does(monkeypatch, common, specific):
    rng, arms = np.random.default_rng(7), list("abcdefghijklmnop")
    selector = AlgoSelector(arms, list("wxyz"))
    effect = rng.normal(0, common, (400, 1)) + rng.normal(0, specific, (400, 16))
    slopes = rng.normal(1, 0.3, (16, 4))
    for symbol, arm in rng.integers([400, 16], size=(4000, 2)):
        x = rng.normal(size=4)
        value = rng.normal(effect[symbol, arm] + slopes[arm] @ x)
        selector.update(arms[arm], value, str(symbol), dict(zip("wxyz", x, strict=True)))
    quick = selector.beliefs("7")
    monkeypatch.setattr(posterior, "_MOST_WORK", np.inf)
    selector.advance(0.0)
    assert_allclose(quick, selector.beliefs("7"))
