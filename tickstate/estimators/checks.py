"""Checks that every estimator should pass, a user's own included.

    from tickstate.estimators.checks import check_estimator
    check_estimator(MyEstimator)

The estimator is made as the example in its docstring makes it, and samples follow from the names
and types of `update`'s arguments. A class for which those will not do can have a static method
`example_samples(rng, rows)` that gives a column for each argument, by name.
"""

import copy
import inspect
import json
import math
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_equal

from tickstate.compiled import interpreted
from tickstate.compiled.kinds import Array, signature_of
from tickstate.estimators.base import Estimator
from tickstate.estimators.examples import Columns, example_maker, example_samples

Make = Callable[..., Estimator]
_ROWS = 300


def check_estimator(cls: type[Estimator], make: Make | None = None) -> None:
    """Raise AssertionError unless every check passes. `make()` replaces the docstring's example."""
    for check in CHECKS:
        run_check(check, cls, make)


def run_check(
    check: Callable[[Make, Columns], None], cls: type[Estimator], make: Make | None = None
) -> None:
    make = make or example_maker(cls)
    try:
        check(make, example_samples(make(), _ROWS))
    except AssertionError as error:
        raise AssertionError(f"{cls.__name__} fails {check.__name__}: {error}") from error


def one_at_a_time_equals_batch(make: Make, columns: Columns) -> None:
    single = make()
    batch = single.copy()
    _feed(single, columns)
    batch.update_many(**columns)
    assert_equal(single.save(), batch.save())


def compiled_equals_interpreted(make: Make, columns: Columns) -> None:
    plain = make()
    steps = plain.copy().update_many(**columns)
    with interpreted():
        for i in range(_ROWS):
            _feed(plain, columns, i, i + 1)
            for name, column in steps.items():
                message = f"{name} after sample {i}"
                assert_allclose(getattr(plain, name), column[i], 1e-7, 1e-12, err_msg=message)


def reading_changes_nothing(make: Make, columns: Columns) -> None:
    read = make()
    unread = read.copy()
    read.update_many(**columns)
    _feed(unread, columns)
    with interpreted():
        for name in read._layout.results:
            getattr(read, name)
    assert_equal(read.save(), unread.save())


def resuming_changes_nothing(make: Make, columns: Columns) -> None:
    for stop in 0, 1, _ROWS // 2:
        straight, restored = make(), make()
        _feed(straight, columns, 0, stop)
        # It has run on other data, so whatever `restore` misses will show.
        _feed(restored, columns)
        restored.restore(json.loads(json.dumps(straight.save())))
        twins = [restored, copy.copy(straight), *_pickled(straight)]
        rest = {name: column[stop:] for name, column in columns.items()}
        expected = straight.update_many(**rest)
        for twin in twins:
            assert_equal(dict(twin.update_many(**rest)), dict(expected))
            assert_equal(twin.save(), straight.save())


def state_size_is_fixed(make: Make, columns: Columns) -> None:
    estimator = make()
    before = _count(estimator.save()), dir(estimator)
    estimator.update_many(**columns)
    assert_equal((_count(estimator.save()), dir(estimator)), before)


def bad_samples_are_refused(make: Make, columns: Columns) -> None:
    estimator: Any = make()
    _feed(estimator, columns, 0, _ROWS - 1)
    before, good = estimator.save(), {name: column[-1] for name, column in columns.items()}
    kinds = signature_of(estimator._layout.methods["update"]).arguments
    for name, value in good.items():
        bad: list[Any] = [np.full(np.shape(value), x) for x in (math.nan, math.inf, -math.inf)]
        bad += [np.ones((2, 2, 2)), None, "1"]
        if isinstance(kinds[name], Array):
            bad += [np.append(value, 1.0), value[:-1]]
        for wrong in bad:
            _refused(estimator.update, good | {name: wrong}, f"{name}={wrong!r}")
            assert_equal(estimator.save(), before, f"the state after {name}={wrong!r}")
        spoiled = columns[name].astype(float)
        spoiled[-1] = math.nan
        _refused(estimator.update_many, columns | {name: spoiled}, f"a batch with NaN in {name}")
        assert_equal(estimator.save(), before, f"the state after a batch with NaN in {name}")


def a_seed_repeats(make: Make, columns: Columns) -> None:
    seeded = {"seed": 1} if "seed" in inspect.signature(type(make()).__init__).parameters else {}
    first, second = (dict(make(**seeded).update_many(**columns)) for _ in range(2))
    assert_equal(first, second)


def any_container_will_do(make: Make, columns: Columns) -> None:
    # Every form can hold these numbers exactly.
    columns = {name: _exact(column) for name, column in columns.items()}
    original = make()
    expected = dict(original.copy().update_many(**columns))
    forms: list[Callable[[Any], Any]] = [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda column: column.astype(np.float32),
        lambda column: column.astype(column.dtype.newbyteorder()),
        lambda column: np.repeat(column, 2, axis=0)[::2],
    ]
    for form in forms:
        given = {name: form(column) for name, column in columns.items()}
        assert_equal(dict(original.copy().update_many(**given)), expected)


CHECKS = (
    one_at_a_time_equals_batch,
    compiled_equals_interpreted,
    reading_changes_nothing,
    resuming_changes_nothing,
    state_size_is_fixed,
    bad_samples_are_refused,
    a_seed_repeats,
    any_container_will_do,
)


def _feed(estimator: Any, columns: Columns, start: int = 0, stop: int = _ROWS) -> None:
    for i in range(start, stop):
        row = {name: column[i] for name, column in columns.items()}
        estimator.update(**{k: v if v.ndim else v.item() for k, v in row.items()})


def _refused(method: Callable[..., Any], arguments: dict[str, Any], what: str) -> None:
    try:
        method(**arguments)
    except (TypeError, ValueError):
        return
    raise AssertionError(f"{what} was accepted")


def _pickled(estimator: Estimator) -> list[Estimator]:
    try:
        return [pickle.loads(pickle.dumps(estimator))]
    except (pickle.PicklingError, AttributeError):  # it holds a lambda, or is a local class
        return []


def _exact(column: Any) -> Any:
    return column.astype(np.float32).astype(column.dtype)


def _count(saved: Any) -> int:
    parts = saved.values() if isinstance(saved, dict) else saved
    return sum(map(_count, parts)) if isinstance(saved, dict | list) else 1
