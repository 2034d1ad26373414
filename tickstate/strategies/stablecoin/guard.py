"""Tells a depeg from a gap, and says when it is over."""

import math
from typing import NamedTuple

from msgspec import Struct

# One swap can push a pool out for a few blocks. That costs only a short pause.
_BLIP_S, _PAUSE_AFTER_BLIP_S = 60.0, 900.0
_FALL_WEIGHT, _SEEN_WEIGHT = 4.0, 2.0


class Guard(Struct):
    """Its clocks count only time in which prices were seen."""

    # Why it halted, while it is halted.
    cause: str | None = None
    broken_coin: str | None = None
    # Distances from par that the user has accepted by resuming, by market.
    accepted_bps: dict[str, float] = {}
    last_seen_bps: dict[str, float] = {}
    # In this halt: the markets that were off par when last seen, and the furthest, in bands.
    off_par: list[str] = []
    deepest_share: float = 0.0
    stuck_s: float = 0.0
    off_peg_s: float = 0.0
    calm_s: float = 0.0
    settled_s: float = 0.0

    def distance_bps(self, market: str, from_par_bps: float, band_bps: float) -> float:
        """From par, or from the accepted price for as long as the market is away from par."""
        self.last_seen_bps[market] = from_par_bps
        if abs(from_par_bps) < band_bps / 2:
            self.accepted_bps.pop(market, None)
        return min(abs(from_par_bps), abs(from_par_bps - self.accepted_bps.get(market, 0.0)))

    def halt(self, cause: str, is_no_blip: bool = False) -> None:
        self.cause, self.calm_s, self.settled_s = cause, 0.0, 0.0
        self.off_peg_s = 2 * _BLIP_S if is_no_blip else 0.0

    def furthest_share(self, shares: dict[str, float]) -> float:
        """Of the fresh markets' distances in bands. One that fell silent off par is not back."""
        silent = [market for market in self.off_par if market not in shares]
        self.off_par = silent + [market for market, share in shares.items() if share >= 1.0]
        return max(*shares.values(), 1.0 if silent else 0.0)

    def blame(self, suspect: "Suspect | None", share_of_band: float) -> None:
        """Markets recover at different speeds, which must not shift the blame to the other coin."""
        self.deepest_share = max(self.deepest_share, share_of_band)
        if suspect is None:
            return
        has_fallen, is_deep = suspect.from_dollar_bps < 0.0, share_of_band > self.deepest_share / 2
        evidence = has_fallen + suspect.is_seen + is_deep
        if self.broken_coin is None or (share_of_band >= 1.0 and evidence >= 2):
            self.broken_coin = suspect.coin

    def note_recovery(self, share_of_band: float, for_s: float) -> None:
        """While halted: the furthest market has been this far from par for another `for_s`."""
        self.off_peg_s += for_s if share_of_band >= 1.0 else 0.0
        self.calm_s = self.calm_s + for_s if share_of_band < 1.0 else 0.0
        self.settled_s = self.settled_s + for_s if share_of_band < 0.5 else 0.0

    @property
    def was_blip(self) -> bool:
        return self.off_peg_s <= _BLIP_S

    def wait_s(self, resume_after_s: float) -> float:
        """How much more calm the halt needs."""
        after_blip_s = _PAUSE_AFTER_BLIP_S - self.settled_s if self.was_blip else math.inf
        return min(resume_after_s - self.calm_s, after_blip_s)

    def lift(self) -> None:
        self.cause, self.broken_coin, self.stuck_s = None, None, 0.0
        self.off_par, self.deepest_share = [], 0.0


class Suspect(NamedTuple):
    coin: str
    from_dollar_bps: float
    # By a market in dollars, rather than worked out through the pair, which may lead or lag it.
    is_seen: bool

    @property
    def weight(self) -> float:
        """A coin is likelier to fall than to rise, and what is seen is surer."""
        bps = self.from_dollar_bps
        return max(bps, -_FALL_WEIGHT * bps) * (_SEEN_WEIGHT if self.is_seen else 1.0)


def chief_suspect(
    pair: tuple[str, str] | None, pair_bps: float, dollar_bps: dict[str, float], band_bps: float
) -> Suspect | None:
    """The coin likeliest to have broken. One coin's dollar price and the pair give the other's.

    >>> chief_suspect(("USDC", "USDT"), 40.0, {"USDC": 1.0}, band_bps=15.0)
    Suspect(coin='USDT', from_dollar_bps=-39.0, is_seen=False)
    """
    known = dict(dollar_bps)
    if pair:
        base, quote = pair
        if base in known:
            known.setdefault(quote, known[base] - pair_bps)
        elif quote in known:
            known[base] = known[quote] + pair_bps
    elif len(known) == 1:
        # Which way round the pair is is not known, so the other coin counts as a rise.
        [(coin, bps)] = known.items()
        if abs(pair_bps) > 2 * abs(bps):
            known[f"the coin paired with {coin}"] = abs(pair_bps)
    suspects = [
        Suspect(coin, bps, coin in dollar_bps)
        for coin, bps in known.items()
        if abs(bps) >= band_bps / 2
    ]
    return max(suspects, key=lambda suspect: suspect.weight, default=None)
