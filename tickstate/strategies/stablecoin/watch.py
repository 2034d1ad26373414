"""The gap's distribution, learned only while the guard finds the peg sound."""

import math

from tickstate.estimators.time_weighted_moments import TimeWeightedMoments
from tickstate.strategies.stablecoin.guard import Guard, name_broken_coin
from tickstate.strategies.stablecoin.markets import Offset
from tickstate.strategies.stablecoin.settings import StablecoinSettings

PRIOR_SD_BPS, PRIOR_S = 5.0, 3600.0


class PegWatch:
    def __init__(self, settings: StablecoinSettings) -> None:
        self._settings = settings
        self.moments = TimeWeightedMoments(settings.half_life_s, 0.0, PRIOR_SD_BPS, PRIOR_S)
        self.guard = Guard()
        # Set at first, and after the pair has been through something that may have changed it.
        self.is_unsure = True
        self.gap_bps = self.level_bps = self.sd_bps = math.nan
        self.offsets: list[Offset] = []
        self._share_of_band = math.nan

    def pass_time(self, seen_s: float) -> None:
        """The prices last taken have been seen to hold for another `seen_s`."""
        guard, deviation_bps = self.guard, self.gap_bps - self.level_bps
        if math.isnan(deviation_bps):
            return
        if guard.cause:
            guard.note_recovery(self._share_of_band, seen_s)
        elif guard.is_stuck(deviation_bps, self.sd_bps, self.offsets[0].band_bps, seen_s):
            name, minutes = self.offsets[0].leg.name, guard.stuck_s / 60
            cause = f"{name} stayed {deviation_bps:+.1f} bp from its level for {minutes:.0f} min"
            guard.halt(cause, is_surely_no_blip=True)
        else:
            self.moments.update(self.gap_bps, seen_s)

    def take_prices(self, gap_bps: float, offsets: list[Offset]) -> None:
        guard, self.gap_bps, self.offsets = self.guard, gap_bps, offsets
        shares = [guard.distance_bps(leg.name, bps, band) / band for leg, bps, band in offsets]
        self._share_of_band = max(shares)
        if self._share_of_band >= 1.0:
            guard.calm_s = guard.settled_s = 0.0
            if not guard.cause:
                leg, from_par_bps, _ = offsets[shares.index(self._share_of_band)]
                guard.halt(f"{leg.name} went {from_par_bps:+.1f} bp from par")
        elif guard.cause and guard.wait_s(self._settings.resume_after_s) <= 0.0:
            self.is_unsure |= not guard.was_blip
            guard.lift()
        if guard.cause:
            if guard.broken_coin is None or self._share_of_band >= 1.0:
                guard.broken_coin = self._broken_coin() or guard.broken_coin
        elif self.is_unsure and not math.isnan(gap_bps):
            self._widen()
        self.level_bps, self.sd_bps = self.moments.mean, math.sqrt(self.moments.variance)

    def accept_present_prices(self) -> None:
        """The user says that this is no depeg. A market that is off par is guarded where it is."""
        self.guard.accepted_bps = dict(self.guard.last_seen_bps)
        self.guard.lift()
        self.is_unsure = True

    def reason(self) -> str:
        guard = self.guard
        coin = f" of {guard.broken_coin}" if guard.broken_coin else ""
        wait_min = math.ceil(guard.wait_s(self._settings.resume_after_s) / 60)
        is_back = self._share_of_band < 1.0
        outlook = f"resumes after {wait_min} more min near par" if is_back else "not back at par"
        return f"depeg{coin}: {guard.cause}; {outlook}"

    def _widen(self) -> None:
        """Keep the level if it can still be right, with doubt enough to cover the present gap."""
        level_bps, self.is_unsure = self.moments.mean, False
        if abs(self.gap_bps - level_bps) >= 2 * self.offsets[0].band_bps:
            level_bps = self.gap_bps
        self.moments.start_over(level_bps, math.hypot(PRIOR_SD_BPS, self.gap_bps - level_bps))

    def _broken_coin(self) -> str | None:
        own = self.offsets[0]
        in_dollars = {
            leg.symbols[0]: bps
            for leg, bps, _ in self.offsets
            if leg.symbols and leg.symbols[1] == "USD"
        }
        return name_broken_coin(own.leg.symbols, own.from_par_bps, in_dollars, own.band_bps)
