"""Seeded random numbers for compiled code."""

import math

import numpy as np

from tickstate.compiled import Matrix, State, compiled, state
from tickstate.compiled.marks import on_stack, write_back

_WORD = 0xFFFFFFFF
# The ziggurat: 128 layers of this area cover the normal density, whose tail starts here.
_LAYERS, _AREA, _TAIL = 128, 9.91256303526217e-3, 3.442619855899


def _layer_widths() -> list[float]:
    widths = [_AREA * math.exp(0.5 * _TAIL**2), _TAIL]
    while len(widths) < _LAYERS:
        top = math.exp(-0.5 * widths[-1] ** 2) + _AREA / widths[-1]
        widths.append(math.sqrt(-2.0 * math.log(top)))
    return [*widths, 0.0]


_WIDTHS = np.array(_layer_widths())
_HEIGHTS = np.exp(-0.5 * _WIDTHS**2)


@state
class RandomStream(State):
    """xoshiro128++ as a field of a state class, so that it is saved and copied with its owner.

    Its words have 32 bits, so compiled and interpreted code draw the same numbers.
    Without a seed each stream differs.

    >>> RandomStream(seed=1).normal() == RandomStream(seed=1).normal()
    True
    """

    _a: int
    _b: int
    _c: int
    _d: int

    def __init__(self, seed: int | None = None) -> None:
        self._a, self._b, self._c, self._d = np.random.SeedSequence(seed).generate_state(4).tolist()

    @compiled
    def uniform(self) -> float:
        """Strictly between 0 and 1, so its logarithm is finite."""
        return ((self.word() << 20 | self.word() >> 12) + 0.5) * 2.0**-52

    @compiled
    def normal(self) -> float:
        """Standard normal."""
        while True:
            word = self.word()
            layer = word & (_LAYERS - 1)
            x = float(((word >> 7) + 0.5 - 2.0**24) * 2.0**-24 * _WIDTHS[layer])
            if abs(x) < _WIDTHS[layer + 1]:
                return x
            if layer == 0:
                while True:
                    beyond = -math.log(self.uniform()) / _TAIL
                    if self.uniform() < math.exp(-0.5 * beyond * beyond):
                        return math.copysign(_TAIL + beyond, x)
            low, high = _HEIGHTS[layer], _HEIGHTS[layer + 1]
            if low + self.uniform() * (high - low) < math.exp(-0.5 * x * x):
                return x

    @compiled
    def fill_normal(self, table: Matrix, first_column: int) -> None:
        """Standard normals in every row, from that column on."""
        working = on_stack(self)
        for j in range(first_column, table.shape[1]):
            for i in range(len(table)):
                table[i, j] = working.normal()
        write_back(self, working)

    @compiled
    def follow(self, other: "RandomStream") -> None:
        """Draw what `other` would draw next. For compiled code; Python has `copy`."""
        self._a, self._b, self._c, self._d = other._a, other._b, other._c, other._d

    @compiled
    def word(self) -> int:
        """32 random bits."""
        a, b = self._a, self._b
        c, d, total = self._c ^ a, self._d ^ b, (a + self._d) & _WORD
        self._a, self._b = a ^ d, b ^ c
        self._c, self._d = (c ^ b << 9) & _WORD, (d << 11 | d >> 21) & _WORD
        return ((total << 7 | total >> 25) + a) & _WORD
