"""Turns a strategy's declared values into charts, by the rules in `docs/guides/monitoring.md`."""

import functools
import re
from collections.abc import Collection, Iterator
from typing import Any

import msgspec
from msgspec import inspect

from tickstate.engine.channel import ValueField, value_fields
from tickstate.engine.engine import Engine
from tickstate.layout import (
    Band,
    Catalogue,
    Chart,
    Entry,
    Layout,
    ValueNote,
    ValueType,
    headlines_first,
)

_NUMBERS = inspect.FloatType, inspect.IntType, inspect.BoolType
_UNIT = re.compile(r"(_bps|_s)?$")


def catalogue(engine: Engine) -> Catalogue:
    signals, indexes = [], dict[type[msgspec.Struct], int]()
    for name, channel in engine.channels.items():
        strategy, legs = channel.strategy, [leg.feed.instrument.id for leg in channel.legs]
        index = indexes.setdefault(strategy.Values, len(indexes))
        signals.append(Entry(name, strategy.kind, legs, index))
    return Catalogue(signals, [layout(values) for values in indexes])


@functools.cache
def layout(values: type[msgspec.Struct]) -> Layout:
    fields = value_fields(values)
    hints = {field.name: field.type for field in msgspec.structs.fields(values)}
    notes = {
        f.name: ValueNote(f.description, _type(f, hints[f.name]), f.is_live_only) for f in fields
    }
    numbers = [f for f in fields if notes[f.name].type not in ("word", "other")]
    has_titles = any(field.chart for field in numbers)
    by_title: dict[str, list[str]] = {}
    for field in numbers:
        # Many numbers at once can only be read from a chart.
        is_many = notes[field.name].type == "numbers"
        if field.chart or is_many or not (has_titles or field.is_counter):
            by_title.setdefault(field.chart or field.description, []).append(field.name)
    scalars = {name for name, note in notes.items() if note.type == "number"}
    charts = [_chart(title, names, scalars) for title, names in by_title.items()]
    return Layout({name: notes[name] for name in headlines_first(notes)}, charts)


def _type(field: ValueField, hint: Any) -> ValueType:
    if field.is_counter or field.is_word:
        return "counter" if field.is_counter else "word"
    info = _plain(inspect.type_info(hint))
    if isinstance(info, _NUMBERS):
        return "number"
    item = getattr(info, "value_type", None) or getattr(info, "item_type", None)
    return "numbers" if item and isinstance(_plain(item), _NUMBERS) else "other"


def _plain(info: inspect.Type) -> inspect.Type:
    """Without its notes and its `| None`."""
    if isinstance(info, inspect.Metadata):
        return _plain(info.type)
    if isinstance(info, inspect.UnionType):
        return _plain(next(t for t in info.types if not isinstance(t, inspect.NoneType)))
    return info


def _chart(title: str, names: list[str], scalars: Collection[str]) -> Chart:
    if re.search(r"\bparts\b", title.lower()) and all(name in scalars for name in names):
        return Chart(title, names[:1], [], names[1:], has_book=False)
    bands = [band for name in names if name in scalars for band in _bands(name, names, scalars)]
    ends = {name for band in bands if len(band.low) == 1 for name in (*band.low, *band.high)}
    lines = [name for name in names if name not in ends]
    return Chart(title, lines, bands, [], has_book={"bid", "ask"} <= set(names))


def _bands(name: str, charted: list[str], scalars: Collection[str]) -> Iterator[Band]:
    def relative(word: str) -> str:
        return _UNIT.sub(rf"_{word}\1", name, count=1)

    stem = _UNIT.sub("", name, count=1)
    if relative("low") in scalars and relative("high") in scalars:
        yield Band(f"{stem} interval", {relative("low"): 1}, {relative("high"): 1})
    elif (sd := relative("sd")) in scalars:
        yield Band(f"{stem} ± 2 sd", {name: 1, sd: -2}, {name: 1, sd: 2})
    upper = name.replace("lower", "upper", 1)
    if name.startswith("lower") and upper in charted and upper in scalars:
        yield Band(stem.replace("lower", "band", 1), {name: 1}, {upper: 1})
    if stem == "threshold" and name.replace(stem, "deviation") in charted:
        yield Band("threshold", {name: -1}, {name: 1})
