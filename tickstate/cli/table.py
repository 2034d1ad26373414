"""Signals as a table in the terminal."""

from collections.abc import Iterable
from typing import Any

from rich.table import Table
from rich.text import Text

from tickstate.signals import Signal

_COLOURS = {"warming": "cyan", "live": "green", "stale": "yellow", "halted": "red"}


def signal_table(signals: Iterable[Signal]) -> Table:
    table = Table("signal", "status", "values", box=None, header_style="dim")
    for signal in signals:
        status = Text(signal.status, _COLOURS[signal.status])
        table.add_row(Text(signal.name, "bold"), status, describe(signal))
    return table


def describe(signal: Signal) -> Text:
    parts = [Text(signal.reason, "italic")] if signal.reason else []
    for key, value in signal.values.items():
        if isinstance(value, int | float | str):
            parts.append(Text.assemble((f"{key}=", "dim"), _short(key, value)))
    return Text("  ").join(parts)


def _short(key: str, value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.2f}" if key.endswith("_bps") else f"{value:.7g}"
