"""Sizes each trade, and keeps an allocator in a file."""

import hashlib
import math
from pathlib import Path
from typing import ClassVar, Final

import msgspec
import numpy as np

from tickstate.compiled import State, Vector, compiled, result, state
from tickstate.errors import SettingsError
from tickstate.estimators.allocator import Allocator
from tickstate.strategies.pairs.signal import WINDOW

_MOST_BYTES = 2**24


def new_allocator(seed: int = 0) -> Allocator:
    return Allocator(WINDOW, seed=seed)


def save_allocator(allocator: Allocator, path: Path) -> None:
    path.write_bytes(msgspec.json.encode(allocator.save()))


def load_allocator(path: Path) -> Allocator:
    allocator = new_allocator()
    try:
        with path.open("rb") as file:
            saved = msgspec.json.decode(file.read(_MOST_BYTES), type=dict)
        if saved.keys() != allocator.save().keys():
            raise ValueError("it has other fields")
        allocator.restore(saved)
    except OSError as error:
        raise SettingsError(f"allocator: {path.absolute()}: {error.strerror}") from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise SettingsError(f"{path} is not an allocator of `tickstate pairs`: {error}") from None
    return allocator


@state
class Learner(State):
    """An allocator as it goes on learning. A newly trained file replaces what it has learned."""

    state_depends_on: ClassVar[tuple[str, ...]] = ("file_digest",)

    file_digest: Final[int]
    allocator: Allocator

    def __init__(self, allocator: Allocator) -> None:
        digest = hashlib.sha256(msgspec.json.encode(allocator.save())).digest()
        self.file_digest, self.allocator = int.from_bytes(digest[:6]), allocator


@state
class Sizer(State):
    """`share` is that of the last trade opened. It stays as it was chosen, whatever is reloaded."""

    _constant: Final[float]
    # One or none.
    learners: tuple[Learner, ...]
    _share: float
    _features: Vector

    def __init__(self, constant: float, allocator: Allocator | None) -> None:
        self._constant, self._features = constant, np.zeros(WINDOW)
        self.learners = () if allocator is None else (Learner(allocator),)

    @compiled
    def update(self, closed_return: float, has_opened: bool, features: Vector) -> None:
        """Takes the signal's results of these names after a bar."""
        for learner in self.learners:
            if not math.isnan(closed_return):
                learner.allocator.update(self._features, closed_return)
        if has_opened:
            self._share = self._constant
            for i in range(WINDOW):
                self._features[i] = features[i]
            for learner in self.learners:
                self._share = learner.allocator.choose(features)

    @result
    def share(self) -> float:
        return self._share
