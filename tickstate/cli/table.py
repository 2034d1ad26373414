"""Signals as a table in the terminal."""

import itertools
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from tickstate.layout import headlines_first
from tickstate.signals import Signal

_COLOURS = {"warming": "cyan", "live": "green", "stale": "yellow", "halted": "bold red"}
_ACTION_STYLE = "bold reverse"
# Heading, value and width. Columns that do not fit are dropped from the right.
_FEED_COLUMNS = (
    ("price", "price", 14),
    ("spread bp", "spread_bps", 11),
    ("vol bp", "sigma_bps", 8),
    ("toxicity", "toxicity", 10),
    ("quotes", "quotes", 12),
    ("trades", "trades", 11),
    ("rejected", "rejected", 10),
    ("pin", "pin", 7),
    ("vpin", "vpin", 7),
)
_SHARES = ("toxicity", "pressure", "pin", "vpin")
_STATUS_WIDTH = 9
_INDENT = "  "
_LEAST_CELL_WIDTH = 25
_MOST_VALUE_LINES = 3


class _SignalTable:
    """Strategies, each with a grid of its values, then a line for each instrument.

    It fits the terminal; where it cannot list all, those in trouble come first.
    """

    def __init__(self, signals: Iterable[Signal]) -> None:
        ordered = sorted(signals, key=lambda signal: signal.name)
        self._strategies = [signal for signal in ordered if signal.kind != "market"]
        self._feeds = [signal for signal in ordered if signal.kind == "market"]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width, strategies, feeds = options.max_width, self._strategies, self._feeds
        value_lines, room, urgent = _MOST_VALUE_LINES, None, []
        if console.is_terminal:
            room = max(console.height - 1, 2)
            spare = room - min(len(feeds) + 1, room // 3)
            value_lines = min(max(spare // max(len(strategies), 1) - 2, 0), value_lines)
            if len(strategies) * (value_lines + 2) + len(feeds) >= room:
                strategies, feeds = troubled_first(strategies), troubled_first(feeds)
            if 2 * len(strategies) > spare:  # they would leave the instruments no room
                urgent = [feed for feed in feeds[: room // 3] if feed.status != "live"]
        blocks = (_strategy_lines(signal, width, value_lines) for signal in strategies)
        lines = itertools.chain(
            _feed_lines(urgent, width),
            itertools.chain.from_iterable(blocks),
            _feed_lines(feeds[len(urgent) :], width),
        )
        shown = list(itertools.islice(lines, room and room + 1))
        if room and len(shown) > room:
            shown[room - 1 :] = [Text("… and more signals than fit here", "dim")]
        for line in shown:
            line.truncate(width, overflow="ellipsis")
            line.rstrip()
            yield line


def signal_table(signals: Iterable[Signal]) -> _SignalTable:
    return _SignalTable(signals)


def describe(signal: Signal) -> Text:
    """The reason and every known value, as running text."""
    parts = [Text(printable(signal.reason), "italic")] if signal.reason else []
    for key in headlines_first(signal.values):
        if isinstance(signal.values[key], int | float | str):
            parts.append(_pair(key, signal.values[key]))
    return Text("  ").join(parts)


def troubled_first(signals: list[Signal]) -> list[Signal]:
    return sorted(signals, key=lambda signal: signal.status == "live")


def _strategy_lines(signal: Signal, width: int, value_lines: int) -> list[Text]:
    """With no `value_lines` to spare, one line of values takes the place of the blank one."""
    heading = Text.assemble((printable(signal.name), "bold"), "  ", _status(signal), "  ")
    heading.append(printable(signal.reason or signal.kind), "italic" if signal.reason else "dim")
    columns = max((width - len(_INDENT)) // _LEAST_CELL_WIDTH, 1)
    cell_width = (width - len(_INDENT)) // columns
    lines = [Text(_INDENT) for _ in range(max(value_lines, 1))]
    # An unknown value keeps its cell, so that the others stay where the eye expects them.
    row, keys = 0, headlines_first(signal.values)
    for key in sorted(keys, key=lambda key: isinstance(signal.values[key], dict | list)):
        cell = _pair(key, signal.values[key])
        if lines[row].cell_len > len(_INDENT) and lines[row].cell_len + cell.cell_len > width:
            row += 1
        if row == len(lines):
            break
        cell.pad_right(cell_width - cell.cell_len % cell_width)
        lines[row].append(cell)
    return [heading, *lines[: row + 1], *([Text()] if value_lines else [])]


def _feed_lines(feeds: list[Signal], width: int) -> Iterator[Text]:
    if not feeds:
        return
    name_width = max(cell_len(name) for name in ["instrument", *(s.name for s in feeds)]) + 2
    ends = itertools.accumulate(size for _, _, size in _FEED_COLUMNS)
    columns = _FEED_COLUMNS[: sum(name_width + _STATUS_WIDTH + end <= width for end in ends)]
    headings = "".join(heading.rjust(size) for heading, _, size in columns)
    yield Text("instrument".ljust(name_width) + "status".ljust(_STATUS_WIDTH) + headings, "dim")
    for signal in feeds:
        line = Text.assemble(printable(signal.name).ljust(name_width), _status(signal))
        line.pad_right(_STATUS_WIDTH - len(signal.status))
        if signal.reason:
            line.append(printable(signal.reason).removeprefix(f"{signal.name}: "), "italic")
        else:
            for _, key, size in columns:
                line.append(f" {_short(key, signal.values.get(key))}".rjust(size))
        yield line


def _status(signal: Signal) -> Text:
    return Text(signal.status, _COLOURS[signal.status])


def _pair(key: str, value: Any) -> Text:
    style = _ACTION_STYLE if key == "action" and value not in (None, "none") else ""
    return Text.assemble((f"{key}=", "dim"), (_short(key, value), style))


def _short(key: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, dict):
        return ",".join(f"{printable(str(k))}:{_short(key, v)}" for k, v in value.items())
    if isinstance(value, list | tuple):
        return f"[{','.join(_short(key, item) for item in value)}]"
    if not isinstance(value, float):
        return printable(str(value))
    if key.endswith("_bps") or key in _SHARES:
        return f"{value:.2f}"
    # A price to quote is shown whole, and a price of any coin without an exponent.
    text = f"{value:.12g}" if key in ("bid", "ask") else f"{value:.7g}"
    return f"{Decimal(text):f}" if 1e-12 < abs(value) < 1e15 else text


def printable(text: str) -> str:
    """Venues' and strategies' words must not move the cursor."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
