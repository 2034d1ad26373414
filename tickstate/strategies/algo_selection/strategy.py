"""The selector as a signal: orders are asked about, and their results reported, as inputs."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from tickstate.errors import InputError
from tickstate.signals import AnyInput, Order, Reward, Summary
from tickstate.strategies.algo_selection.interface import AlgoSelectionSettings, AlgoSelectionValues
from tickstate.strategies.algo_selection.selector import AlgoSelector
from tickstate.strategies.base import LIVE, TIMER, Strategy
from tickstate.ticks import SECOND_NS

MOST_OPEN_ORDERS = 5000
_SHOWN_CHOICES = 64
_REVIEWS_PER_HALF_LIFE = 20


class _OpenOrder(msgspec.Struct, frozen=True, array_like=True):
    arm: str
    symbol: str | None
    context: dict[str, float]
    sent_ns: int


class AlgoSelection(Strategy):
    """Chooses an execution algorithm for each order, and learns from the results."""

    kind = "algo_selection"
    Settings = AlgoSelectionSettings
    Values = AlgoSelectionValues

    _values: AlgoSelectionValues

    def __init__(self, settings: AlgoSelectionSettings, markets: Sequence[Any]) -> None:
        self._selector = AlgoSelector(**msgspec.structs.asdict(settings))
        self._half_life_s = settings.half_life_s
        self._open: dict[str, _OpenOrder] = {}
        # Trying the arms is how it learns, so it has nothing to wait for.
        self.status = LIVE
        self._describe(self._selector.suggest())

    def on_input(self, message: AnyInput, now_ns: int) -> None:
        try:
            if isinstance(message, Order):
                self._take_order(message, now_ns)
                return
            if isinstance(message, Reward):
                self._take_reward(message, now_ns)
            elif isinstance(message, Summary):
                self._selector.merge({"desks": message.desks})
            else:
                super().on_input(message, now_ns)
        except ValueError as error:
            raise InputError(str(error)) from None
        self._review(now_ns)

    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        if event == TIMER:
            self._review(now_ns)
        return True

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        if self._half_life_s:
            self._review(now_ns)

    def values(self, now_ns: int) -> AlgoSelectionValues:
        return self._values

    def save(self) -> dict[str, Any]:
        waiting = msgspec.to_builtins(self._open)
        return {"selector": self._selector.save(), "open": waiting, "arm": self._values.arm}

    def restore(self, saved: dict[str, Any]) -> None:
        waiting = msgspec.convert(saved["open"], dict[str, _OpenOrder])
        self._selector.restore(saved["selector"])
        self._open = waiting
        self._describe(saved["arm"])

    def _take_order(self, order: Order, now_ns: int) -> None:
        if order.id is None:
            raise ValueError("an order needs an id, under which its arm is given")
        if order.id in self._open:
            return
        arm = self._selector.choose(order.symbol, order.context)
        self._open[order.id] = _OpenOrder(arm, order.symbol, dict(order.context or {}), now_ns)
        if len(self._open) > MOST_OPEN_ORDERS:
            oldest = self._open.pop(next(iter(self._open)))
            self._selector.policy.settle(self._selector.index(oldest.arm))
        self._values = msgspec.structs.replace(
            self._values, choices=self._choices(), open_orders=len(self._open)
        )

    def _take_reward(self, reward: Reward, now_ns: int) -> None:
        selector = self._selector
        if reward.order is None:
            if reward.arm is None:
                raise ValueError("a reward needs the `order` that it is for, or an `arm`")
            order = _OpenOrder(reward.arm, None, {}, min(reward.ts_ns or now_ns, now_ns))
        elif reward.order in self._open:
            order = self._open[reward.order]
        else:
            raise ValueError(
                f"no order {reward.order!r:.130} is open: its result has been counted, it was "
                f"never asked about, or {MOST_OPEN_ORDERS} later ones are open"
            )
        arm = order.arm if reward.arm is None else reward.arm
        symbol, context = reward.symbol or order.symbol, order.context | (reward.context or {})
        selector.update(arm, reward.value, symbol, context, reward.noise, order.sent_ns / SECOND_NS)
        if reward.order is not None:
            del self._open[reward.order]
        # The bot may have used another arm, or not have asked.
        waiting = Counter(order.arm for order in self._open.values())
        selector.policy.pending[:] = [waiting[arm] for arm in selector.arms]

    def _review(self, now_ns: int) -> None:
        if self._half_life_s:
            self._selector.advance(now_ns / SECOND_NS)
            wait_s = min(max(self._half_life_s / _REVIEWS_PER_HALF_LIFE, 1.0), 86_400.0)
            self.wake_ns = now_ns + round(wait_s * SECOND_NS)
        self._describe(self._selector.suggest())

    def _choices(self) -> dict[str, str]:
        return {key: self._open[key].arm for key in list(self._open)[-_SHOWN_CHOICES:]}

    def _describe(self, arm: str) -> None:
        """Work out the values now, so that reading them draws no random number."""
        selector = self._selector
        beliefs = selector.beliefs()
        by_arm = {
            name: {
                arm: x if math.isfinite(x) else None
                for arm, x in zip(selector.arms, numbers.tolist(), strict=True)
            }
            for name, numbers in beliefs._asdict().items()
        }
        leader, is_known = beliefs.probability_best.argmax(), math.isfinite(beliefs.sd[0])
        is_known &= math.isfinite(beliefs.mean[0])
        self._values = AlgoSelectionValues(
            arm=arm,
            choices=self._choices(),
            best=selector.arms[leader] if is_known else None,
            confidence=float(beliefs.probability_best[leader]) if is_known else math.nan,
            results=sum(selector.orders),
            open_orders=len(self._open),
            desks=len(selector.desks),
            summary=selector.export(with_others=False) if selector.desk else None,
            **by_arm,
        )
