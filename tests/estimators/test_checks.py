import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tickstate.compiled import Transient, compiled, result, state
from tickstate.estimators import (
    DecayedMoments,
    Estimator,
    RecursiveLeastSquares,
    all_estimators,
    check_estimator,
)


@pytest.mark.parametrize("name", all_estimators())
def test_every_estimator_passes_the_generic_checks(name):
    check_estimator(all_estimators()[name])


@state
class Forgetful(Estimator):
    """>>> total = Forgetful()"""

    _total: Transient[float]

    @compiled
    def update(self, x: float) -> None:
        if not math.isfinite(x):
            raise ValueError("x must be finite")
        self._total += x

    @result
    def total(self) -> float:
        return self._total


@state
class Careless(Estimator):
    count: int

    @compiled
    def update(self, x: float) -> None:
        self.count += 1
        if not math.isfinite(x):
            raise ValueError("x must be finite")


def test_the_checks_catch_faults():
    with pytest.raises(AssertionError, match="Forgetful fails resuming_changes_nothing"):
        check_estimator(Forgetful)
    with pytest.raises(AssertionError, match="Careless fails bad_samples_are_refused"):
        check_estimator(Careless, make=Careless)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_batches_take_data_frames_and_refuse_their_gaps(frame):
    table = frame({"one": [1, 1, 1], "x": [0.0, 1.0, 2.0], "y": [1, 3, 5], "gap": [1, None, 2]})
    steps = RecursiveLeastSquares(2).update_many(table[["one", "x"]], table["y"])
    np.testing.assert_allclose(steps.coef[-1], [1, 2])
    with pytest.raises(ValueError, match="sample 1: x and t must be finite"):
        DecayedMoments(1.0).update_many(table["gap"], t=table["x"])
