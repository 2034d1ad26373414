"""The engine's metrics. They follow from the values that strategies declare."""

from collections.abc import Iterator

from tickstate.engine.channel import value_fields
from tickstate.engine.engine import Engine
from tickstate.signals import STATUSES, Measure, Signal


def measures(engine: Engine) -> Iterator[Measure]:
    by_kind: dict[str, list[Signal]] = {}
    for signal in (signals := engine.signals()):
        by_kind.setdefault(signal.kind, []).append(signal)
    yield Measure(
        "tickstate_signal_status",
        "1 for the status that the signal has",
        "gauge",
        ("signal", "kind", "status"),
        [((s.name, s.kind, status), s.status == status) for s in signals for status in STATUSES],
    )
    yield Measure(
        "tickstate_rejected_ticks",
        "Ticks that reached no estimator",
        "counter",
        ("instrument", "cause"),
        [
            ((name, cause), count)
            for name, market in engine.markets.items()
            for cause, count in market.feed.rejected().items()
        ],
    )
    for kind, of_kind in by_kind.items():
        for field in value_fields(engine.channels[of_kind[0].name].strategy.Values):
            # A value that is not current leaves a gap instead of a flat line.
            samples = [
                ((signal.name,), float(value))
                for signal in of_kind
                if isinstance(value := signal.values[field.name], int | float)
                and (
                    field.is_counter
                    or engine.now_ns < engine.channels[signal.name].node.valid_until_ns
                )
            ]
            yield Measure(
                f"tickstate_{kind}_{field.name}",
                field.description,
                "counter" if field.is_counter else "gauge",
                ("instrument" if kind == "market" else "strategy",),
                samples,
            )
