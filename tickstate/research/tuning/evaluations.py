"""Evaluates each point once, and keeps the results so that a search can be resumed."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tickstate.compiled import Matrix
from tickstate.errors import InputError, SettingsError
from tickstate.research.tuning.backtest import Backtest
from tickstate.research.tuning.scores import sum_periods
from tickstate.research.tuning.space import Point
from tickstate.research.tuning.workers import Map

# The sums for each period, or why the point was refused.
Outcome = Matrix | str
_HEADING = b"tickstate tune progress: "
_decode_line = msgspec.json.Decoder(tuple[Point, list[list[float]] | str]).decode


@dataclass(frozen=True)
class Job:
    """What a worker runs on each point. An objective's single number is one period."""

    objective: Backtest | Callable[..., Any]
    periods: int

    def __call__(self, point: Point) -> Outcome:
        try:
            if isinstance(self.objective, Backtest):
                sums = self.objective.evaluate(point, self.periods)
            else:
                sums = self._summarise(np.asarray(self.objective(**point), float))
        except SettingsError as error:
            return str(error)
        return sums if np.isfinite(sums).all() else "the result is not a finite number"

    def _summarise(self, profits: Any) -> Matrix:
        if profits.ndim == 0:
            return sum_periods(profits[None], np.array([1]))
        if profits.ndim > 1 or len(profits) < self.periods:
            raise InputError(
                f"the objective must give one number, or a series of {self.periods} or more "
                f"profits in order of time, not the shape {profits.shape}"
            )
        return sum_periods(profits, np.arange(1, self.periods + 1) * len(profits) // self.periods)


class Evaluations:
    """A search depends only on its seed and its scores, so with these it retraces its steps."""

    def __init__(self, job: Job, map: Map, on_each: Callable[[], None]) -> None:
        self._job, self._map, self._on_each = job, map, on_each
        self._outcomes: dict[tuple[tuple[str, Any], ...], Outcome] = {}
        self._path: Path | None = None
        self.resumed = 0

    def __call__(self, points: Sequence[Point]) -> list[Outcome]:
        keys = [tuple(point.items()) for point in points]
        new = [dict(key) for key in dict.fromkeys(keys) if key not in self._outcomes]
        with self._path.open("ab", 0) if self._path else contextlib.nullcontext() as file:
            for point, outcome in zip(new, self._map(self._job, new) if new else (), strict=True):
                self._outcomes[tuple(point.items())] = outcome
                if file:
                    plain = outcome if isinstance(outcome, str) else outcome.tolist()
                    file.write(b"\n" + msgspec.json.encode((point, plain)))
                self._on_each()
        return [self._outcomes[key] for key in keys]

    def keep_in(self, path: Path, problem: str) -> None:
        """Take up what the file holds, and add to it from now on."""
        heading = _HEADING + problem.encode()
        try:
            with path.open("a+b") as file:
                file.seek(0)
                if not (first := file.readline(len(heading) + 1)):
                    file.write(heading)
                elif not first.startswith(_HEADING):
                    raise InputError(f"{path} is not a file of tuning progress; name a new file")
                elif first.rstrip() != heading:
                    raise InputError(f"{path} is of other data, settings or folds; name a new file")
                for line in file:
                    # A kill may have cut a line short.
                    with contextlib.suppress(msgspec.DecodeError):
                        point, plain = _decode_line(line)
                        outcome = plain if isinstance(plain, str) else np.array(plain)
                        self._outcomes[tuple(point.items())] = outcome
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        self._path, self.resumed = path, len(self._outcomes)
        # No digest can tell that the code has changed.
        kept = [(k, v) for k, v in self._outcomes.items() if not isinstance(v, str)]
        for key, before in kept[-1:]:
            now = self._job(dict(key))
            if isinstance(now, str) or now.shape != before.shape or not np.allclose(now, before):
                raise InputError(f"the objective no longer gives the scores in {path}; delete it")
