"""A new listing whose true price and parameters are known."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from tests.support import SECOND, T0
from tickstate import Engine
from tickstate.ticks import QUOTE, TRADE, TickBatch

LEADER, LISTED = "binance:1000NEW/USDT:USDT", "bybit:NEW/USDT"
BPS, STEP_S, LISTED_AT_S = 1e-4, 0.1, 120


@dataclass(frozen=True)
class Listing:
    """The truth is the leader's price times a premium; the new book lags it and wanders."""

    sigma_bps: float = 4.0
    premium: float = 0.3
    premium_half_life_s: float = 90.0
    basis_bps: float = 15.0
    basis_walk_bps: float = 0.3
    noise_bps: float = 5.0
    noise_half_life_s: float = 2.0
    lag_s: float = 0.4
    half_book_bps: float = 5.0
    reach_bps: float = 8.0
    quotes_per_s: float = 3.0
    trades_per_s: float = 1.0
    fee_bps: float = 10.0

    def play(self, seed, duration_s=600):
        """Yields the seconds since the listing, the signal and the true price, each second."""
        strategy = {"kind": "market_making", "instrument": LISTED, "leader": LEADER}
        terms = {LEADER: {"multiplier": 1000}, LISTED: {"maker_fee_bps": self.fee_bps}}
        engine = Engine({"strategies": {"mm": strategy}, "instruments": terms}, repeats=False)
        batch, truth = self._ticks(engine, np.random.default_rng(seed), duration_s)
        start = 0
        for second in range(-1, duration_s + 1):
            now_ns = T0 + (LISTED_AT_S + second) * SECOND
            stop = int(batch.keys[:, 0].searchsorted(now_ns, "right"))
            engine.play(batch, start, stop)
            engine.advance(now_ns)
            yield second, engine.signal("mm"), truth[round((LISTED_AT_S + second) / STEP_S)]
            start = stop

    def _ticks(self, engine, random, duration_s):
        steps = np.arange(round((LISTED_AT_S + duration_s) / STEP_S) + 1)
        listed_s = np.maximum(steps * STEP_S - LISTED_AT_S, 0)
        shocks = random.standard_normal((3, len(steps)))
        leader = np.cumsum(shocks[0]) * self.sigma_bps * BPS * math.sqrt(STEP_S)
        basis = np.log1p(self.premium * 0.5 ** (listed_s / self.premium_half_life_s))
        basis += (self.basis_bps + np.cumsum(shocks[1]) * self.basis_walk_bps * STEP_S**0.5) * BPS
        kept = 0.5 ** (STEP_S / self.noise_half_life_s)
        noise = lfilter([self.noise_bps * BPS * math.sqrt(1 - kept**2)], [1, -kept], shocks[2])
        lagged = leader[np.maximum(steps - round(self.lag_s / STEP_S), 0)]
        first = round(LISTED_AT_S / STEP_S)
        is_quoted = (steps == first) | (random.random(len(steps)) < self.quotes_per_s * STEP_S)
        quoted = steps[is_quoted & (steps >= first)]
        mid = 1e-5 * np.exp(lagged + basis + noise)
        traded = np.repeat(steps, random.poisson(self.trades_per_s * STEP_S, len(steps)))
        traded = traded[traded > first]
        sides = random.choice([-1, 1], len(traded))
        reach_bps = self.half_book_bps + random.exponential(
            self.reach_bps - self.half_book_bps, len(traded)
        )
        shown = mid[quoted[quoted.searchsorted(traded, "right") - 1]]

        def rows(name, kind, at, *numbers):
            times_ns = T0 + at * round(STEP_S * SECOND)
            keys = np.broadcast_arrays(times_ns, engine.slot(name), kind, 0)
            return np.column_stack(keys), np.column_stack(np.broadcast_arrays(*numbers))

        def book(name, at, mids, half):
            sizes = random.lognormal(5, 1, (2, len(at)))
            return rows(name, QUOTE, at, mids * (1 - half), mids * (1 + half), *sizes)

        parts = [
            book(LEADER, steps, 1e-2 * np.exp(leader), 0.5 * BPS),
            book(LISTED, quoted, mid[quoted], self.half_book_bps * BPS),
            rows(LISTED, TRADE, traded, shown * (1 + sides * reach_bps * BPS), 1e6, sides, 0),
        ]
        keys, numbers = (np.vstack(column) for column in zip(*parts, strict=True))
        order = np.argsort(keys[:, 0], kind="stable")
        return TickBatch(keys[order], numbers[order]), 1e-5 * np.exp(leader + basis)

    def informed_half_spread_bps(self, gamma=0.1):
        """Of a quoter that knows the price, σ, A and k, and that no taker is informed."""
        k, a = 1 / self.reach_bps, self.trades_per_s / 2
        variance = self.sigma_bps**2 + self.basis_walk_bps**2
        lean = math.sqrt(variance * gamma / (2 * k * a) * (1 + gamma / k) ** (1 + k / gamma))
        return self.fee_bps + math.log(1 + gamma / k) / gamma + lean / 2
