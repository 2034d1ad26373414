"""A strategy's paper profit over recordings, as a function of its settings."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import msgspec
import msgspec.inspect
import numpy as np

from tickstate.compiled import Ints, Matrix, Vector
from tickstate.connectors.files.recording import Recording
from tickstate.errors import InputError, SettingsError
from tickstate.research.paper import find_paper
from tickstate.research.replay import Replay
from tickstate.research.tuning.held import Held, read_ticks
from tickstate.research.tuning.scores import sum_periods
from tickstate.research.tuning.space import Point, Range
from tickstate.settings import Settings, StrategyEntry, load_settings, parse_settings
from tickstate.settings.convert import suggest
from tickstate.strategies.base import StrategySettings
from tickstate.ticks import TIME_NS, YEAR_NS, Instrument


@runtime_checkable
class Repeatable(Protocol):
    """A paper trader that, after one replay, can price other settings without another."""

    def profits_with(self, settings: StrategySettings) -> tuple[Ints, Vector] | None:
        """The time and profit of each step, or None if these settings need their own replay."""


class Backtest:
    """Reads the recordings once, and keeps the strategy's ticks in memory: 64 bytes each.

    It can be pickled, and holds no addresses, passwords or tokens from the settings.
    """

    def __init__(
        self,
        settings: Settings | Mapping[str, Any] | str | Path,
        recordings: Sequence[Recording],
        strategy: str | None = None,
    ) -> None:
        if isinstance(settings, str | Path):
            settings = load_settings(settings)
        settings = settings if isinstance(settings, Settings) else parse_settings(settings)
        self.name = _choose(settings, strategy)
        self._entry = entry = settings.strategies[self.name]
        if (paper := find_paper(entry.cls.kind)) is None:
            raise InputError(
                f"a {entry.cls.kind} strategy has no paper trader to score it; from Python, "
                "give tickstate.research.tuning.tune an objective of your own"
            )
        self.default_score = paper.default_score
        self._terms = {leg: settings.terms(Instrument.parse(leg)) for leg in entry.legs()}
        recorded = {name for recording in recordings for name in recording.instruments}
        if missing := [leg for leg in entry.legs() if leg not in recorded]:
            required = [leg for leg in missing if leg in entry.required_legs()]
            if required or len(missing) == len(self._terms):
                leg = (required or missing)[0]
                raise InputError(f"no file has {leg}, which strategy {self.name} needs")
        self.unrecorded = missing
        self._instruments = [leg for leg in entry.legs() if leg in recorded]
        self._ticks = read_ticks(recordings, self._instruments)
        self._edges_ns: dict[int, Ints] = {}
        self._repeatable: Repeatable | None = None
        self._assumptions = ""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_repeatable": None}

    def fit(self, name: str, axis: Range) -> Range:
        """The range in the setting's own type: whole numbers, or any."""
        fields = msgspec.structs.fields(self._entry.settings)
        numeric = {field.name: kind for field in fields if (kind := _number_type(field.type))}
        if name not in numeric:
            raise InputError(f"{self.name} has no numeric setting {name}; {suggest(name, numeric)}")
        kind = numeric[name]
        if any(kind(n) != n for n in (axis.low, axis.high, axis.step or 1)):
            raise InputError(f"{name} takes whole numbers")
        return Range(kind(axis.low), kind(axis.high), axis.step and kind(axis.step), axis.log)

    def baselines(self, names: Sequence[str]) -> dict[str, Point]:
        """What tuning must beat: the settings as they are, and the defaults if those differ."""
        settings = self._entry.settings
        yours = {name: getattr(settings, name) for name in names}
        fields = msgspec.structs.fields(settings)
        defaults = yours | {f.name: f.default for f in fields if f.name in yours and not f.required}
        return {"defaults": yours} if defaults == yours else {"yours": yours, "defaults": defaults}

    def digest(self) -> str:
        ticks, about = self._ticks, [self._entry.cls.kind, self._entry.settings, self._terms]
        digest = hashlib.sha256(msgspec.msgpack.encode([about, ticks.notices]))
        digest.update(ticks.keys.data)
        digest.update(ticks.numbers.data)
        return digest.hexdigest()

    def edges_ns(self, periods: int) -> Ints:
        """The first time, then each period's last. Periods hold equally many times with a tick."""
        if periods not in self._edges_ns:
            times_ns = np.unique(self._ticks.keys[:, TIME_NS])
            if len(times_ns) <= periods:
                raise InputError(
                    f"the recordings have ticks at {len(times_ns)} times, too few for {periods} "
                    "periods; record more, or use fewer folds"
                )
            rows = np.arange(periods + 1) * (len(times_ns) - 1) // periods
            self._edges_ns[periods] = times_ns[rows]
        return self._edges_ns[periods]

    def assumptions(self) -> str:
        """How orders fill with the settings as they are. It may depend on the recordings."""
        if not self._assumptions:
            self._replay(self._entry.settings, self.edges_ns(1))
        return self._assumptions

    def evaluate(self, point: Point, periods: int) -> Matrix:
        """Raises SettingsError if the strategy refuses the settings, or fails with them."""
        own, edges_ns = self._entry.settings, self.edges_ns(periods)
        try:
            settings = msgspec.convert(msgspec.structs.asdict(own) | point, type(own))
        except msgspec.ValidationError as error:
            raise SettingsError(str(error).replace(" - at `$.", " for `")) from None
        years = np.diff(edges_ns) / YEAR_NS
        if not (steps := self._repeat(settings)):
            marks = self._replay(settings, edges_ns)
            if not (steps := self._repeat(settings)):
                return sum_periods(np.diff(marks, prepend=0.0), np.arange(periods) + 1, years)
        return sum_periods(steps[1], steps[0].searchsorted(edges_ns[1:], "right"), years)

    def _repeat(self, settings: StrategySettings) -> tuple[Ints, Vector] | None:
        return self._repeatable.profits_with(settings) if self._repeatable else None

    def _replay(self, settings: StrategySettings, edges_ns: Ints) -> list[float]:
        """Gives the profit after each period, or else keeps a `Repeatable` paper trader."""
        stops = self._ticks.keys[:, TIME_NS].searchsorted(edges_ns[1:], "right")
        strategies = {self.name: StrategyEntry(self._entry.cls, settings)}
        replay = Replay(
            Settings(instruments=self._terms, strategies=strategies),
            [Held(self._instruments, self._ticks, stops)],
        )
        paper, marks = replay.trade_on_paper(self.name), []
        assert paper
        repeatable = paper if isinstance(paper, Repeatable) else None
        if repeatable:
            replay.run()
        else:
            replay.run(on_batch=lambda: marks.append(paper.results()[0].profit))
        if self.name in replay.engine.failed:
            raise SettingsError(str(replay.engine.signal(self.name).reason))
        self._repeatable = repeatable
        if settings == self._entry.settings:
            self._assumptions = paper.assumptions()
        return marks


def _choose(settings: Settings, name: str | None) -> str:
    if not settings.strategies:
        raise InputError("the settings have no strategy to tune")
    if name is None and len(settings.strategies) == 1:
        return next(iter(settings.strategies))
    if name is None or name not in settings.strategies:
        raise InputError(f"say which strategy to tune; {suggest(name or '', settings.strategies)}")
    return name


def _number_type(hint: Any) -> type | None:
    def options(info: Any) -> list[Any]:
        if isinstance(info, msgspec.inspect.Metadata):
            return options(info.type)
        return [leaf for part in getattr(info, "types", ()) for leaf in options(part)] or [info]

    kinds = set(map(type, options(msgspec.inspect.type_info(hint))))
    if msgspec.inspect.FloatType in kinds:
        return float
    return int if msgspec.inspect.IntType in kinds else None
