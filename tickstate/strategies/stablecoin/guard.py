"""Tells a depeg from a gap, and says when it is over."""

import math

from msgspec import Struct

# One swap can push a pool out for a few blocks. That costs only a short pause.
_BLIP_S, _PAUSE_AFTER_BLIP_S = 60.0, 900.0


class Guard(Struct):
    """Its clocks count only time in which prices were seen."""

    # Why it halted, while it is halted.
    cause: str | None = None
    broken_coin: str | None = None
    # Distances from par that the user has accepted by resuming, by market.
    accepted_bps: dict[str, float] = {}
    last_seen_bps: dict[str, float] = {}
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


def name_broken_coin(
    pair: tuple[str, str] | None, pair_bps: float, dollar_bps: dict[str, float], band_bps: float
) -> str | None:
    """The coin furthest from the dollar. One coin's dollar price and the pair give the other's.

    >>> name_broken_coin(("USDC", "USDT"), 40.0, {"USDC": 1.0}, band_bps=15.0)
    'USDT'
    """
    known = dict(dollar_bps)
    if pair:
        base, quote = pair
        if base in known:
            known.setdefault(quote, known[base] - pair_bps)
        elif quote in known:
            known[base] = known[quote] + pair_bps
    elif len(known) == 1 and 2 * abs(*known.values()) < abs(pair_bps):
        return f"the coin paired with {next(iter(known))}"
    worst = max(known, key=lambda coin: abs(known[coin]), default=None)
    return worst if worst and abs(known[worst]) >= band_bps / 2 else None
