import numpy as np
import pytest

from tests.strategies.market_making.listing import LISTED, Listing

THIN = {"quotes_per_s": 0.3, "trades_per_s": 1 / 30, "half_book_bps": 20, "reach_bps": 30}
WILD = {"sigma_bps": 15, "basis_walk_bps": 5, "half_book_bps": 25, "reach_bps": 40}
OTHERS = {
    "no premium": Listing(premium=0),
    "no fee": Listing(fee_bps=0),
    "fast decay": Listing(premium_half_life_s=30),
    "slow decay": Listing(premium_half_life_s=600),
    "thin": Listing(premium=0.02, noise_bps=15, noise_half_life_s=5, **THIN),
    "wild": Listing(noise_bps=30, **WILD),
}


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
def test_other_listings_are_never_overconfident(name):
    first_minute, overall, uncertainty_left, width = measure(OTHERS[name], runs=12)
    assert min(first_minute, overall) >= 0.9
    assert uncertainty_left < 1
    assert 0.75 <= width <= 1.6
