"""Whether tuning on the past would have paid in what came next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tickstate.compiled import Matrix, Vector
from tickstate.research.tuning.scores import PERIODS_PER_FOLD
from tickstate.research.tuning.space import Point

TUNED = "tuned"
_RESAMPLES = 4000


@dataclass(frozen=True)
class Fold:
    """`best` was chosen on the periods before `start`; `tested` scores those up to `stop`."""

    start: int
    stop: int
    best: Point
    trained: float
    tested: dict[str, float]


@dataclass(frozen=True)
class Validation:
    """`scores` and `periods` join all the tests, for "tuned" and each baseline.

    `gain` is over the first baseline, and `interval` holds it with 90% confidence.
    """

    folds: list[Fold]
    periods: dict[str, Matrix]
    scores: dict[str, float]
    gain: float
    interval: tuple[float, float]

    @property
    def verdict(self) -> Literal["helped", "unclear", "did not help"]:
        if self.gain <= 0.0:
            return "did not help"
        return "helped" if self.interval[0] > 0.0 else "unclear"


def validate(
    winners: Sequence[tuple[Point, Matrix]],
    baselines: Mapping[str, Matrix],
    score: Callable[[Matrix], Vector],
    seed: int,
) -> Validation:
    """`winners` has each fold's choice, with its sums over all the periods."""
    folds, tests = [], []
    for index, (best, sums) in enumerate(winners, 1):
        start, stop = index * PERIODS_PER_FOLD, (index + 1) * PERIODS_PER_FOLD
        rivals = {TUNED: sums, **baselines}
        tested = {label: float(score(each[start:stop])) for label, each in rivals.items()}
        folds.append(Fold(start, stop, best, float(score(sums[:start])), tested))
        tests.append(sums[start:stop])
    periods = {TUNED: np.concatenate(tests)}
    periods |= {label: sums[PERIODS_PER_FOLD:] for label, sums in baselines.items()}
    tuned, first, *_ = periods.values()
    # Both sides are resampled together, since they share the market's luck.
    draws = np.random.default_rng(seed).integers(len(tuned), size=(_RESAMPLES, len(tuned)))
    low, high = np.quantile(score(tuned[draws]) - score(first[draws]), [0.05, 0.95]).tolist()
    scores = {label: float(score(sums)) for label, sums in periods.items()}
    return Validation(folds, periods, scores, float(score(tuned) - score(first)), (low, high))
