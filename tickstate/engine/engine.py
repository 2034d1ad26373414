"""The engine as a program embeds it."""

import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from tickstate.engine.channel import Channel
from tickstate.engine.router import Lane, Router
from tickstate.errors import InputError, SettingsError
from tickstate.settings import Settings, StrategyEntry, load_settings, parse_settings
from tickstate.signals import AnyInput, Signal, Value
from tickstate.strategies.base import INPUT, NO_LEG
from tickstate.strategies.feed import DROPPED, Feed
from tickstate.strategies.market import Market
from tickstate.ticks import (
    BUY,
    NOTICE,
    SELL,
    TIME_NS,
    UNKNOWN_SIDE,
    UNKNOWN_SIZE,
    UNKNOWN_TIME,
    FeedStatus,
    Instrument,
    Notice,
    Rejected,
    Sink,
    TickBatch,
)

Listener = Callable[[Signal], None]
_SIDES = {"buy": BUY, "sell": SELL, None: UNKNOWN_SIDE}

log = logging.getLogger(__name__)


class Engine:
    """Ticks in, signals out. Time is an argument: the same events give the same signals.

    >>> engine = Engine({"watch": ["binance:BTC/USDT"]})
    >>> engine.quote("binance:BTC/USDT", 1_700_000_000_000_000_000, bid=99.0, ask=101.0)
    >>> signal = engine.signal("binance:BTC/USDT")
    >>> signal.status, signal.values["mid"]
    ('live', 100.0)

    With `repeats` an unchanged signal goes out again before it expires.
    """

    def __init__(
        self,
        settings: Settings | Mapping[str, Any] | str | Path,
        *,
        epoch: int = 1,
        repeats: bool = True,
    ) -> None:
        if isinstance(settings, str | Path):
            settings = load_settings(settings)
        self.settings = settings if isinstance(settings, Settings) else parse_settings(settings)
        self.epoch = epoch
        self.listener_failures = 0
        self._listeners: list[Listener] = []
        self._watchers: list[Callable[[str], None]] = []
        self.markets = {
            instrument.id: Market(Feed(instrument, self.settings.terms(instrument)))
            for instrument in self.settings.all_instruments()
        }
        self._slots = {name: slot for slot, name in enumerate(self.markets)}
        self.channels: dict[str, Channel] = {}
        routes = {}
        for name, market in self.markets.items():
            self.channels[name] = Channel(name, len(self.channels), market, [market.feed], repeats)
            routes[name] = [(self.channels[name].node, 0)]
        for name, entry in self.settings.strategies.items():
            self.channels[name] = self._make_channel(name, entry, repeats)
            for leg, instrument in enumerate(entry.legs()):
                routes[instrument].append((self.channels[name].node, leg))
        self._by_index = list(self.channels.values())
        lanes = [Lane(market.feed, routes[name]) for name, market in self.markets.items()]
        self._router = Router(lanes, [channel.node for channel in self._by_index], self._publish)

    def _make_channel(self, name: str, entry: StrategyEntry, repeats: bool) -> Channel:
        try:
            strategy = entry.cls(entry.settings, [self.markets[leg] for leg in entry.legs()])
        except ValueError as error:
            raise SettingsError(f"strategies.{name}: {error}") from None
        required = [self.markets[leg].feed for leg in entry.required_legs()]
        return Channel(name, len(self.channels), strategy, required, repeats)

    @property
    def now_ns(self) -> int:
        return self._router.now_ns

    @property
    def next_deadline_ns(self) -> int:
        """When `advance` must next be called if no tick comes."""
        return self._router.next_deadline_ns()

    def on_signal(self, listener: Listener) -> Listener:
        """Call `listener` with every signal that goes out. Works as a decorator."""
        self._listeners.append(listener)
        self._router.has_listeners = True
        return listener

    def on_change(self, watcher: Callable[[str], None]) -> None:
        """Like `on_signal`, with only the name, for an output that reads when it is ready."""
        self._watchers.append(watcher)
        self._router.has_listeners = True

    def signal(self, name: str) -> Signal:
        """The signal as of the latest event. Reading changes nothing."""
        return self.channels[name].signal(self.epoch, self.now_ns)

    def signals(self) -> list[Signal]:
        return [self.signal(name) for name in self.channels]

    def quote(
        self,
        instrument: str,
        now_ns: int,
        bid: float,
        ask: float,
        bid_size: float = UNKNOWN_SIZE,
        ask_size: float = UNKNOWN_SIZE,
    ) -> None:
        slot = self.slot(instrument)
        self._router.quote(slot, now_ns, bid, ask, bid_size, ask_size, UNKNOWN_TIME)
        self._router.flush()

    def trade(
        self,
        instrument: str,
        now_ns: int,
        price: float,
        size: float = UNKNOWN_SIZE,
        side: Literal["buy", "sell"] | None = None,
    ) -> None:
        """`side` is the aggressor's."""
        if side not in _SIDES:
            raise InputError(f'side must be "buy", "sell" or None, not {side!r}')
        self._router.trade(self.slot(instrument), now_ns, price, size, _SIDES[side], UNKNOWN_TIME)
        self._router.flush()

    def notice(self, now_ns: int, notice: Notice) -> None:
        """Pass on an instrument's details, its feed's status or the like."""
        slot, router = self.slot(notice.instrument), self._router
        if now_ns > router.now_ns:
            router.advance(now_ns)
        lane = router.lanes[slot]
        lane.feed.take_notice(router.now_ns, notice)
        if isinstance(notice, Rejected):
            return
        for node, leg in zip(lane.nodes, lane.legs.tolist(), strict=True):
            try:
                node.strategy.on_notice(leg, notice, router.now_ns)
            except Exception as error:
                self._by_index[node.index].fail(error)
        router.route(slot, NOTICE, isinstance(notice, FeedStatus))

    def send(self, name: str, now_ns: int, message: AnyInput) -> None:
        """Give an input to a strategy, or a value to a series. Raises InputError if refused."""
        channel = self.channels[name]
        numbers = (v for v in msgspec.structs.astuple(message) if isinstance(v, float))
        if not all(map(math.isfinite, numbers)):
            raise InputError("the numbers of an input must be finite")
        self._router.advance(now_ns)
        if isinstance(message, Value) and name.startswith("series:"):
            self._router.value(self.slot(name), now_ns, message.value)
        else:
            channel.strategy.on_input(message, self.now_ns)
            self._router.tell(channel.node.index, NO_LEG, INPUT, True)
        self._router.flush()

    def hold(self, name: str, now_ns: int, reason: str | None) -> None:
        """Halt a signal with a reason, or with None resume it. Its strategy goes on learning."""
        self._router.advance(now_ns)
        self.channels[name].hold(reason)
        self._router.tell(self.channels[name].node.index, NO_LEG, DROPPED, True)
        self._router.flush()

    def advance(self, now_ns: int) -> None:
        """Let time pass: signals go stale, and are repeated, each at its own time."""
        self._router.advance(now_ns)

    def play(self, batch: TickBatch, start: int = 0, stop: int | None = None) -> None:
        """Run recorded rows, whose slots are this engine's."""
        stop = len(batch.keys) if stop is None else stop
        while (row := self._router.run(batch.keys, batch.numbers, start, stop)) < stop:
            self.notice(int(batch.keys[row, TIME_NS]), batch.notices[int(batch.numbers[row, 0])])
            start = row + 1

    def slot(self, instrument: str) -> int:
        slot = self._slots.get(instrument)
        if slot is None and (slot := self._slots.get(Instrument.parse(instrument).id)) is None:
            raise InputError(f"{instrument} is not in the settings; add it to watch")
        return slot

    def sink(self) -> Sink:
        """The way in for connectors: one compiled call a tick."""
        return _RouterSink(self, self._router)

    def _publish(self, index: int) -> None:
        channel = self._by_index[index]
        channel.seq += 1
        for watcher in self._watchers:
            watcher(channel.name)
        if not self._listeners:
            return
        signal = channel.signal(self.epoch, self._router.now_ns)
        for listener in self._listeners:
            try:
                listener(signal)
            except Exception:
                self.listener_failures += 1
                if self.listener_failures.bit_count() == 1:
                    log.exception("a signal listener raised (%d so far)", self.listener_failures)


class _RouterSink:
    def __init__(self, engine: Engine, router: Router) -> None:
        self.slot, self.notice = engine.slot, engine.notice
        self.quote, self.trade, self.flush = router.quote, router.trade, router.flush
