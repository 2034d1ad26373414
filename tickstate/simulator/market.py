"""A seeded market whose true parameters are known."""

import math
import random
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_BPS = 1e-4


@dataclass(frozen=True)
class Asset:
    """A log price that diffuses, and news that brings informed trades for a bucket."""

    name: str
    price: float
    sigma_bps: float = 1.0
    bucket_s: float = 10.0
    news_probability: float = 0.3
    bad_news_probability: float = 0.5
    uninformed_per_s: float = 3.0
    informed_per_s: float = 4.0


@dataclass
class Product:
    """An asset on one venue: its price `lag_s` ago, plus a basis that reverts to `basis_bps`."""

    instrument: str
    asset: str
    tick_size: float
    lot_size: float = 0.001
    spread_ticks: int = 1
    basis_bps: float = 0.0
    basis_sd_bps: float = 0.0
    basis_half_life_s: float = 5.0
    lag_s: float = 0.0
    multiplier: float = 1.0
    quotes_per_s: float = 20.0
    # "trading", "pending", "halted" or "absent"; it may be changed while the venue runs.
    state: str = "trading"
    # Of a perpetual, for each interval.
    funding_rate: float = 1e-4
    funding_interval_h: int = 8

    @property
    def venue(self) -> str:
        return self.instrument.partition(":")[0]

    @property
    def is_perp(self) -> bool:
        return self.instrument.count(":") == 2

    @property
    def coins(self) -> list[str]:
        return self.instrument.split(":")[1].split("/")

    @property
    def native(self) -> str:
        return "".join(self.coins)


@dataclass(frozen=True)
class Quote:
    product: Product
    bid: float
    ask: float
    bid_size: float
    ask_size: float


@dataclass(frozen=True)
class Trade:
    product: Product
    price: float
    size: float
    is_buy: bool


class SimulatedMarket:
    def __init__(
        self, assets: Sequence[Asset], products: Sequence[Product], seed: int, step_s: float = 0.02
    ) -> None:
        self.assets, self.products = {asset.name: asset for asset in assets}, products
        self.step_s, self.steps = step_s, 0
        self._random = random.Random(seed)
        memory = 1 + round(max((product.lag_s for product in products), default=0.0) / step_s)
        self._prices = {asset.name: deque([asset.price] * memory, memory) for asset in assets}
        self._news = dict.fromkeys(self.assets, 0)
        self._basis_noise_bps = {product.instrument: 0.0 for product in products}

    @property
    def elapsed_s(self) -> float:
        return self.steps * self.step_s

    def true_price(self, asset: str) -> float:
        return self._prices[asset][-1]

    def jump(self, asset: str, factor: float) -> None:
        self._prices[asset][-1] *= factor

    def step(self) -> list[Quote | Trade]:
        """Let `step_s` pass."""
        for asset in self.assets.values():
            self._move(asset)
        self.steps += 1
        return [tick for p in self.products if p.state == "trading" for tick in self._ticks(p)]

    def _move(self, asset: Asset) -> None:
        chance = self._random.random
        if self.steps % max(round(asset.bucket_s / self.step_s), 1) == 0:
            direction = -1 if chance() < asset.bad_news_probability else 1
            self._news[asset.name] = direction if chance() < asset.news_probability else 0
        shock = self._random.gauss(0.0, asset.sigma_bps * _BPS * math.sqrt(self.step_s))
        self._prices[asset.name].append(self.true_price(asset.name) * math.exp(shock))

    def _ticks(self, product: Product) -> Iterator[Quote | Trade]:
        asset, tick = self.assets[product.asset], product.tick_size
        kept = 0.5 ** (self.step_s / product.basis_half_life_s)
        shock_bps = self._random.gauss(0.0, product.basis_sd_bps * math.sqrt(1.0 - kept * kept))
        noise_bps = kept * self._basis_noise_bps[product.instrument] + shock_bps
        self._basis_noise_bps[product.instrument] = noise_bps
        lagged = self._prices[asset.name][-1 - round(product.lag_s / self.step_s)]
        mid = lagged * product.multiplier * math.exp((product.basis_bps + noise_bps) * _BPS)
        bid_ticks = round(mid / tick - product.spread_ticks / 2)
        bid, ask = bid_ticks * tick, (bid_ticks + product.spread_ticks) * tick
        if self._arrivals(product.quotes_per_s):
            yield Quote(product, bid, ask, self._size(product), self._size(product))
        for direction in self._random.sample((1, -1), 2):
            informed_per_s = asset.informed_per_s * (self._news[asset.name] == direction)
            for _ in range(self._arrivals(asset.uninformed_per_s + informed_per_s)):
                yield Trade(
                    product, ask if direction > 0 else bid, self._size(product), direction > 0
                )

    def _arrivals(self, per_s: float) -> int:
        count, left = 0, per_s * self.step_s
        while (left := left - self._random.expovariate(1.0)) > 0.0:
            count += 1
        return count

    def _size(self, product: Product) -> float:
        return product.lot_size * math.ceil(self._random.lognormvariate(5.0, 1.0))
