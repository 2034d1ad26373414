import math
from typing import Final

import numpy as np

from tickstate.compiled import Vector, compiled, result, state
from tickstate.estimators.base import Estimator, positive

_TRADES_PER_BUCKET = 50
# The share of the way that a self-sized bucket moves towards the latest trades' volume.
_RESIZING = 0.02


@state
class VPIN(Estimator):
    """Volume-synchronised PIN (Easley, López de Prado, O'Hara): mean |buys - sells| / volume.

    The mean is over the last `buckets` buckets of equal volume; a trade that overfills one spills
    into the next. Without `bucket_volume`, a bucket holds the usual volume of 50 trades.
    O(1) time a trade and O(buckets) a bucket; O(buckets) memory.

    >>> vpin = VPIN(bucket_volume=10.0)
    >>> vpin.update(True, size=15.0)
    >>> vpin.update(False, size=5.0)
    >>> vpin.vpin
    0.5
    """

    is_self_sized: Final[bool]
    _bucket_volume: float = math.inf
    _imbalances: Vector
    _closed: int
    _volume: float
    _net: float
    _sizings: int
    _sizing_trades: int
    _sizing_volume: float
    _vpin: float = math.nan

    def __init__(self, bucket_volume: float | None = None, buckets: int = 50) -> None:
        self.is_self_sized = bucket_volume is None
        if bucket_volume is not None:
            self._bucket_volume = positive("bucket_volume", bucket_volume)
        if not 1 <= buckets <= 100_000:
            raise ValueError(f"buckets must be from 1 to 100,000, not {buckets!r}")
        self._imbalances = np.zeros(buckets)

    @compiled
    def update(self, is_buy: bool, size: float) -> None:
        self.add_fill(is_buy, size)
        self._sizing_trades += 1
        if self.is_self_sized and self._sizing_trades == _TRADES_PER_BUCKET:
            self._sizings += 1
            last = self._bucket_volume if self._sizings > 1 else 0.0
            gain = max(1.0 / self._sizings, _RESIZING)
            self._bucket_volume = last + gain * (self._sizing_volume - last)
            self._sizing_trades, self._sizing_volume = 0, 0.0

    @compiled
    def add_fill(self, is_buy: bool, size: float) -> None:
        """More of the latest trade: its volume counts, but not as a trade."""
        if not 0.0 < size < 1e100:
            raise ValueError("size must be positive and under 1e100")
        side = 1.0 if is_buy else -1.0
        self._sizing_volume += size
        self._volume += size
        self._net += side * size
        if self._volume >= self._bucket_volume:
            self._close(side, size)

    @compiled
    def _close(self, side: float, size: float) -> None:
        spill = min(self._volume - self._bucket_volume, size)
        imbalance = abs(self._net - side * spill) / max(self._volume - spill, self._bucket_volume)
        window = len(self._imbalances)
        for _ in range(1 + int(min(spill / self._bucket_volume, window))):
            self._imbalances[self._closed % window] = min(imbalance, 1.0)
            self._closed += 1
            imbalance = 1.0
        self._volume = spill % self._bucket_volume
        self._net = side * self._volume
        total = 0.0
        for i in range(window):
            total += self._imbalances[i]
        self._vpin = total / min(self._closed, window)

    @result
    def vpin(self) -> float:
        return self._vpin

    @result
    def bucket_volume(self) -> float:
        return self._bucket_volume if self._bucket_volume < math.inf else math.nan
