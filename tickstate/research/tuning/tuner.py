"""A search over all the data, and one over the past of each fold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tickstate.compiled import Matrix, Vector
from tickstate.errors import InputError, SettingsError
from tickstate.research.tuning.backtest import Backtest
from tickstate.research.tuning.evaluations import Evaluations, Job
from tickstate.research.tuning.methods import METHODS, Search
from tickstate.research.tuning.scores import PERIODS_PER_FOLD, SCORES
from tickstate.research.tuning.space import Point, Range, Space, point_text
from tickstate.research.tuning.walk_forward import Validation, validate
from tickstate.research.tuning.workers import LocalPool, Map
from tickstate.settings.convert import suggest

BUDGET_PER_SETTING, MOST_EVALUATIONS, MOST_FOLDS = 95, 250_000, 50
_CONTINUOUS_GRID_COUNT = 11


@dataclass(frozen=True)
class Tuning:
    """`best` has the highest `score` on all the data, which flatters it: see `validation`."""

    best: Point
    score: float
    score_name: str
    method: str
    search: Search
    # By label, each with its score on all the data.
    baselines: dict[str, tuple[Point, float]]
    validation: Validation | None
    # Why points were refused, by their text.
    refused: dict[str, str]
    resumed: int

    @property
    def recommended(self) -> Point:
        """`best`, unless tuning did not help."""
        if self.validation and self.validation.verdict == "did not help":
            return next(iter(self.baselines.values()))[0]
        return self.best


def tune(
    objective: Backtest | Callable[..., Any],
    ranges: Mapping[str, Range | tuple[float, float]],
    *,
    method: str = "global",
    budget: int | None = None,
    score: str | None = None,
    folds: int = 4,
    defaults: Point | None = None,
    seed: int = 0,
    resume: str | Path | None = None,
    workers: int | None = None,
    map: Map | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Tuning:
    """Find the settings with the highest score.

    `objective` is a `Backtest`, or a pure function that takes the settings by name. It gives a
    score, or profits in order of time, which are validated against `defaults` if those are given.
    It may give NaN or raise SettingsError to refuse a point. A range of ints takes only ints.

    `budget` bounds the points of each search. `resume` is a file that keeps the evaluations.
    `map` replaces the pool of `workers` processes; neither changes the result.

    >>> tune(lambda x, n: -abs(x - 0.5) - abs(n - 7), {"x": Range(0, 1, 0.1), "n": (1, 9)}).best
    {'x': 0.5, 'n': 7}
    """
    axes = {name: r if isinstance(r, Range) else Range(*r) for name, r in ranges.items()}
    baselines = {"defaults": defaults} if defaults else {}
    if isinstance(objective, Backtest):
        axes = {name: objective.fit(name, axis) for name, axis in axes.items()}
        baselines = baselines or objective.baselines(list(axes))
    space = Space(axes)
    score = score or (objective.default_score if isinstance(objective, Backtest) else "profit")
    for name, choices in (method, METHODS), (score, SCORES):
        if name not in choices:
            raise InputError(f"there is no {name!r}; {suggest(name, choices)}")
    if not 0 <= folds <= MOST_FOLDS or seed < 0:
        raise InputError(f"folds must be from 0 to {MOST_FOLDS}, and the seed 0 or more")
    budget, folds = _budget(space, method, budget), folds if baselines else 0
    job, pool = Job(objective, (folds + 1) * PERIODS_PER_FOLD), LocalPool(workers)
    run = _Run(job, map or pool, SCORES[score], on_progress, (folds + 1) * budget)
    if resume:
        subject = objective.digest() if isinstance(objective, Backtest) else "own objective"
        run.evaluations.keep_in(Path(resume), f"{subject}, {job.periods} periods")
    try:
        rivals = run.measure(baselines)
        search = run.search(Search(space, run.scorer(job.periods), budget, seed), method)
        validation, refused = None, dict(run.refused)
        if folds and len(run.sums(search.best)) > 1:
            winners = []
            for stop in range(PERIODS_PER_FOLD, job.periods, PERIODS_PER_FOLD):
                best = run.search(Search(space, run.scorer(stop), budget, seed), method).best
                winners.append((best, run.sums(best)))
            validation = validate(winners, rivals, run.score, seed)
    finally:
        pool.close()
    scored = {label: (baselines[label], float(run.score(sums))) for label, sums in rivals.items()}
    found = search.best, max(search.scores), score, method, search
    return Tuning(*found, scored, validation, refused, run.evaluations.resumed)


def _budget(space: Space, method: str, budget: int | None) -> int:
    if budget is None and method == "grid":
        budget = math.prod(axis.count or _CONTINUOUS_GRID_COUNT for axis in space.ranges.values())
    elif budget is None:
        budget = BUDGET_PER_SETTING * space.size
    if not 1 <= budget <= MOST_EVALUATIONS:
        raise InputError(
            f"a search takes 1 to {MOST_EVALUATIONS:,} evaluations, not {budget:,}; set a budget"
        )
    return int(min(budget, math.prod(space.counts)))


class _Run:
    """The searches of one tuning, which share their evaluations."""

    def __init__(
        self,
        job: Job,
        map: Map,
        score: Callable[[Matrix], Vector],
        on_progress: Callable[[int, int], None],
        total: int,
    ) -> None:
        self.evaluations, self.score = Evaluations(job, map, lambda: self._report(1)), score
        self._on_progress, self._done, self._total = on_progress, 0, total
        self.refused: dict[str, str] = {}

    def _report(self, more: int) -> None:
        self._done += more
        self._on_progress(min(self._done, self._total), self._total)

    def sums(self, point: Point) -> Matrix:
        (outcome,) = self.evaluations([point])
        if isinstance(outcome, str):
            raise SettingsError(f"with {point_text(point)}: {outcome}")
        return outcome

    def measure(self, baselines: Mapping[str, Point]) -> dict[str, Matrix]:
        """The first must work. Defaults may not suit the settings that are not varied."""
        outcomes = self.evaluations(list(baselines.values()))
        self._done = 0
        return {
            label: self.sums(point)
            for index, (label, point) in enumerate(baselines.items())
            if index == 0 or not isinstance(outcomes[index], str)
        }

    def scorer(self, periods: int) -> Callable[[Sequence[Point]], Vector]:
        """Scores points by their first periods alone."""

        def scores_of(points: Sequence[Point]) -> Vector:
            done = self._done
            scores, rows, stack = np.full(len(points), -np.inf), [], []
            for row, outcome in enumerate(self.evaluations(points)):
                if isinstance(outcome, str):
                    self.refused[point_text(points[row])] = outcome
                else:
                    rows.append(row)
                    stack.append(outcome[:periods])
            if stack:
                if len(stack[0]) == 1 and self.score is not SCORES["profit"]:
                    raise InputError("that score needs an objective that gives a series of profits")
                scores[rows] = self.score(np.array(stack))
            self._report(done + len(points) - self._done)
            return scores

        return scores_of

    def search(self, search: Search, method: str) -> Search:
        search.run(method)
        self._report(search.budget - len(search.points))
        if max(search.scores) == -np.inf:
            point, why = next(iter(self.refused.items()))
            raise InputError(f"every point tried was refused; with {point}: {why}")
        return search
