from typing import Annotated

from msgspec import Struct

from tickstate import Engine
from tickstate.engine.describe import catalogue, layout
from tickstate.layout import Band
from tickstate.strategies import about, all_strategies


def test_our_strategies_get_their_bands_parts_and_book():
    charts = {kind: layout(cls.Values).charts for kind, cls in all_strategies().items()}
    quotes, width, *_ = charts["market_making"]
    assert quotes.has_book
    assert quotes.bands == [Band("fair interval", {"fair_low": 1}, {"fair_high": 1})]
    assert (width.lines, len(width.parts)) == (["half_spread_bps"], 5)
    assert charts["cross_exchange"][0].bands == [Band("band", {"lower_bps": 1}, {"upper_bps": 1})]
    sigma = next(chart for chart in charts["market"] if chart.lines == ["sigma_bps"])
    assert sigma.bands[0].low == {"sigma_bps": 1, "sigma_sd_bps": -2}


def test_without_titles_each_number_gets_a_chart():
    class Values(Struct):
        mean: Annotated[float | None, about("The mean")]
        weights: list[float]
        word: str
        levels: list[tuple[float, float]]
        seen: Annotated[int, about("Samples", counter=True)]

    charts = [(chart.title, chart.lines) for chart in layout(Values).charts]
    assert charts == [("The mean", ["mean"]), ("weights", ["weights"])]


def test_signals_of_one_kind_may_have_different_layouts():
    table = {"kind": "estimator", "instrument": "x:A/B", "field": "mid"}
    strategies = {
        "plain": table | {"estimator": "Moments"},
        "decayed": table | {"estimator": "DecayedMoments", "parameters": {"half_life_s": 9}},
    }
    engine = Engine({"strategies": strategies})
    found = catalogue(engine)
    for entry in found.signals:
        assert found.layouts[entry.layout].values.keys() == engine.signal(entry.name).values.keys()
    assert len(found.layouts) == 3
