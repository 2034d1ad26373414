"""Prometheus' text format, written at scrape time.

prometheus-client takes over ten times as long, which for thousands of signals is much of a core.
"""

import functools
import operator
from collections.abc import Iterable, Iterator

import msgspec

from tickstate.outputs.turns import sliced
from tickstate.signals import Measure

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SAMPLES_AT_A_TIME = 1000
_MOST_REMEMBERED = 100_000
_NOT_FINITE = {"nan": b"NaN", "inf": b"+Inf", "-inf": b"-Inf"}


async def render_families(measures: Iterable[Measure]) -> Iterable[list[bytes]]:
    """Each metric's text, in pieces. Ticks are not kept waiting by a large scrape."""
    families: dict[str, list[bytes]] = {}
    async for part in sliced(_parts(measures)):
        is_counter = part.type == "counter"
        name = part.name.removesuffix("_total") + "_total" if is_counter else part.name
        if name not in families:
            head = f"# HELP {name} {_escaped(part.help)}\n# TYPE {name} {part.type}\n"
            families[name] = [head.encode(errors="replace")]
        if part.samples:
            families[name].append(_lines(name.encode(), part))
    return families.values()


def _parts(measures: Iterable[Measure]) -> Iterator[Measure]:
    for measure in measures:
        for start in range(0, len(measure.samples) or 1, _SAMPLES_AT_A_TIME):
            some = measure.samples[start : start + _SAMPLES_AT_A_TIME]
            yield msgspec.structs.replace(measure, samples=some)


def _lines(name: bytes, measure: Measure) -> bytes:
    label_values, samples = zip(*measure.samples, strict=True)
    numbers = list(map(float, samples))
    texts = msgspec.json.encode(numbers)[1:-1].split(b",")
    if b"null" in texts:
        texts = [_NOT_FINITE.get(str(n), text) for n, text in zip(numbers, texts, strict=True)]
    labels = map(_label_texts(measure.labels).__getitem__, label_values)
    return name + (b"\n" + name).join(map(operator.add, labels, texts)) + b"\n"


class _LabelTexts(dict[tuple[str, ...], bytes]):
    """What stands between a metric's name and its number."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def __missing__(self, values: tuple[str, ...]) -> bytes:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        quoted = (_escaped(value).replace('"', r"\"") for value in values)
        pairs = ",".join(f'{k}="{v}"' for k, v in sorted(zip(self._names, quoted, strict=True)))
        self[values] = (f"{{{pairs}}} " if pairs else " ").encode(errors="replace")
        return self[values]


_label_texts = functools.cache(_LabelTexts)


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n")
