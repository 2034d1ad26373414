"""Prometheus' text format, collected at scrape time."""

from collections.abc import Iterable

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tickstate.signals import Measure

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def render(measures: Iterable[Measure]) -> bytes:
    return generate_latest(_Snapshot(measures))


class _Snapshot:
    def __init__(self, measures: Iterable[Measure]) -> None:
        self._measures = measures

    def collect(self) -> Iterable[Metric]:
        for measure in self._measures:
            cls = CounterMetricFamily if measure.type == "counter" else GaugeMetricFamily
            family = cls(measure.name, measure.help, labels=measure.labels)
            for labels, value in measure.samples:
                family.add_metric(labels, value)
            if measure.samples:
                yield family
