"""The gap's distribution, learned only while the guard finds the peg sound."""

import math

from tickstate.estimators.time_weighted_moments import TimeWeightedMoments
from tickstate.strategies.stablecoin.guard import Guard, Suspect, chief_suspect
from tickstate.strategies.stablecoin.markets import Offset
from tickstate.strategies.stablecoin.settings import StablecoinSettings

PRIOR_SD_BPS, PRIOR_S = 5.0, 3600.0
# A gap this far from its level, which arbitrage has not closed in this time, is no longer noise.
_FAR_SHARE_OF_BAND, _FAR_DEVIATIONS, _STUCK_S = 2 / 3, 3.0, 300.0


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

    @property
    def fall_bps(self) -> float:
        """The base coin's fall against the quote coin, by the market that has gone furthest."""
        falls = (-offset.sign * offset.from_par_bps for offset in self.offsets)
        return max(falls, key=abs, default=math.nan)

    def pass_time(self, seen_s: float) -> None:
        """The prices last taken have been seen to hold for another `seen_s`."""
        if math.isnan(self.gap_bps):
            return
        if self.guard.cause:
            self.guard.note_recovery(self._share_of_band, seen_s)
        elif self._is_far():
            self.guard.stuck_s += seen_s
        else:
            self.moments.update(self.gap_bps, seen_s)

    def take_prices(self, gap_bps: float, offsets: list[Offset]) -> None:
        """`gap_bps` is NaN while the second leg is silent."""
        guard, self.gap_bps, self.offsets = self.guard, gap_bps, offsets
        accepted = len(guard.accepted_bps)
        shares = {
            leg.name: guard.distance_bps(leg.name, bps, band) / band
            for leg, bps, band, _ in offsets
        }
        self._share_of_band = guard.furthest_share(shares)
        # Back from an accepted price, the level that was learned there means nothing.
        self.is_unsure |= len(guard.accepted_bps) < accepted
        if self._share_of_band >= 1.0:
            guard.calm_s = guard.settled_s = 0.0
            if not guard.cause:
                name = max(shares, key=shares.__getitem__)
                guard.halt(f"{name} went {guard.last_seen_bps[name]:+.1f} bp from par")
        elif guard.cause and guard.wait_s(self._settings.resume_after_s) <= 0.0:
            self.is_unsure |= not guard.was_blip
            guard.lift()
        if guard.cause:
            guard.blame(self._suspect(), self._share_of_band)
        elif self.is_out_of_reach(self.level_bps) or (self.is_unsure and not math.isnan(gap_bps)):
            self._widen()
        self.level_bps, self.sd_bps = self.moments.mean, math.sqrt(self.moments.variance)
        if not self._is_far():
            guard.stuck_s = 0.0
        elif guard.stuck_s >= _STUCK_S and not guard.cause:
            stayed = f"{offsets[0].leg.name} stayed {gap_bps - self.level_bps:+.1f} bp"
            guard.halt(f"{stayed} from its level for {guard.stuck_s / 60:.0f} min", is_no_blip=True)

    def is_out_of_reach(self, level_bps: float) -> bool:
        """Whether the gap could not get there without a halt on the way."""
        return abs(self.gap_bps - level_bps) >= 2 * self.offsets[0].band_bps

    def _is_far(self) -> bool:
        least_bps = _FAR_SHARE_OF_BAND * self.offsets[0].band_bps
        return abs(self.gap_bps - self.level_bps) >= max(least_bps, _FAR_DEVIATIONS * self.sd_bps)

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
        fresh = [offset.leg.name for offset in self.offsets]
        if fresh and (silent := [name for name in guard.off_par if name not in fresh]):
            outlook = f"{silent[0]} fell silent before it was back at par"
        return f"depeg{coin}: {guard.cause}; {outlook}"

    def _widen(self) -> None:
        """Keep the level if it can still be right, with doubt enough to cover the present gap."""
        level_bps, self.is_unsure = self.moments.mean, False
        if self.is_out_of_reach(level_bps):
            level_bps = self.gap_bps
        self.moments.start_over(level_bps, math.hypot(PRIOR_SD_BPS, self.gap_bps - level_bps))

    def _suspect(self) -> Suspect | None:
        own = self.offsets[0]
        in_dollars = {
            leg.symbols[0]: bps
            for leg, bps, *_ in self.offsets
            if leg.symbols and leg.symbols[1] == "USD"
        }
        return chief_suspect(own.leg.symbols, own.from_par_bps, in_dollars, own.band_bps)
