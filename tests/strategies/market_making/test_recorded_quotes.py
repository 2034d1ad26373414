"""The fair price against the follower's mid 5 s later, on 32 hours of three venues' quotes."""

import numpy as np
import polars as pl
import pytest

from tests.support import SECOND, data_file
from tickstate import Engine
from tickstate.ticks import QUOTE, TickBatch

LEADER, FOLLOWER = "binance:BTC/USDT:USDT", "other:BTC/USD:USD"
HORIZON_S = 5
# The design was chosen on the hours before this.
HELD_OUT_FROM_S = 14 * 3600


def quotes(name):
    path = data_file(f"crossvenue/quotes_1s_{name}_20260101.csv.gz")
    table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
    numbers = table.select("bid_price", "ask_price", "bid_amount", "ask_amount")
    return table["timestamp"].dt.epoch("ns").to_numpy(), numbers.to_numpy()


def errors_each_second(follower):
    """Of the fair price and of the mid, as rows; NaN while the signal is not live."""
    strategy = {"kind": "market_making", "instrument": FOLLOWER, "leader": LEADER}
    settings = {"strategies": {"mm": strategy}, "instruments": {FOLLOWER: {"maker_fee_bps": 1.5}}}
    engine = Engine(settings, repeats=False)
    legs = {FOLLOWER: quotes(follower), LEADER: quotes("binance_usdm_BTCUSDT")}
    keys = np.vstack(
        [
            np.column_stack(np.broadcast_arrays(times_ns, engine.slot(name), QUOTE, 0))
            for name, (times_ns, _) in legs.items()
        ]
    )
    order = np.argsort(keys[:, 0], kind="stable")
    batch = TickBatch(keys[order], np.vstack([numbers for _, numbers in legs.values()])[order])
    seconds_ns = np.arange(keys[:, 0].min(), keys[:, 0].max(), SECOND)
    channel, feed, start, rows = engine.channels["mm"], engine.markets[FOLLOWER].feed, 0, []
    for now_ns, stop in zip(
        seconds_ns.tolist(),
        batch.keys[:, 0].searchsorted(seconds_ns, "right").tolist(),
        strict=True,
    ):
        engine.play(batch, start, stop)
        engine.advance(now_ns)
        rows.append((channel.strategy.fair.price, feed.mid, channel.node.status == 1))
        start = stop
    fair, mid, is_live = np.array(rows).T
    assert is_live.mean() > 0.97
    errors = np.log(np.array([fair, mid])[:, :-HORIZON_S] / mid[HORIZON_S:])
    return np.where(is_live[:-HORIZON_S], errors, np.nan)


@pytest.mark.parametrize(
    ("follower", "most"), [("hyperliquid_BTCUSDC", 0.9), ("kraken_futures_BTCUSD", 1.0)]
)
def test_fair_price_beats_the_mid(follower, most):
    errors = errors_each_second(follower)
    for label, part in ("all", errors), ("held out", errors[:, HELD_OUT_FROM_S:]):
        fair, mid = np.sqrt(np.nanmean(part**2, axis=1))
        absolute = np.divide(*np.nanmean(abs(part), axis=1))
        print(f"{follower}, {label}: rms {fair / mid:.3f} of the mid's, absolute {absolute:.3f}")
        assert fair / mid <= most
