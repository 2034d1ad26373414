import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, is_usable, positive, whole


@state
class ChangeDetector(Estimator):
    """Page's two-sided CUSUM for a shift in the mean, at any scale.

    Each sample is scored as z against the mean and deviation since the last change, and
    S = max(0, S ± z - shift / 2) reports a change when it passes `threshold`. Both settings are in
    standard deviations. z is capped at a third of the threshold, so no lone outlier is a change.
    The first `warm_up` samples of each regime are only learned from. It assumes independent
    samples: give it returns or residuals, not prices. O(1) time and memory.

    >>> detector = ChangeDetector()
    >>> steps = detector.update_many([0, 1] * 50 + [5, 6] * 5)
    >>> steps.change.nonzero()[0], detector.changes
    (array([103]), 1)
    """

    shift: Final[float]
    threshold: Final[float]
    warm_up: Final[int]
    _count: int
    _mean: float
    _squares: float
    _rise: float
    _fall: float
    _change: int
    _changes: int

    def __init__(self, shift: float = 1.0, threshold: float = 10.0, warm_up: int = 30) -> None:
        self.shift, self.threshold = positive("shift", shift), positive("threshold", threshold)
        self.warm_up = whole("warm_up", warm_up, 10**9)
        if threshold < 3.0 * shift:
            raise ValueError("threshold must be at least three times shift")

    @compiled
    def update(self, x: float) -> None:
        if not is_usable(x):
            raise ValueError("x must be finite and below 1e100")
        deviation, self._change = x - self._mean, 0
        if self._count >= self.warm_up:
            sd, cap = math.sqrt(self._squares / max(self._count - 1, 1)), self.threshold / 3.0
            z = min(max(deviation / max(sd, 1e-200), -cap), cap)
            self._rise = max(self._rise + z - 0.5 * self.shift, 0.0)
            self._fall = max(self._fall - z - 0.5 * self.shift, 0.0)
            if max(self._rise, self._fall) > self.threshold:
                self._change = 1 if self._rise > self._fall else -1
                self._changes += 1
                self._count, self._mean, self._squares = 0, x, 0.0
                self._rise = self._fall = deviation = 0.0
            elif sd > 0.0:
                # An outlier must not blind the detector by swelling the deviation.
                deviation = min(max(deviation, -5.0 * sd), 5.0 * sd)
        self._count += 1
        step = deviation / self._count
        self._mean += step
        self._squares += deviation * (deviation - step)

    @result
    def change(self) -> int:
        """1 if the last sample revealed a rise, -1 a fall, else 0."""
        return self._change

    @result
    def changes(self) -> int:
        """Changes found so far."""
        return self._changes

    @result
    def score(self) -> float:
        """The evidence for a change, which is reported at 1."""
        is_ready = self._count >= self.warm_up
        return max(self._rise, self._fall) / self.threshold if is_ready else math.nan

    @result
    def mean(self) -> float:
        """The mean since the last change."""
        return self._mean if self._count else math.nan
