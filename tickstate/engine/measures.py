"""The engine's metrics. They follow from the values that strategies declare."""

import math
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from tickstate.engine.describe import layout
from tickstate.engine.engine import Engine
from tickstate.engine.metric_names import value_metric
from tickstate.signals import STATUSES, Measure, Signal
from tickstate.ticks import SECOND_NS


def measures(engine: Engine) -> Iterator[Measure]:
    signals = engine.signals()
    yield Measure(
        "tickstate_signal_status",
        "1 for the status that the signal has",
        "gauge",
        ("signal", "kind", "status"),
        [((s.name, s.kind, status), s.status == status) for s in signals for status in STATUSES],
    )
    yield Measure(
        "tickstate_strategy_leg",
        "1 for each instrument of a strategy; legs count from 0",
        "gauge",
        ("strategy", "leg", "instrument"),
        [
            ((name, str(leg), market.feed.instrument.id), 1)
            for name, channel in engine.channels.items()
            if name not in engine.markets
            for leg, market in enumerate(channel.legs)
        ],
    )
    yield from _feed_measures(engine)
    yield Measure(
        "tickstate_signal_failures",
        "Times that a strategy raised, or one of its estimators went non-finite",
        "counter",
        ("signal",),
        [((name,), channel.failures) for name, channel in engine.channels.items()],
    )
    failures = [((), engine.listener_failures)]
    yield Measure("tickstate_listener_failures", "Callbacks that raised", "counter", (), failures)
    yield from _value_measures(engine, signals)


def _feed_measures(engine: Engine) -> Iterator[Measure]:
    feeds, now_ns = {name: market.feed for name, market in engine.markets.items()}, engine.now_ns
    yield Measure(
        "tickstate_rejected_ticks",
        "Ticks that reached no estimator",
        "counter",
        ("instrument", "cause"),
        [
            ((name, cause), n)
            for name, feed in feeds.items()
            for cause, n in feed.rejected().items()
        ],
    )
    heard = {name: feed for name, feed in feeds.items() if feed.pace.last_ns}
    durations_ns = {
        ("data_age", "Time since the last quote; without quotes, trade or value"): {
            name: now_ns - feed.pace.last_ns for name, feed in heard.items()
        },
        ("allowed_silence", "The age at which the data is stale"): {
            name: feed.pace.allowed_ns for name, feed in heard.items()
        },
        ("trade_age", "Time since the last trade"): {
            name: now_ns - feed.trade_ns for name, feed in heard.items() if feed.trade_ns
        },
        ("lag", "Receipt time less venue time, above its recent minimum"): {
            name: feed.lag.lag_ns
            for name, feed in heard.items()
            if feed.lag.is_measured and now_ns < feed.pace.last_ns + feed.pace.allowed_ns
        },
    }
    for (stem, description), by_name in durations_ns.items():
        samples = [((name,), ns / SECOND_NS) for name, ns in by_name.items()]
        yield Measure(f"tickstate_{stem}_seconds", description, "gauge", ("instrument",), samples)


def _value_measures(engine: Engine, signals: list[Signal]) -> Iterator[Measure]:
    groups: dict[tuple[str, type[Struct]], list[tuple[Signal, bool]]] = {}
    for signal in signals:
        node = engine.channels[signal.name].node
        # A value that is not current leaves a gap instead of a flat line.
        is_current = engine.now_ns < node.valid_until_ns and not node.has_failed
        groups.setdefault((signal.kind, node.strategy.Values), []).append((signal, is_current))
    # Signals of one kind may declare different values, and share a metric where they agree.
    found: dict[str, Measure] = {}
    for (kind, values), members in groups.items():
        for key, note in layout(values).values.items():
            is_counter, has_keys = note.type == "counter", note.type == "numbers"
            name, scale, label = value_metric(kind, key, is_counter)
            name = name.removesuffix("_total")  # as for every counter, the output adds it
            samples = [
                ((signal.name, *keys), number * scale)
                for signal, is_current in members
                if is_current or is_counter
                for keys, number in _numbers(signal.values[key], has_keys)
            ]
            if earlier := found.get(name):
                samples += earlier.samples
            labels = (label, "key") if has_keys else (label,)
            if samples:
                found[name] = Measure(
                    name, note.description, "counter" if is_counter else "gauge", labels, samples
                )
    yield from found.values()


def _numbers(value: Any, has_keys: bool) -> list[tuple[tuple[str, ...], float]]:
    if not has_keys:
        return [((), value)] if isinstance(value, int | float) else []
    if not isinstance(value, dict):
        value = dict(enumerate(value)) if isinstance(value, list | tuple) else {}
    numbers = ((key, number) for key, number in value.items() if isinstance(number, int | float))
    return [((str(key),), number) for key, number in numbers if math.isfinite(number)]
