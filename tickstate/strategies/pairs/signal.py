"""Entries, exits and breaks. The daemon, the experiment and the environment all run this."""

import math
from typing import Final

import numpy as np

from tickstate.compiled import State, Vector, compiled, result, state
from tickstate.strategies.pairs.line import Line
from tickstate.strategies.pairs.settings import PairsSettings
from tickstate.strategies.pairs.watch import Watch

# How many z-scores an allocator is shown, and their greatest size.
WINDOW, MOST_FEATURE = 16, 10.0
# Why a relationship is broken.
INTACT, JUMPED, WANDERED, OUTGROWN = 0, 1, 2, 3
FAR_BARS = 3
# A gap of this many usual ones has left the online level behind.
_OUTAGE_GAPS = 10.0


@state
class PairSignal(State):
    """Takes both prices once a bar. Each bar is judged before it is learned from.

    `side` is 1 while long a, and -1 while short. A trade puts a gross value of 1 into the legs, in
    the hedge ratio, and keeps those units until it closes. Fees are fractions of the value traded.
    """

    _is_online: Final[bool]
    _can_break: Final[bool]
    _warm_up_bars: Final[int]
    _entry: Final[float]
    _exit: Final[float]
    _break_zscore: Final[float]
    _fee_a: Final[float]
    _fee_b: Final[float]

    # Trades are judged by the first, and breaks by the second, which is tracked under either fit:
    # the error of a fixed hedge ratio grows as prices move, and would look like a break.
    line: Line
    long_run: Line
    watch: Watch
    breakage: int
    far_bars: int
    bars: int
    trades: int
    side: int
    # The side that a break closed.
    broken_side: int

    # What the last bar was judged by.
    hedge_ratio: float = math.nan
    spread: float = math.nan
    deviation: float = math.nan
    sd: float = math.nan

    _x: float
    _y: float
    _t: float
    _usual_gap_s: float
    is_resuming: bool
    _zscore: float = math.nan
    _features: Vector
    _recent: Vector
    _units_a: float
    _units_b: float
    _paid: float
    _has_opened: bool
    _closed_return: float = math.nan

    def __init__(self, settings: PairsSettings, fee_a: float = 0.0, fee_b: float = 0.0) -> None:
        self._is_online, self._can_break = settings.fit == "online", settings.halt_on_break
        self._entry, self._exit = settings.entry_zscore, settings.exit_zscore
        self._warm_up_bars, self._break_zscore = settings.warm_up_bars, settings.break_zscore
        self._fee_a, self._fee_b = fee_a, fee_b
        quick, slow = settings.level_half_life_bars, settings.hedge_half_life_bars
        self.line = Line(quick, slow) if self._is_online else Line(math.inf, math.inf)
        self.long_run, self.watch = Line(slow, slow), Watch()
        self._features, self._recent = np.zeros(WINDOW), np.zeros(WINDOW)

    @compiled
    def update(self, a: float, b: float, t: float) -> None:
        """`t` is in seconds."""
        if not (0.0 < a < math.inf and 0.0 < b < math.inf):
            raise ValueError("prices must be positive and finite")
        x, y, line, long_run = math.log(b), math.log(a), self.line, self.long_run
        is_warm, is_continued = line.count >= self._warm_up_bars, self._follows_on(t)
        if self._is_online and not is_continued:
            line.move_to(x, y)
        if self.is_resuming:
            long_run.move_to(x, y)
        self.is_resuming = False
        self.bars += 1

        was_intact = not self.breakage
        if was_intact:
            if is_continued and long_run.count >= 2 * WINDOW:
                before = long_run.deviation(self._x, self._y)
                self.watch.update(before, long_run.deviation(x, y) - before, is_warm)
            has_jumped = abs(long_run.deviation(x, y)) > self._break_zscore * long_run.sd
            is_off_line = abs(line.deviation(x, y)) > self._break_zscore * line.sd
            is_far = has_jumped or (is_off_line and not self._is_online)
            self.far_bars = self.far_bars + 1 if is_far and is_warm and self._can_break else 0
            if self.far_bars >= FAR_BARS:
                self.breakage, self.broken_side = JUMPED if has_jumped else OUTGROWN, self.side
            elif self._can_break and self.watch.score >= 1.0:
                self.breakage, self.broken_side = WANDERED, self.side

        if line.count >= WINDOW:
            self.hedge_ratio, self.sd = line.hedge_ratio, line.sd
            self.spread, self.deviation = y - line.hedge_ratio * x, line.deviation(x, y)
            self._zscore = self.deviation / line.sd
            for i in range(WINDOW - 1):
                self._recent[i] = self._recent[i + 1]
            self._recent[WINDOW - 1] = min(max(self._zscore, -MOST_FEATURE), MOST_FEATURE)
        self._trade(a, b, is_warm and not self.breakage)

        if self._is_online and was_intact and self.breakage == JUMPED:
            # The jump is a new level. Learned from, it would spoil the line for after a resume.
            line.move_to(x, y)
        # A price that may be a break must not widen the deviation that it is judged by.
        if (self._is_online or not is_warm) and (self.breakage or not self.far_bars):
            line.learn(x, y)
        if not (self.breakage or self.far_bars):
            long_run.learn(x, y)
        self._x, self._y = x, y

    @compiled
    def _follows_on(self, t: float) -> bool:
        gap_s, self._t = max(t - self._t, 0.0), t
        if self.bars == 0 or self.is_resuming:
            return False
        usual_s = self._usual_gap_s or gap_s
        most_s = _OUTAGE_GAPS * usual_s
        self._usual_gap_s = usual_s + 0.1 * (min(gap_s, most_s) - usual_s)
        return gap_s <= most_s

    @compiled
    def _trade(self, a: float, b: float, may_trade: bool) -> None:
        self._has_opened, self._closed_return = False, math.nan
        if self.side and (not may_trade or self.side * self._zscore >= -self._exit):
            value_a, value_b = self._units_a * a, self._units_b * b
            fees = self._fee_a * abs(value_a) + self._fee_b * abs(value_b)
            self._closed_return = value_a + value_b - fees - self._paid
            self.side, self._units_a, self._units_b = 0, 0.0, 0.0
        if may_trade and not self.side and not self.far_bars and abs(self._zscore) >= self._entry:
            self.side = -1 if self._zscore > 0.0 else 1
            value_a = self.side / (1.0 + abs(self.hedge_ratio))
            value_b = -self.hedge_ratio * value_a
            fees = self._fee_a * abs(value_a) + self._fee_b * abs(value_b)
            self._units_a, self._units_b = value_a / a, value_b / b
            self._paid, self._has_opened = value_a + value_b + fees, True
            self.trades += 1
            for i in range(WINDOW):
                self._features[i] = -self.side * self._recent[i]

    def resume(self) -> None:
        """Take the next prices as the new level; or, if it is fitted once, fit it again."""
        self.breakage, self.broken_side, self.far_bars = INTACT, 0, 0
        self.is_resuming, self.watch.score = True, 0.0
        if not self._is_online:
            self.line.count = self.long_run.count = 0
            self._zscore = self.hedge_ratio = self.spread = self.deviation = self.sd = math.nan
            self.watch.restore(Watch().save())

    @result
    def zscore(self) -> float:
        return self._zscore

    @result
    def units_a(self) -> float:
        return self._units_a

    @result
    def units_b(self) -> float:
        return self._units_b

    @result
    def has_opened(self) -> bool:
        """Whether the last bar opened a trade."""
        return self._has_opened

    @result
    def closed_return(self) -> float:
        """After fees, of the trade that the last bar closed; NaN if it closed none."""
        return self._closed_return

    @result
    def features(self) -> Vector:
        """The z-scores up to the last entry, oldest first, signed so that the entry's is > 0."""
        return self._features
