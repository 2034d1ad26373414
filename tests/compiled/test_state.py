import copy
import math
import pickle
from collections.abc import Callable
from typing import Final

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tickstate.compiled import (
    State,
    Transient,
    Vector,
    attempt,
    compiled,
    handle,
    interpreted,
    result,
    run_batch,
    state,
)


@state
class Tally(State):
    scale: Final[float]
    total: float = 1.0
    bins: Vector
    calls: Transient[int]

    def __init__(self, scale: float = 2.0) -> None:
        self.scale, self.bins = scale, np.zeros(3)

    @compiled
    def add(self, x: float, index: int = 0, is_negated: bool = False) -> None:
        if not math.isfinite(x):
            raise ValueError("x must be finite")
        self.bins[index] += x
        self.total += self.scale * (-x if is_negated else x)
        self.calls += 1

    @compiled
    def dot(self, weights: Vector) -> float:
        total = 0.0
        for i in range(len(self.bins)):
            total += weights[i] * self.bins[i]
        return total

    @compiled
    def is_filled(self, index: int) -> bool:
        return self.bins[index] != 0.0

    @result
    def doubled(self) -> float:
        return 2.0 * self.total

    @result
    def counts(self) -> Vector:
        return self.bins


@state
class Group(State):
    members: tuple[Tally, ...]
    ask: Callable[[int], bool]
    on_error: Callable[[BaseException], None]

    def __init__(self, members, ask, on_error) -> None:
        self.members, self.ask, self.on_error = members, ask, on_error

    @compiled
    def poll(self, index: int) -> bool:
        for member in self.members:
            member.add(1.0)
        return attempt(self.ask, self.on_error, (index,))


@pytest.fixture(params=["compiled", "interpreted"])
def either_way(request):
    if request.param == "compiled":
        yield
    else:
        with interpreted():
            yield


def test_arguments_come_by_position_by_name_or_by_default(either_way):
    tally = Tally()
    tally.add(1)
    tally.add(np.float32(2), index=1)
    tally.add(is_negated=True, x=4.0, index=np.int32(2))
    assert tally.counts.tolist() == [1, 2, 4]
    assert tally.doubled == 2 * (1 + 2 * (1 + 2 - 4))


@pytest.mark.parametrize(
    "weights",
    [
        [1, 2, 3],
        (1.0, 2, np.float64(3)),
        [1, 2, np.float32(3)],
        [1, 2, 3] * 30,
        np.array([1, 2, 3], "i2"),
        np.array([3.0, 2, 1])[::-1],
        np.array([1, 2, 3], ">f8"),
    ],
)
def test_any_array_of_numbers_is_converted(weights):
    tally = Tally()
    tally.add(5.0, 2)
    assert tally.dot(weights) == 15.0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.add("1"), TypeError, "x must be a number, not str"),
        (lambda t: t.add(), TypeError, r"takes \(x, index, is_negated\)"),
        (lambda t: t.add(1.0, x=1.0), TypeError, "takes"),
        (lambda t: t.add(1.0, 0.5), ValueError, "index must be a whole number"),
        (lambda t: t.add(1.0, 2**70), ValueError, "within 64 bits"),
        (lambda t: t.add(1.0, 0, -1), ValueError, "True or False"),
        (lambda t: t.add(math.nan), ValueError, "x must be finite"),
        (lambda t: t.add(1.0, 3), IndexError, "out of bounds"),
        (lambda t: t.dot([[1.0]]), ValueError, "1 dimension"),
        (lambda t: setattr(t, "bins", np.zeros(1)), AttributeError, "fixed"),
        (lambda t: setattr(t, "scale", 1.0), AttributeError, "fixed"),
        (lambda t: delattr(t, "bins"), AttributeError, "cannot be deleted"),
        (lambda t: Tally.__new__(Tally).doubled, TypeError, "has not set bins"),
        (lambda t: t.restore({"total": 5.0, "bins": [1.0]}), ValueError, "shape"),
        (lambda t: t.restore({"mean": 5.0}), ValueError, "no state named"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, error, message):
    tally = Tally()
    with pytest.raises(error, match=message):
        call(tally)
    assert tally.save() == Tally().save()


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.binary(),
    st.lists,
) | arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0))


@given(st.sampled_from(["add", "dot", "is_filled"]), st.lists(ANYTHING, max_size=4))
def test_no_argument_can_crash_the_interpreter(method, arguments):
    tally = Tally()
    try:
        getattr(tally, method)(*arguments)
    except (TypeError, ValueError, IndexError, OverflowError):
        assert tally.calls == 0


@pytest.mark.parametrize(
    "duplicate", [Tally.copy, copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_a_copy_is_independent(duplicate):
    original = Tally(scale=3.0)
    original.add(1.0)
    twin = duplicate(original)
    twin.add(1.0)
    assert (original.total, twin.total) == (4.0, 7.0)
    assert (original.counts[0], twin.counts[0]) == (1.0, 2.0)


def test_only_learned_fields_are_saved_and_results_are_copies(either_way):
    tally = Tally()
    earlier = tally.counts
    tally.add(1.0)
    assert earlier.tolist() == [0, 0, 0]
    assert tally.save() == {"total": 3.0, "bins": [1.0, 0.0, 0.0]}


def test_a_batch_gives_every_step_and_a_refused_row_undoes_it(either_way):
    tally = Tally()
    steps = run_batch(tally, "add", ([1, 2], [0, 2]), {"is_negated": [False, True]})
    assert steps.doubled.tolist() == [6.0, -2.0]
    assert steps["counts"].tolist() == [[1, 0, 0], [1, 0, 2]]
    before = tally.save()
    with pytest.raises(ValueError, match="sample 1: x must be finite"):
        run_batch(tally, "add", ([1.0, math.inf],), {})
    assert tally.save() == before


def test_a_masked_value_is_not_read_as_data():
    with pytest.raises(ValueError, match="sample 1: x must be finite"):
        run_batch(Tally(), "add", (np.ma.masked_equal([1, -999], -999),), {})


@pytest.mark.parametrize("ask", [lambda t: handle(t, "is_filled"), lambda t: t.is_filled])
def test_attempt_hands_an_error_over_and_goes_on(either_way, ask):
    members, errors = [Tally(), Tally()], []
    group = Group(members, ask(members[0]), errors.append)
    assert [group.poll(0), group.poll(1), group.poll(9)] == [True, False, False]
    assert [type(error) for error in errors] == [IndexError]
    assert members[1].calls == 3


def test_classes_of_one_name_are_not_confused():
    def total_of(factor):
        @state
        class Part(State):
            @compiled
            def size(self) -> float:
                return factor

        @state
        class Whole(State):
            parts: tuple[Part, ...]

            def __init__(self) -> None:
                self.parts = Part(), Part()

            @result
            def total(self) -> float:
                total = 0.0
                for part in self.parts:
                    total += part.size()
                return total

        return Whole().total

    assert [total_of(1.0), total_of(5.0)] == [2.0, 10.0]
