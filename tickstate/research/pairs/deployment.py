"""Writes a folder that `tickstate run` starts from: settings, allocator and warmed-up state."""

import re
from pathlib import Path
from typing import Any, cast

import numpy as np
import tomlkit
from msgspec.structs import replace

from tickstate.compiled import Table
from tickstate.engine import Engine
from tickstate.errors import InputError
from tickstate.research.pairs.backtest import Backtest
from tickstate.research.pairs.experiment import Experiment
from tickstate.research.pairs.prices import Prices
from tickstate.settings import parse_settings
from tickstate.signals import Value
from tickstate.store import save_state
from tickstate.strategies.pairs import Pairs
from tickstate.strategies.pairs.sizer import save_allocator
from tickstate.ticks import SECOND_NS, Instrument

SETTINGS_FILE, ALLOCATOR_FILE, _STATE_FOLDER = "pairs.toml", "allocator.json", "state"


def check_deployment(folder: Path, instrument: str) -> None:
    """The folder may be a daemon's, whose positions and halts must not be replaced."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; give --out a new folder")
    for name in SETTINGS_FILE, ALLOCATOR_FILE, _STATE_FOLDER:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists; give --out a new folder")
    if "{}" not in instrument:
        raise InputError("--instrument needs {} for the ticker, as in 'binance:{}/USDT'")
    Instrument.parse(instrument.replace("{}", "A"))


def write_deployment(
    folder: Path,
    prices: Prices,
    pairs: Table,
    experiment: Experiment | None,
    instrument: str,
    fee_bps: float,
) -> Path:
    """`instrument` names a leg, with {} for its ticker. Gives the settings file."""
    check_deployment(folder, instrument)
    labels = [re.sub(r"[^\w.-]+", "_", ticker).lstrip(".-")[:30] for ticker in prices.tickers]
    legs = {i: Instrument.parse(instrument.replace("{}", labels[i])).id for i in pairs.ravel()}
    if len(set(legs.values())) < len(legs):
        raise InputError("two tickers differ only in case or punctuation; rename one")
    strategies, named = tomlkit.table(is_super_table=True), {}
    for a, b in pairs.tolist():
        bar_s = float(np.median(np.diff(prices.times_ns[prices.shared(a, b)]))) / SECOND_NS
        table = tomlkit.table()
        table.update(kind="pairs", legs=[legs[a], legs[b]], bar_s=bar_s)
        if experiment and experiment.allocator_wins:
            table["allocator"] = ALLOCATOR_FILE
        elif experiment:
            table.add(tomlkit.comment(f'allocator = "{ALLOCATOR_FILE}"'))
        name = f"{labels[a]}-{labels[b]}"
        strategies[name], named[name] = table, (a, b)
    document = tomlkit.document()
    document.add(tomlkit.comment(f"The state beside this file is fitted to {prices.period()}."))
    document.update(state_dir=_STATE_FOLDER, strategies=strategies)
    document["instruments"] = {leg: {"taker_fee_bps": fee_bps} for leg in legs.values()}

    folder.mkdir(parents=True, exist_ok=True)
    if experiment:
        save_allocator(experiment.allocator, folder / ALLOCATOR_FILE)
    engine = Engine(parse_settings(document.unwrap(), folder))
    _warm_up(engine, prices, named, legs)
    save_state(engine, folder / _STATE_FOLDER)
    (folder / SETTINGS_FILE).write_text(tomlkit.dumps(document), "utf-8")
    return folder / SETTINGS_FILE


def _warm_up(
    engine: Engine, prices: Prices, named: dict[str, tuple[int, int]], legs: dict[Any, str]
) -> None:
    """Fit to all but the last bar without trading. That bar goes through the engine."""
    last_ticks = set()
    for name, pair in named.items():
        strategy = cast(Pairs, engine.channels[name].strategy)
        a, b, t = (column[:-1] for column in prices.columns(*pair))
        fitted = Backtest(a, b, t, replace(strategy.settings, warm_up_bars=len(t))).signal
        strategy.signal.restore(fitted.save())
        last = int(prices.shared(*pair)[-1])
        strategy.next_bar_ns = int(prices.times_ns[last])
        last_ticks |= {(last, ticker) for ticker in pair}
    for bar, ticker in sorted(last_ticks):
        now_ns, price = int(prices.times_ns[bar]), float(prices.values[ticker, bar])
        if legs[ticker].startswith("series:"):
            engine.send(legs[ticker], now_ns, Value(value=price))
        else:
            engine.trade(legs[ticker], now_ns, price)
