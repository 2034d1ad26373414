"""The engine's metrics. They follow from the values that strategies declare."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, structs

from tickstate.engine.describe import layout
from tickstate.engine.engine import Engine
from tickstate.engine.metric_names import value_metric
from tickstate.signals import STATUSES, Measure, Signal
from tickstate.ticks import SECOND_NS

_SIGNALS_AT_A_TIME = 40
_NUMBER = float, int


def measures(engine: Engine) -> Iterator[Measure]:
    """A few signals at a time, so that the caller can let ticks in; a metric comes in parts."""
    names = list(engine.channels)
    for start in range(0, len(names), _SIGNALS_AT_A_TIME):
        some = names[start : start + _SIGNALS_AT_A_TIME]
        yield from list(_measures_of(engine, [name for name in some if name in engine.channels]))
    failures = [((), engine.listener_failures)]
    yield Measure("tickstate_listener_failures", "Callbacks that raised", "counter", (), failures)


def status_measure(signals: Iterable[Signal]) -> Measure:
    return Measure(
        "tickstate_signal_status",
        "1 for the status that the signal has",
        "gauge",
        ("signal", "kind", "status"),
        [((s.name, s.kind, status), s.status == status) for s in signals for status in STATUSES],
    )


def _measures_of(engine: Engine, names: list[str]) -> Iterator[Measure]:
    signals, channels = list(map(engine.signal, names)), {n: engine.channels[n] for n in names}
    yield status_measure(signals)
    yield Measure(
        "tickstate_strategy_leg",
        "1 for each instrument of a strategy; legs count from 0",
        "gauge",
        ("strategy", "leg", "instrument"),
        [
            ((name, str(leg), market.feed.instrument.id), 1)
            for name, channel in channels.items()
            if name not in engine.markets
            for leg, market in enumerate(channel.legs)
        ],
    )
    yield from _feed_measures(engine, names)
    yield Measure(
        "tickstate_signal_failures",
        "Times that a strategy raised, or one of its estimators went non-finite",
        "counter",
        ("signal",),
        [((name,), channel.failures) for name, channel in channels.items()],
    )
    yield from _value_measures(engine, signals)


def _feed_measures(engine: Engine, names: list[str]) -> Iterator[Measure]:
    feeds = {name: engine.markets[name].feed for name in names if name in engine.markets}
    now_ns = engine.now_ns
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
    groups: dict[tuple[str, type[Struct]], list[tuple[tuple[str], dict[str, Any], bool]]] = {}
    for signal in signals:
        node = engine.channels[signal.name].node
        # A value that is not current leaves a gap instead of a flat line.
        is_current = engine.now_ns < node.valid_until_ns and not node.has_failed
        member = (signal.name,), signal.values, is_current
        groups.setdefault((signal.kind, node.strategy.Values), []).append(member)
    # Signals of one kind may declare different values, and share a metric where they agree.
    found: dict[str, Measure] = {}
    for (kind, declared), members in groups.items():
        current = [member for member in members if member[2]]
        for key, scale, empty in _value_metrics(kind, declared):
            shown = members if empty.type == "counter" else current
            samples: list[tuple[tuple[str, ...], float]]
            if len(empty.labels) == 1:
                samples = [
                    (labels, number * scale)
                    for labels, values, _ in shown
                    if isinstance(number := values[key], _NUMBER)
                ]
            else:
                samples = [
                    ((*labels, inner), number * scale)
                    for labels, values, _ in shown
                    for inner, number in _keyed_numbers(values[key])
                ]
            if earlier := found.get(empty.name):
                samples += earlier.samples
            if samples:
                found[empty.name] = structs.replace(empty, samples=samples)
    yield from found.values()


@functools.cache
def _value_metrics(kind: str, declared: type[Struct]) -> list[tuple[str, float, Measure]]:
    """Each value's key, its scale, and its metric without samples."""
    metrics = []
    for key, note in layout(declared).values.items():
        is_counter = note.type == "counter"
        name, scale, label = value_metric(kind, key, is_counter)
        name = name.removesuffix("_total")  # as for every counter, the output adds it
        labels = (label, "key") if note.type == "numbers" else (label,)
        empty = Measure(name, note.description, "counter" if is_counter else "gauge", labels, ())
        metrics.append((key, scale, empty))
    return metrics


def _keyed_numbers(value: Any) -> list[tuple[str, float]]:
    if not isinstance(value, dict):
        value = dict(enumerate(value)) if isinstance(value, list | tuple) else {}
    numbers = ((key, number) for key, number in value.items() if isinstance(number, _NUMBER))
    return [(str(key), number) for key, number in numbers if math.isfinite(number)]
