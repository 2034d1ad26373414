"""What every paper trader is to a replay, a report and the tuner."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from msgspec import Struct

from tickstate.engine import Engine
from tickstate.research.thinning import MOST_POINTS, thin


class EquityCurve:
    """Marked profit over time, thinned so that memory stays flat and extremes stay."""

    def __init__(self) -> None:
        self._points: list[tuple[int, float]] = []

    def add(self, now_ns: int, profit: float) -> None:
        self._points.append((now_ns, profit))
        if len(self._points) > 8 * MOST_POINTS:
            self._points = self.points

    @property
    def points(self) -> list[tuple[int, float]]:
        times_ns, profits = thin(
            np.array([time_ns for time_ns, _ in self._points], np.int64),
            np.array([profit for _, profit in self._points], float)[:, None],
        )
        return list(zip(times_ns.tolist(), profits[:, 0].tolist(), strict=True))


class PaperResult(Struct):
    """`profit` is after `fees`, in the quote currency, with any open position marked."""

    label: str
    profit: float
    fees: float
    trades: int
    equity: list[tuple[int, float]]
    # Anything else worth a column, by its heading.
    figures: dict[str, float] = {}


class Paper(ABC):
    """Trades one strategy's signal, and the baselines that it should be judged against."""

    kind: ClassVar[str]
    # What the tuner maximises unless it is told otherwise.
    default_score: ClassVar[str] = "profit"

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine, self.name = engine, name

    @abstractmethod
    def on_tick(self, instrument: str, kind: int, now_ns: int) -> None:
        """The engine has just taken a tick of any instrument. It may be read, and sent inputs."""

    @abstractmethod
    def results(self) -> list[PaperResult]:
        """The strategy's first, then the baselines'."""

    @abstractmethod
    def assumptions(self) -> str:
        """How orders are taken to fill, in plain sentences for the report."""
