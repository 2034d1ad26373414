"""Replays of recorded markets through a `cross_exchange` strategy."""

import numpy as np
import polars as pl

from tests.support import SECOND, data_file
from tickstate import Engine
from tickstate.ticks import KIND, QUOTE, SLOT, TIME_NS, TRADE, TickBatch

QUOTES_1S = {
    "binance:BTC/USDT:USDT": "binance_usdm_BTCUSDT",
    "hyperliquid:BTC/USDC:USDC": "hyperliquid_BTCUSDC",
    "kraken:BTC/USD:USD": "kraken_futures_BTCUSD",
}


def quotes_1s(instrument):
    path = data_file(f"crossvenue/quotes_1s_{QUOTES_1S[instrument]}_20260101.csv.gz")
    table = pl.read_csv(path, try_parse_dates=True)
    numbers = table.select("bid_price", "ask_price", "bid_amount", "ask_amount")
    return QUOTE, table["timestamp"].dt.epoch("ns").to_numpy(), numbers.to_numpy()


def minute_closes(name, time_column):
    table = pl.read_parquet(data_file(name)).filter(pl.col("volume").cast(pl.Float64) > 0)
    numbers = np.zeros((len(table), 4))
    numbers[:, 0] = table["close"].cast(pl.Float64).to_numpy()
    return TRADE, table[time_column].dt.epoch("ns").to_numpy() + 60 * SECOND, numbers


def engine_for(legs, fee_bps=5.0, **settings):
    return Engine(
        {
            "instruments": {leg: {"taker_fee_bps": fee_bps} for leg in legs},
            "strategies": {"x": {"kind": "cross_exchange", "legs": list(legs), **settings}},
        },
        repeats=False,
    )


def merged(engine, tapes):
    """One batch from each instrument's (kind, times, numbers)."""
    parts = []
    for instrument, (kind, times_ns, _) in tapes.items():
        keys = np.zeros((len(times_ns), 4), np.int64)
        keys[:, TIME_NS], keys[:, SLOT], keys[:, KIND] = times_ns, engine.slot(instrument), kind
        parts.append(keys)
    keys, numbers = np.concatenate(parts), np.concatenate([tape[2] for tape in tapes.values()])
    order = np.argsort(keys[:, TIME_NS], kind="stable")
    return TickBatch(keys[order], np.ascontiguousarray(numbers[order]))


def sample(engine, batch, step_ns):
    """Play the batch, yielding each multiple of `step_ns` once the engine has reached it."""
    times_ns, start = batch.keys[:, TIME_NS], 0
    grid = np.arange(-(-times_ns[0] // step_ns) * step_ns, times_ns[-1], step_ns)
    for now_ns, stop in zip(
        grid.tolist(), times_ns.searchsorted(grid, "right").tolist(), strict=True
    ):
        engine.play(batch, start, stop)
        engine.advance(now_ns)
        start = stop
        yield now_ns


def crossed_share(engine, batch, step_ns):
    """Of the live samples, the share outside the band; and the share of samples that are live."""
    crossed = live = total = 0
    for _ in sample(engine, batch, step_ns):
        signal, total = engine.signal("x"), total + 1
        if signal.status == "live":
            values, live = signal.values, live + 1
            crossed += not values["lower_bps"] <= values["spread_bps"] <= values["upper_bps"]
    return crossed / live, live / total
