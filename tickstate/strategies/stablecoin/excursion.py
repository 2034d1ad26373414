"""Whether a gap is ready to be taken: it has lasted, and has stopped growing."""

import math

# A smaller change is not a move.
_LEAST_STEP_BPS = 0.5
_TURNED_SHARE = 0.1


class Excursion:
    """Times are those at which prices were seen, so silence confirms nothing."""

    def __init__(self, confirm_s: float, settle_s: float) -> None:
        self._confirm_s, self._settle_s = confirm_s, settle_s
        self.interrupt()

    def interrupt(self) -> None:
        self._furthest_bps = 0.0
        self._grew_s = self._grew_before_s = -math.inf
        self._beyond_since_s = math.inf

    def obstacle(
        self, deviation_bps: float, threshold_bps: float, t: float, all_seen_t: float
    ) -> str | None:
        """Why not to take a deviation seen at `t` seconds, and on every leg by `all_seen_t`."""
        if deviation_bps * self._furthest_bps < 0.0:
            self.interrupt()
        size_bps, furthest_bps = abs(deviation_bps), abs(self._furthest_bps)
        if size_bps >= furthest_bps + _LEAST_STEP_BPS:
            self._furthest_bps = deviation_bps
            # Wandering near the level is no part of a slide.
            if size_bps > threshold_bps / 2:
                self._grew_before_s, self._grew_s = self._grew_s, t
        elif t - self._grew_s >= self._settle_s and size_bps < furthest_bps:
            self._furthest_bps = deviation_bps
        self._beyond_since_s = (
            min(self._beyond_since_s, t) if size_bps > threshold_bps else math.inf
        )
        if all_seen_t - max(self._beyond_since_s, self._grew_s) < self._confirm_s:
            return "unconfirmed"
        has_turned = furthest_bps - size_bps >= max(_LEAST_STEP_BPS, _TURNED_SHARE * furthest_bps)
        is_sliding = max(t - self._grew_s, self._grew_s - self._grew_before_s) < self._settle_s
        return "widening" if is_sliding and not has_turned else None
