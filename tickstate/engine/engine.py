"""The engine as a program embeds it."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from tickstate.engine.audience import Audience, Listener
from tickstate.engine.channel import Channel
from tickstate.engine.inputs import check_numbers, input_key, remember_key
from tickstate.engine.memory import Checkpoint
from tickstate.engine.router import Router
from tickstate.engine.sink import EngineSink
from tickstate.engine.tape import Tape
from tickstate.engine.wiring import Wiring
from tickstate.errors import InputError
from tickstate.settings import Settings, load_settings, parse_settings
from tickstate.signals import AnyInput, Signal, Value
from tickstate.strategies.base import INPUT, NO_LEG
from tickstate.strategies.feed import DROPPED
from tickstate.ticks import (
    BUY,
    NOTICE,
    SECOND_NS,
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

_SIDES = {"buy": BUY, "sell": SELL, None: UNKNOWN_SIDE}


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
        settings = settings if isinstance(settings, Settings) else parse_settings(settings)
        self.epoch = epoch
        # The inputs that have been applied, oldest first.
        self.input_keys: OrderedDict[str, None] = OrderedDict()
        self.failed: set[str] = set()
        self._repeats = repeats
        self._audience = Audience()
        self._slots: dict[str, int] = {}
        # The latest notice of each kind about each instrument, for strategies that come later.
        self._notices: dict[str, dict[type, tuple[int, Notice]]] = {}
        self._farewells: dict[str, Signal] = {}
        self._sink: EngineSink | None = None
        self._switch(Wiring(settings, self._slots, self._publish, repeats))

    def _switch(self, wiring: Wiring) -> None:
        self.wiring, self.settings, self._router = wiring, wiring.settings, wiring.router
        self.markets, self.channels = wiring.markets, wiring.channels
        self._by_index = list(self.channels.values())
        for index, channel in enumerate(self._by_index):
            channel.failed = self.failed
            if channel.node.index != index:  # reading is much quicker than setting
                channel.node.index = index
        self.failed.difference_update(
            [
                n
                for n in self.failed
                if n not in self.channels or not self.channels[n].node.has_failed
            ]
        )
        self._router.has_listeners = bool(self._audience)
        if self._sink:
            self._sink.point_at(self._entrance())

    def _entrance(self) -> Router | Tape:
        return self._router

    @property
    def listener_failures(self) -> int:
        return self._audience.failures

    @property
    def now_ns(self) -> int:
        return self._router.now_ns

    @property
    def next_deadline_ns(self) -> int:
        """When `advance` must next be called if no tick comes."""
        return self._router.next_deadline_ns()

    def on_signal(self, listener: Listener) -> Listener:
        """Call `listener` with every signal that goes out. Works as a decorator."""
        self._audience.listeners.append(listener)
        self._router.has_listeners = True
        return listener

    def on_change(self, watcher: Callable[[str], None]) -> None:
        """Like `on_signal`, with only the name, for an output that reads when it is ready."""
        self._audience.watchers.append(watcher)
        self._router.has_listeners = True

    def signal(self, name: str) -> Signal:
        """The signal as of the latest event. Reading changes nothing."""
        channel = self.channels.get(name)
        return channel.signal(self.epoch, self.now_ns) if channel else self._farewells[name]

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
        if slot >= len(router.lanes) or not (lane := router.lanes[slot]).nodes:
            return
        lane.feed.take_notice(router.now_ns, notice)
        if isinstance(notice, Rejected):
            return
        if not (isinstance(notice, FeedStatus) and notice.state == "down"):
            latest = self._notices.setdefault(lane.feed.instrument.id, {})
            latest[type(notice)] = router.now_ns, notice
        for node, leg in zip(lane.nodes, lane.legs.tolist(), strict=True):
            self._by_index[node.index].attempt(node.strategy.on_notice, leg, notice, router.now_ns)
        router.route(slot, NOTICE, isinstance(notice, FeedStatus))

    def send(self, name: str, now_ns: int, message: AnyInput) -> bool:
        """Give an input to a strategy, or a value to a series. Raises InputError if refused.

        Gives False, and changes nothing, if an input with that `id` has been applied before.
        """
        channel = self.channels[name]
        if (key := input_key(channel, message)) in self.input_keys:
            return False
        check_numbers(message)
        self._router.advance(now_ns)
        is_series = isinstance(message, Value) and name.startswith("series:")
        try:
            if not is_series:
                channel.strategy.on_input(message, self.now_ns)
        except InputError:
            raise
        except Exception as error:
            channel.fail(error)
            self._tell(channel, DROPPED)
            raise InputError(f"the strategy raised {error!r}, and is halted") from None
        remember_key(self.input_keys, key)
        if isinstance(message, Value) and is_series:
            self._router.value(self.slot(name), now_ns, message.value)
            self._router.flush()
        else:
            self._tell(channel, INPUT)
        return True

    def hold(self, name: str, now_ns: int, reason: str | None) -> None:
        """Halt a signal with a reason, or with None let it go. Its strategy goes on learning."""
        self._router.advance(now_ns)
        self.channels[name].hold(reason)
        self._tell(self.channels[name], DROPPED)

    def resume(self, name: str, now_ns: int) -> None:
        """Lift a halt that the strategy set itself, or that came of its raising."""
        self._router.advance(now_ns)
        channel = self.channels[name]
        channel.retry()
        channel.attempt(channel.strategy.on_resume, self.now_ns)
        self._tell(channel, DROPPED)

    def resting_on(self, instrument: str) -> list[str]:
        """The instrument's own signal, then each strategy that has it as a leg."""
        nodes = self._router.lanes[self.slot(instrument)].nodes
        return [self._by_index[node.index].name for node in nodes]

    def expect_backlog(self, until_ns: int) -> None:
        """The process was paused: what it knew, and ticks received before `until_ns`, are old."""
        for market in self.markets.values():
            market.feed.backlog_until_ns = until_ns
            # A series has only the pace of its user, who sends again what was not acknowledged.
            if market.feed.instrument.venue != "series":
                market.feed.fresh_until_ns = 0
        self._router.review_all(self.now_ns)

    def checkpoint(self, name: str) -> Checkpoint:
        channel = self.channels[name]
        return Checkpoint(name, channel.subjects[0], self.now_ns, channel.memory.save())

    def restore(self, checkpoint: Checkpoint, now_ns: int) -> list[str]:
        """Load a checkpoint into a signal that has had no ticks. Gives what was reset, and why."""
        channel = self.channels[checkpoint.name]
        if checkpoint.subject not in channel.subjects:
            return [f"everything (it was {checkpoint.subject}, and is {channel.subjects[0]})"]
        resets: list[str] = []
        channel.attempt(lambda: resets.extend(channel.memory.load(checkpoint.state)))
        downtime_s = max(now_ns - checkpoint.saved_ns, 0) / SECOND_NS
        channel.attempt(channel.strategy.on_restart, downtime_s, now_ns)
        return resets

    def prepare(self, settings: Settings, renewed: Collection[str] = ()) -> Wiring:
        """Make what new settings need, for `adopt`. Another thread may go on with ticks."""
        return Wiring(settings, self._slots, self._publish, self._repeats, self.wiring, renewed)

    def adopt(self, wiring: Wiring, now_ns: int, on_made: Callable[[str], None]) -> None:
        """Go over to a prepared wiring. `on_made` may restore or hold each signal that is new."""
        self._router.advance(now_ns)
        now_ns, before = self.now_ns, self.channels
        for name in [name for name in before if name not in wiring.channels]:
            self.hold(name, now_ns, "removed from the settings")
            self._farewells[name] = self.signal(name)
            self._notices.pop(name, None)
        self._switch(wiring)
        self._router.now_ns = now_ns
        for channel in wiring.made:
            if old := before.get(channel.name):
                channel.seq, channel.failures = old.seq, old.failures
            elif farewell := self._farewells.pop(channel.name, None):
                channel.seq = farewell.seq
            on_made(channel.name)
            for leg, market in enumerate(channel.legs):
                for at_ns, notice in self._notices.get(market.feed.instrument.id, {}).values():
                    if market is channel.strategy:
                        market.feed.take_notice(at_ns, notice)
                    channel.attempt(channel.strategy.on_notice, leg, notice, at_ns)
        self._router.review_all(now_ns)
        self._router.advance(now_ns)

    def start_over(self, settings: Settings, epoch: int) -> None:
        """Be as a new engine, with the same listeners and slots."""
        self.epoch, self._notices, self._farewells = epoch, {}, {}
        self.input_keys.clear()
        self._switch(Wiring(settings, self._slots, self._publish, self._repeats))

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
        if self._sink is None:
            self._sink = EngineSink(self.slot, self.notice)
            self._sink.point_at(self._entrance())
        return self._sink

    def _tell(self, channel: Channel, event: int) -> None:
        self._router.tell(channel.node.index, NO_LEG, event, True)
        self._router.flush()

    def _publish(self, index: int) -> None:
        channel = self._by_index[index]
        channel.seq += 1
        for watcher in self._audience.watchers:
            watcher(channel.name)
        if self._audience.listeners:
            self._audience.tell_listeners(channel.signal(self.epoch, self._router.now_ns))
