"""Prometheus' text format, collected at scrape time."""

import asyncio
from collections.abc import Iterable

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tickstate.signals import Measure

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SAMPLES_A_TURN = 200


async def render(measures: Iterable[Measure]) -> bytes:
    """A few samples at a time, so that ticks are not kept waiting by a large scrape."""
    pieces = []
    for measure in measures:
        for start in range(0, len(measure.samples), _SAMPLES_A_TURN):
            text = generate_latest(_Slice(measure, start))
            # The lines of help and type come once.
            pieces.append(text.split(b"\n", 2)[2] if start else text)
            await asyncio.sleep(0)
    return b"".join(pieces)


class _Slice:
    def __init__(self, measure: Measure, start: int) -> None:
        self._measure, self._start = measure, start

    def collect(self) -> Iterable[Metric]:
        measure = self._measure
        cls = CounterMetricFamily if measure.type == "counter" else GaugeMetricFamily
        family = cls(measure.name, measure.help, labels=measure.labels)
        for labels, value in measure.samples[self._start : self._start + _SAMPLES_A_TURN]:
            family.add_metric(labels, value)
        yield family
