"""Tells a stream that has died from one that is quiet, by its own pace."""

from tickstate.ticks import SECOND_NS

LOOK_EVERY_S = 0.5
LOOK_EVERY_NS = round(LOOK_EVERY_S * SECOND_NS)

_MARGIN = 4.0
_PRIOR_S, _PRIOR_MESSAGES = 30.0, 1.0
_HALF_LIFE_MESSAGES = 1000.0
# Data this soon after an alarm is taken for the effect of the remedy.
_CURED_WITHIN_S = 1.5
_LONGEST_BETWEEN_ALARMS_S = 600.0
# A stream that brought data at this many looks in a row was in full flow when it stopped.
_STEADY_LOOKS = 4


class Silence:
    """Raises an alarm after a few times the longest recent gap, and then ever more rarely.

    It counts looks instead of reading a clock, so a stall of this process alarms nothing, and a
    message costs only the count that its stream keeps.
    """

    def __init__(self, least_s: float, most_s: float = 3600.0, growth: float = 1.1) -> None:
        """The silence allowed is multiplied by `growth` whenever a remedy works."""
        self._least_s, self._most_s, self._growth = least_s, most_s, growth
        self._messages = self._steady_looks = 0
        self._longest_gap_s = self._second_gap_s = self.silent_s = self._alarmed_at_s = 0.0
        # Since the last message.
        self.alarms = 0

    @property
    def _since_alarm_s(self) -> float:
        return self.silent_s - self._alarmed_at_s

    @property
    def is_busy(self) -> bool:
        return self.silent_s <= LOOK_EVERY_S and self._allowed_s() <= self._least_s

    def look(self, messages: int, is_market_busy: bool = False) -> bool:
        """Call it each LOOK_EVERY_S with the count so far. True is an alarm.

        In a busy market a stream that has yet to show its pace gets its first alarm early.
        """
        self.silent_s += LOOK_EVERY_S
        if messages != self._messages:
            self._learn(messages)
            return False
        wait_s = self._allowed_s(has_prior=self.alarms > 0 or not is_market_busy)
        if self.alarms:
            wait_s = min(wait_s * 2.0 ** min(self.alarms - 2, 20), _LONGEST_BETWEEN_ALARMS_S)
        if self._since_alarm_s < wait_s:
            return False
        self.alarms, self._alarmed_at_s = self.alarms + 1, self.silent_s
        return True

    def _learn(self, messages: int) -> None:
        gap_s = min(self.silent_s - LOOK_EVERY_S, self._allowed_s())
        was_steady = self._steady_looks >= _STEADY_LOOKS
        if self.alarms and was_steady and self._allowed_s(has_prior=False) <= 2.0 * self._least_s:
            gap_s = 0.0  # An outage, which must not delay the cure of the next.
        self._steady_looks = 1 if self.silent_s > 2.0 * LOOK_EVERY_S else self._steady_looks + 1
        kept = 0.5 ** ((messages - self._messages) / _HALF_LIFE_MESSAGES)
        longest_s, second_s = self._longest_gap_s * kept, self._second_gap_s * kept
        if self.alarms and self._since_alarm_s <= _CURED_WITHIN_S:
            # Probably a fault, which must not teach that silence is normal.
            gap_s *= self._growth / _MARGIN
            second_s = max(second_s, gap_s)
        self._longest_gap_s = max(gap_s, longest_s)
        self._second_gap_s = max(min(gap_s, longest_s), second_s)
        self._messages, self.alarms = messages, 0
        self.silent_s = self._alarmed_at_s = 0.0

    def _allowed_s(self, has_prior: bool = True) -> float:
        prior_s = (
            _PRIOR_S * _PRIOR_MESSAGES / (_PRIOR_MESSAGES + self._messages) if has_prior else 0.0
        )
        # On a stream that never pauses otherwise, a lone gap was an outage and not its pace.
        is_lone = self._second_gap_s <= LOOK_EVERY_S and self._longest_gap_s < self._least_s
        learned_s = 0.0 if is_lone else _MARGIN * self._longest_gap_s
        return min(max(self._least_s, prior_s, learned_s), self._most_s)
