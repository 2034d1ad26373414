"""The markets of one stablecoin strategy, read together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tickstate.errors import SettingsError
from tickstate.strategies.base import BPS
from tickstate.strategies.market import Market
from tickstate.strategies.stablecoin.leg import Leg
from tickstate.strategies.stablecoin.settings import StablecoinSettings
from tickstate.ticks import BUY, SELL

# Less than this share of `size` is left over from rounding and slippage, and not worth a trade.
DUST = 0.001
# Arbitrage leaves a pool anywhere within its fee of the true price.
_BAND_IN_POOL_FEES = 1.5


class Costs(NamedTuple):
    """Of a round trip. NaN if the markets have no depth."""

    size: float = math.nan
    buy_price: float = math.nan
    sell_price: float = math.nan
    gas_bps: float = math.nan
    total_bps: float = math.nan


class Offset(NamedTuple):
    leg: Leg
    from_par_bps: float
    band_bps: float
    # 1 if the market prices the base coin, -1 if the quote coin, and 0 if that is not known.
    sign: int


class Markets:
    def __init__(self, settings: StablecoinSettings, markets: Sequence[Market]) -> None:
        self._settings, self.legs = settings, [Leg(market.feed) for market in markets]
        self.own, self._references = self.legs[0], self.legs[1 : 1 + len(settings.references)]
        self.gas_coin = self.legs[-1] if settings.gas_coin else None
        hedge = settings.hedge()
        self.hedge = self._references[settings.references.index(hedge)] if hedge else None
        self.traded = [self.own, *([self.hedge] if self.hedge else [])]
        if self.own.feed.instrument.venue == "series":
            raise SettingsError("instrument must be a pool or an exchange pair")
        # A pool may yet state its own fee.
        for leg in self.traded:
            if not leg.is_pool:
                leg.feed.fee("taker")

    def mistake(self) -> str | None:
        """What is wrong with the settings, now that the pools have described themselves."""
        for leg in self.traded:
            if math.isnan(leg.fee(BUY)) and leg.price > 0.0:
                return f'the fee is not known; set taker_fee_bps under [instruments."{leg.name}"]'
        own, other = self.own.symbols, self.hedge and self.hedge.symbols
        if (
            self.hedge
            and own
            and other
            and own != other
            and not all(map(_is_same_coin, own, other))
        ):
            return (
                f"{self.hedge.name} is {'/'.join(other)} but {self.own.name} is {'/'.join(own)}; "
                "a second leg must be the same pair, which a pool's `pair` can turn round"
            )
        return None

    @property
    def anchor(self) -> float:
        """The price at which the gap is zero."""
        return self.hedge.price if self.hedge else self._settings.peg

    @property
    def block(self) -> int | None:
        return next((leg.pool.block for leg in self.traded if leg.pool), None)

    def offsets(self, now_ns: int) -> list[Offset]:
        """The own market's distance from par, then each fresh reference's."""
        watched = [leg for leg in self._references if leg.is_fresh(now_ns) and leg.price > 0.0]
        return [self._offset(leg) for leg in (self.own, *watched)]

    def _offset(self, leg: Leg) -> Offset:
        peg = self._settings.peg
        if leg in self.traded:
            sign, from_par = 1, math.log(leg.price / peg)
        else:
            # Where the peg is not 1, either coin may be the one that is worth a dollar.
            sign = _sign(leg.symbols, self.own.symbols)
            from_par = min(math.log(leg.price), math.log(leg.price / peg**sign), key=abs)
        fee_bps = leg.fee(BUY) / BPS if leg.is_pool else 0.0
        band_bps = max(self._settings.depeg_bps, _BAND_IN_POOL_FEES * fee_bps)
        return Offset(leg, from_par / BPS, band_bps, sign)

    def price_gas(self, now_ns: int) -> None:
        coin, settings = self.gas_coin, self._settings
        coin_price = coin.price if coin and coin.is_fresh(now_ns) else settings.gas_coin_price
        for leg in self.traded:
            if leg.pool and leg.pool.swap_gas_cost is not None:
                leg.gas = leg.pool.swap_gas_cost * coin_price
            elif leg.is_pool:
                leg.gas = settings.gas_cost

    def depth(self, side: int) -> float:
        return min(self.own.depth(side), self.hedge.depth(-side) if self.hedge else math.inf)

    def costs(self, wanted: float) -> Costs:
        """For as much of `wanted` as can be both opened and closed at present."""
        size = min(wanted, self.depth(BUY), self.depth(SELL))
        if not size > DUST * self._settings.size:
            return Costs()
        gas = crossing = 0.0
        for leg in reversed(self.traded):
            buy_price, sell_price = leg.average_price(BUY, size), leg.average_price(SELL, size)
            crossing += (buy_price - sell_price) / leg.price
            gas += 2.0 * leg.gas / (size * leg.price)
        return Costs(size, buy_price, sell_price, gas / BPS, (crossing + gas) / BPS)


def _sign(reference: tuple[str, str] | None, own: tuple[str, str] | None) -> int:
    if not (reference and own):
        return 0
    is_base, is_quote = (coin != "USD" and _is_same_coin(reference[0], coin) for coin in own)
    # Between a coin and its bridged token, the name itself decides.
    return is_base - is_quote or (reference[0] == own[0]) - (reference[0] == own[1])


def _is_same_coin(one: str, other: str) -> bool:
    """A bridged token adds to its coin's name, as in USDC.E and USDT0."""
    return one.startswith(other) or other.startswith(one)
