import numpy as np
import pytest

from tests.strategies.market_making.listing import LISTED, Listing

THIN = {"quotes_per_s": 0.3, "trades_per_s": 1 / 30, "half_book_bps": 20, "reach_bps": 30}
WILD = {"sigma_bps": 15, "basis_walk_bps": 5, "half_book_bps": 25, "reach_bps": 40}
TIGHT = {"noise_bps": 1, "half_book_bps": 2}
OTHERS = {
    "no premium": Listing(premium=0),
    "no fee": Listing(fee_bps=0),
    "fast decay": Listing(premium_half_life_s=30),
    "slow decay": Listing(premium_half_life_s=600),
    "thin": Listing(premium=0.02, noise_bps=15, noise_half_life_s=5, **THIN),
    "wild": Listing(noise_bps=30, **WILD),
    "flicker": Listing(noise_bps=20, noise_half_life_s=0.01),
    "slow gaps": Listing(noise_bps=8, noise_half_life_s=5, premium_half_life_s=300),
}
# The fair price's real error is large beside the fee, and the informed quoter has none to pay for.
HARD_TO_PRICE = ("no fee", "wild", "flicker", "slow gaps")
# A minute is too short to rule out the harder markets, for which the interval must allow.
EASY_AT_FIRST = ("no premium", "slow decay", "flicker")


def mean_run(listing, seeds, duration_s):
    """Each second's coverage, uncertainty part and half spread, averaged over the seeds."""
    runs = []
    for seed in seeds:
        (_, before, _), *seconds = listing.play(seed, duration_s)
        assert (before.status, before.values["bid"]) == ("warming", None)
        assert LISTED in before.reason
        assert seconds[0][1].status == "live"
        assert seconds[0][1].values["sigma_bps"] == pytest.approx(listing.sigma_bps, rel=0.5)
        runs.append(
            [
                (
                    v["fair_low"] <= truth <= v["fair_high"],
                    v["uncertainty_bps"],
                    v["half_spread_bps"],
                )
                for _, signal, truth in seconds
                for v in [signal.values]
            ]
        )
    return np.array(runs, float).mean(axis=0).T


def measure(listing, runs):
    # Misses come in spells, so a first minute needs more runs for the same precision.
    first_minute = mean_run(listing, range(1000, 1000 + 5 * runs), 59)[0].mean()
    covered, uncertainty, width = mean_run(listing, range(2000, 2000 + runs), 600)
    figures = first_minute, covered.mean(), uncertainty[-1] / uncertainty[0]
    figures += (width[-1] / listing.informed_half_spread_bps(),)
    print(listing, "coverage, first minute and all; uncertainty left; width", np.round(figures, 3))
    return figures


def test_a_listing_with_a_decaying_premium_of_30_percent():
    first_minute, overall, uncertainty_left, width = measure(Listing(), runs=30)
    assert 0.9 <= first_minute <= 0.99
    assert 0.9 <= overall <= 0.99
    assert uncertainty_left <= 0.5
    assert 0.75 <= width <= 1.25


@pytest.mark.parametrize("name", OTHERS)
def test_other_listings_are_neither_too_sure_nor_too_shy(name):
    first_minute, overall, uncertainty_left, width = measure(OTHERS[name], runs=12)
    assert 0.9 <= first_minute <= (0.995 if name in EASY_AT_FIRST else 0.99)
    assert 0.9 <= overall <= 0.99
    assert uncertainty_left <= 0.5
    assert 0.75 <= width <= (1.6 if name in HARD_TO_PRICE else 1.25)


@pytest.mark.parametrize(("sigma_bps", "half_life_s"), [(15, 90), (4, 200), (4, 600)])
def test_a_falling_premium_is_not_taken_for_a_frozen_book(sigma_bps, half_life_s):
    """While the leader rises as fast as the premium falls, the book stands still."""
    listing = Listing(sigma_bps=sigma_bps, premium_half_life_s=half_life_s, **TIGHT)
    worst_bps = max(
        abs(signal.values["fair"] / truth - 1) * 1e4
        for seed in range(8)
        for second, signal, truth in listing.play(seed, 900)
        if second >= 120
    )
    assert worst_bps < 3 * sigma_bps
