"""The metric that carries a strategy's value, named as Prometheus asks."""

import re
from typing import NamedTuple

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "minutes": 60.0, "h": 3600.0}
_SECONDS |= {"hours": 3600.0, "days": 86_400.0}
# Prometheus keeps these for its own types of metric, and reads `b` as bytes.
_ENDINGS = {"count": "number", "sum": "summed", "bucket": "bucket_index", "total": "in_all"}
_WORDS = {"b": "legb", "histogram": "hist", "counter": "tally"}


class ValueMetric(NamedTuple):
    """The sample is the value times `scale`. `label` is the one that holds the signal's name."""

    name: str
    scale: float
    label: str


def value_metric(kind: str, value: str, is_counter: bool) -> ValueMetric:
    """
    >>> value_metric("cross_exchange", "half_life_s", is_counter=False).name
    'tickstate_cross_exchange_half_life_seconds'
    >>> value_metric("market", "quotes", is_counter=True)
    ValueMetric(name='tickstate_market_quotes_total', scale=1.0, label='instrument')
    """
    words = [_WORDS.get(word, word) for word in re.split(r"_|(?<=[a-z])(?=[A-Z])", value)]
    *stem, last = (word.lower() for word in words)
    scale = 1.0
    if stem and last in _SECONDS:
        is_rate = stem[-1] == "per"
        scale, last = (1 / _SECONDS[last], "second") if is_rate else (_SECONDS[last], "seconds")
    if is_counter:
        last = "total" if last == "total" else f"{last}_total"
    else:
        last = _ENDINGS.get(last, last)
    name = "_".join(["tickstate", kind, *stem, last])
    return ValueMetric(name, scale, "instrument" if kind == "market" else "strategy")
