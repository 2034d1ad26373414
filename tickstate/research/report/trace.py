"""The course of one signal, in bounded memory."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tickstate.engine.channel import ValueField
from tickstate.research.thinning import thin
from tickstate.signals import STATUSES, Signal

_MOST_PENDING = 8192
_MOST_ACTIONS = 4


class Trace:
    """Its columns are the status, each charted value, and where each action was asked for."""

    def __init__(self, fields: Sequence[ValueField]) -> None:
        self.charts: dict[str, list[str]] = {}
        has_titles = any(field.chart for field in fields)
        for field in fields:
            if field.chart or not (has_titles or field.is_counter):
                self.charts.setdefault(field.chart or field.description, []).append(field.name)
        self.names = [name for names in self.charts.values() for name in names]
        self.actions: list[str] = []
        self._pending: list[Signal] = []
        self._times_ns = np.zeros(0, np.int64)
        self._values = np.zeros((0, 1 + len(self.names) + _MOST_ACTIONS))

    def add(self, signal: Signal) -> None:
        self._pending.append(signal)
        if len(self._pending) >= _MOST_PENDING:
            self.points()

    def points(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        if self._pending:
            times_ns = np.append(self._times_ns, [signal.ts_ns for signal in self._pending])
            values = np.vstack([self._values, np.array([*map(self._row, self._pending)], float)])
            self._times_ns, self._values = thin(times_ns, values)
            self._pending = []
        return self._times_ns, self._values

    def _row(self, signal: Signal) -> list[float]:
        values = map(signal.values.get, self.names)
        row = [value if isinstance(value, float | int) else math.nan for value in values]
        marks, action = [math.nan] * _MOST_ACTIONS, signal.values.get("action")
        if row and isinstance(action, str) and action != "none":
            if action not in self.actions and len(self.actions) < _MOST_ACTIONS:
                self.actions.append(action)
            if action in self.actions:
                marks[self.actions.index(action)] = row[0]
        return [STATUSES.index(signal.status), *row, *marks]
