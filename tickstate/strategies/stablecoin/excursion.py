"""Whether a gap is ready to be taken: it has lasted, and has stopped growing."""

import math

# A smaller change is not a move.
_LEAST_STEP_BPS = 0.5
_TURNED_SHARE = 0.1
# In units of `settle_s`: how long a creep takes at least, and must rest at most.
_SHORTEST_CREEP, _LONGEST_REST = 3.0, 10.0


class Excursion:
    """Times are those at which prices were seen, so silence confirms nothing."""

    def __init__(self, confirm_s: float, settle_s: float) -> None:
        self._confirm_s, self._settle_s = confirm_s, settle_s
        self.interrupt()

    def interrupt(self) -> None:
        self._furthest_bps = 0.0
        self._grew_s = self._grew_before_s = -math.inf
        self._beyond_since_s = math.inf
        self._creep = _Creep(self._settle_s)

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
        self._creep.follow(size_bps, threshold_bps, t)
        if all_seen_t - max(self._beyond_since_s, self._grew_s) < self._confirm_s:
            return "unconfirmed"
        has_turned = furthest_bps - size_bps >= max(_LEAST_STEP_BPS, _TURNED_SHARE * furthest_bps)
        is_sliding = max(t - self._grew_s, self._grew_s - self._grew_before_s) < self._settle_s
        is_widening = (is_sliding and not has_turned) or self._creep.goes_on(size_bps, t)
        return "widening" if is_widening else None


class _Creep:
    """A slide so slow that each step has settled before the next. Its own pace is the measure."""

    def __init__(self, settle_s: float) -> None:
        self._settle_s = settle_s
        self._record_bps, self._steps = -math.inf, 0
        self._began_s = self._grew_s = 0.0

    def follow(self, size_bps: float, threshold_bps: float, t: float) -> None:
        if size_bps < threshold_bps / 4 or size_bps > self._record_bps + threshold_bps:
            # Back at the level, or a jump that is a gap by itself.
            self._record_bps, self._steps, self._began_s = size_bps, 0, t
        elif size_bps >= self._record_bps + _LEAST_STEP_BPS:
            self._record_bps, self._steps, self._grew_s = size_bps, self._steps + 1, t

    def goes_on(self, size_bps: float, t: float) -> bool:
        took_s = self._grew_s - self._began_s
        is_creep = self._steps >= 3 and took_s > _SHORTEST_CREEP * self._settle_s
        has_rested = t - self._grew_s >= min(took_s / 2, _LONGEST_REST * self._settle_s)
        return is_creep and not has_rested and size_bps > self._record_bps * 2 / 3
