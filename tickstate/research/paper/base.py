"""What every paper trader is to a replay, a report and the tuner."""

from abc import ABC, abstractmethod
from typing import ClassVar

from msgspec import Struct

from tickstate.engine import Engine

_MOST_POINTS = 2000


class EquityCurve:
    """Marked profit over time, thinned so that memory stays flat."""

    def __init__(self) -> None:
        self._kept: list[tuple[int, float]] = []
        self._last: list[tuple[int, float]] = []
        self._step_ns = 1

    def add(self, now_ns: int, profit: float) -> None:
        self._last = [(now_ns, profit)]
        if not self._kept or now_ns - self._kept[-1][0] >= self._step_ns:
            self._kept.append(self._last.pop())
        if len(self._kept) > _MOST_POINTS:
            self._kept = self._kept[::2]
            self._step_ns = (now_ns - self._kept[0][0]) // len(self._kept)

    @property
    def points(self) -> list[tuple[int, float]]:
        return self._kept + self._last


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
