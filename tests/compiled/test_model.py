import copy
import math
import pickle
import warnings
from fractions import Fraction

import numpy as np
import pytest

from tickstate.compiled import Model, interpreted

GAIN = np.array([2.0, 3.0])


def scaled(x):
    return GAIN[0] * x[0], GAIN[1] * x[1]


def through_a_helper(x, dt):
    return scaled(x)


def endless(x, dt):
    return endless(x, dt)


def picky(x, dt):
    if dt > 0:
        raise ValueError("too far:", dt)
    return x


def model_of(function):
    with warnings.catch_warnings(action="error"):
        return Model("transition", function, {"x": 2, "dt": None}, 2)


def answer(model):
    model.rows.inputs[0] = 1.0, 2.0, 0.5
    model.run()
    return model.rows.outputs[0].tolist()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, dt: (x[0] + dt * x[1], 2),
        lambda x, dt: [x[0] + dt * x[1], math.sqrt(2 * x[1])],
        lambda x, dt: np.array([[x[1]], [1 / dt]]),
    ],
)
def test_a_result_is_returned_in_any_natural_form(function):
    model = model_of(function)
    with interpreted():
        assert answer(model) == [2.0, 2.0]
    model.rows.outputs[:] = 0
    assert answer(model) == [2.0, 2.0]


def test_a_new_model_sees_a_changed_constant_and_a_copy_keeps_the_old(monkeypatch):
    first = model_of(through_a_helper)
    assert answer(pickle.loads(pickle.dumps(first))) == [2.0, 6.0]
    monkeypatch.setitem(globals(), "GAIN", np.array([5.0, 3.0]))
    assert answer(model_of(through_a_helper)) == [5.0, 6.0]
    assert answer(copy.deepcopy(first)) == [2.0, 6.0]


def test_what_cannot_be_compiled_runs_as_python():
    with pytest.warns(RuntimeWarning, match="transition cannot be compiled.*Fraction"):
        model = Model(
            "transition", lambda x, dt: x * float(Fraction(1, 2)), {"x": 2, "dt": None}, 2
        )
    assert answer(model.copy()) == [0.5, 1.0]
    with pytest.warns(RuntimeWarning, match="write 1.0 for 1"):
        Model("transition", lambda dt: np.array([[1, dt], [0, 1]]), {"dt": None}, 4)


@pytest.mark.filterwarnings("ignore:transition cannot be compiled")
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x, TypeError, r"transition must be a function of \(x, dt\)"),
        (3.0, TypeError, "must be a function"),
        (lambda x, dt: (dt, dt, dt), ValueError, "transition must return 2 number"),
        (lambda x, dt: None, ValueError, "transition must return 2 number"),
        (lambda x, dt: (x[0], x[10**9]), IndexError, "out of bounds"),
        (endless, RecursionError, "recursion"),
        (picky, ValueError, "too far"),
    ],
)
def test_a_mistake_raises_and_cannot_crash(function, error, message):
    with pytest.raises(error, match=message):
        answer(Model("transition", function, {"x": 2, "dt": None}, 2))
