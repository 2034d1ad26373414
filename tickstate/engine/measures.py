"""The engine's metrics. They follow from the values that strategies declare."""

from collections.abc import Iterator

from tickstate.engine.channel import ValueField, value_fields
from tickstate.engine.engine import Engine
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
            name: feed.lag.lag_ns for name, feed in heard.items() if feed.lag.is_measured
        },
    }
    for (stem, description), by_name in durations_ns.items():
        samples = [((name,), ns / SECOND_NS) for name, ns in by_name.items()]
        yield Measure(f"tickstate_{stem}_seconds", description, "gauge", ("instrument",), samples)


def _value_measures(engine: Engine, signals: list[Signal]) -> Iterator[Measure]:
    by_name: dict[tuple[str, str], tuple[ValueField, list[tuple[tuple[str], float]]]] = {}
    for signal in signals:
        channel = engine.channels[signal.name]
        # A value that is not current leaves a gap instead of a flat line.
        is_current = engine.now_ns < channel.node.valid_until_ns
        for field in value_fields(channel.strategy.Values):
            _, samples = by_name.setdefault((signal.kind, field.name), (field, []))
            value = signal.values[field.name]
            if isinstance(value, int | float) and (is_current or field.is_counter):
                samples.append(((signal.name,), float(value)))
    for (kind, name), (field, samples) in by_name.items():
        yield Measure(
            f"tickstate_{kind}_{name}",
            field.description,
            "counter" if field.is_counter else "gauge",
            ("instrument" if kind == "market" else "strategy",),
            samples,
        )
