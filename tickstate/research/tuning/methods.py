"""The ways to search. Each asks for whole batches, so that workers share them."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import qmc

from tickstate.compiled import Matrix, Vector
from tickstate.research.tuning.space import Point, Space

# These were chosen on trend surfaces of 17 stocks and funds; SPY was held out.
_SURVEY_SHARE, _EVOLUTION_SHARE = 1 / 3, 0.6
_POPULATION_PER_SETTING, _REFINED_AT_ONCE, _MOST_PEAKS = 8, 8, 8
_FIRST_RADIUS, _LAST_RADIUS = 0.15, 0.005
_STARTS, _FIRST_STEP, _LAST_STEP = 4, 0.2, 1e-4
# So many batches in a row with nothing new end a search.
_MOST_IDLE_BATCHES = 50
_BATCH = 512


class _SpentError(Exception):
    pass


class Search:
    """One search for the highest score, of at most `budget` distinct points.

    `paths` holds the way of each climber, or else of the best point so far.
    """

    def __init__(
        self, space: Space, scores_of: Callable[[Sequence[Point]], Vector], budget: int, seed: int
    ) -> None:
        self.space, self._scores_of, self.budget = space, scores_of, budget
        self.rng = np.random.default_rng(seed)
        self.points: list[Point] = []
        self.scores: list[float] = []
        self.paths: list[list[Point]] = []
        self.units: list[Vector] = []
        self.idle_batches = 0
        self._rows: dict[tuple[float, ...], int] = {}

    def run(self, method: str) -> "Search":
        with contextlib.suppress(_SpentError):
            METHODS[method](self)
        if not self.paths:
            records = np.unique(np.maximum.accumulate(self.scores), return_index=True)[1]
            self.paths = [[self.points[row] for row in records]]
        return self

    @property
    def best(self) -> Point:
        return self.points[int(np.argmax(self.scores))]

    def score(self, units: Matrix) -> Vector:
        """A refused point scores -inf. This ends the method once the budget is spent."""
        rows, known = [], len(self.points)
        for unit, point in zip(units, self.space.points(units), strict=True):
            key = tuple(point.values())
            if key not in self._rows and len(self.points) < self.budget:
                self._rows[key] = len(self.points)
                self.points.append(point)
                self.units.append(unit.copy())
            rows.append(self._rows.get(key, -1))
        if new := self.points[known:]:
            self.scores += self._scores_of(new).tolist()
        self.idle_batches = 0 if new else self.idle_batches + 1
        if -1 in rows or len(self.points) == math.prod(self.space.counts):
            raise _SpentError
        return np.array([self.scores[row] for row in rows])


def grid_counts(space: Space, budget: int) -> list[int]:
    """Values on each axis: all of them if the budget allows, or else evenly fewer."""
    counts, left = [1] * space.size, float(budget)
    for done, axis in enumerate(np.argsort(space.counts, kind="stable")):
        counts[axis] = int(min(space.counts[axis], left ** (1 / (space.size - done)) + 1e-9))
        left /= counts[axis]
    return counts


def _grid(search: Search) -> None:
    axes, counts = [], grid_counts(search.space, search.budget)
    for axis, count in zip(search.space.ranges.values(), counts, strict=True):
        if count == axis.count:
            values = axis.low + (axis.step or 1) * np.arange(count)
            axes.append([axis.unit(value) for value in values])
        else:
            axes.append(np.linspace(0.0, 1.0, count).tolist() if count > 1 else [0.5])
    cells = itertools.product(*axes)
    while batch := list(itertools.islice(cells, _BATCH)):
        search.score(np.array(batch))


def _random(search: Search) -> None:
    while search.idle_batches < _MOST_IDLE_BATCHES:
        search.score(search.rng.random((_BATCH, search.space.size)))


def _ascent(search: Search) -> None:
    """Climbers follow central differences and halve a step that fails. At a top they start anew."""
    size, space = search.space.size, search.space
    least = np.maximum(1.0 / np.array(space.counts), _LAST_STEP)
    at, steps, heights = np.zeros((_STARTS, size)), np.zeros(_STARTS), np.zeros(_STARTS)
    paths: dict[int, list[Point]] = {}
    while search.idle_batches < _MOST_IDLE_BATCHES:
        if len(done := np.flatnonzero(steps < least.min())):
            at[done], steps[done] = search.rng.random((len(done), size)), _FIRST_STEP
            heights[done] = search.score(at[done])
            for climber, point in zip(done.tolist(), space.points(at[done]), strict=True):
                paths[climber] = [point]
                search.paths.append(paths[climber])
        reach = np.maximum(steps[:, None] / 2, least)[:, :, None] * np.eye(size)
        probes = (at[:, None] + np.stack([reach, -reach])).clip(0.0, 1.0)
        ups, downs = search.score(probes.reshape(-1, size)).reshape(2, _STARTS, size)
        # A refused side counts as level.
        level = np.where(np.isfinite(heights), heights, 0.0)[:, None]
        slopes = np.where(ups > -np.inf, ups, level) - np.where(downs > -np.inf, downs, level)
        slopes /= reach.sum(axis=2)
        lengths = np.linalg.norm(slopes, axis=1, keepdims=True)
        moved = (at + steps[:, None] * slopes / np.where(lengths, lengths, 1.0)).clip(0.0, 1.0)
        reached = search.score(moved)
        rose = reached > heights
        at[rose], heights[rose], steps[~rose] = moved[rose], reached[rose], steps[~rose] / 2
        for climber, point in zip(rose.nonzero()[0].tolist(), space.points(at[rose]), strict=True):
            paths[climber].append(point)


def _global(search: Search) -> None:
    """Survey the whole space, evolve the best of the survey, then refine the highest peaks."""
    size = search.space.size
    count = max(round(_SURVEY_SHARE * search.budget), 5)
    survey = qmc.Halton(size, seed=search.rng).random(count)
    fittest = np.argsort(-search.score(survey), kind="stable")[: _POPULATION_PER_SETTING * size]
    # Its stubs know neither batches nor a callback that stops it.
    evolve: Callable[..., object] = differential_evolution
    evolve(
        lambda units: np.minimum(-search.score(units.T), 1e100),
        [(0.0, 1.0)] * size,
        strategy="rand1bin",
        init=survey[fittest],
        recombination=0.9,
        tol=0.0,
        callback=lambda *_, **__: len(search.points) >= _EVOLUTION_SHARE * search.budget,
        polish=False,
        seed=search.rng,
        updating="deferred",
        vectorized=True,
    )
    while search.idle_batches < _MOST_IDLE_BATCHES:
        _refine(search)


def _refine(search: Search) -> None:
    """Try points around distinct peaks; fewer and nearer as the budget runs out."""
    left = 1.0 - len(search.points) / search.budget
    radius = _LAST_RADIUS + _FIRST_RADIUS * left
    ranked = np.array(search.units)[np.argsort(np.negative(search.scores), kind="stable")]
    peaks: list[Vector] = []
    while len(ranked) and len(peaks) <= _MOST_PEAKS * left:
        peaks.append(ranked[0])
        ranked = ranked[np.abs(ranked - ranked[0]).max(axis=1) > radius]
    shape = max(_REFINED_AT_ONCE, search.budget // 50), search.space.size
    spread = np.maximum(0.6 * radius, 1.0 / np.array(search.space.counts))
    offsets = search.rng.normal(size=shape) * spread * (1 + search.idle_batches)
    search.score((np.resize(peaks, shape) + offsets).clip(0.0, 1.0))


METHODS: dict[str, Callable[[Search], None]] = {
    "global": _global,
    "ascent": _ascent,
    "grid": _grid,
    "random": _random,
}
