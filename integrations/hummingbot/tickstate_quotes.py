"""A Hummingbot controller that quotes a tickstate `market_making` signal.

Copy this file to Hummingbot's `controllers/generic/`. See docs/guides/bots.md.
"""

import asyncio
import math
import time
from decimal import Decimal

from hummingbot.core.data_type.common import PositionMode, PositionSide, PriceType, TradeType
from hummingbot.core.event.event_forwarder import EventForwarder
from hummingbot.core.event.events import MarketEvent
from hummingbot.strategy_v2.controllers.controller_base import ControllerBase, ControllerConfigBase
from hummingbot.strategy_v2.executors.order_executor.data_types import (
    ExecutionStrategy,
    OrderExecutorConfig,
)
from hummingbot.strategy_v2.models.executor_actions import CreateExecutorAction, StopExecutorAction
from pydantic import Field, model_validator

from tickstate.client import Client, Fill, Inventory

_STEP_S = 0.1
# A balance and the fill that changed it arrive apart, so a statement waits for a quiet moment.
_STATEMENT_S, _LATEST_STATEMENT_S = 2.0, 10.0
# An order that the venue or the budget refuses must not be sent again at every step.
_LEAST_ORDER_GAP_S = 1.0
# Hummingbot reports on executors once a second.
_REPORT_AGE_S = 1.5
_UPDATABLE = {"is_updatable": True}


class TickstateQuotesConfig(ControllerConfigBase):
    controller_name: str = "tickstate_quotes"
    connector_name: str
    trading_pair: str
    signal: str
    tickstate_url: str = "http://127.0.0.1:9464"
    # The holding of the base asset that counts as flat.
    neutral_position: Decimal | None = None
    # An order is replaced once it is off by this share of the half spread.
    tolerance: float = Field(default=0.25, ge=0, json_schema_extra=_UPDATABLE)
    # A fair price this far from the connector's mid is taken to be another market's.
    max_gap_bps: float = Field(default=200, gt=0, json_schema_extra=_UPDATABLE)
    leverage: int = Field(default=1, ge=1)

    @property
    def is_perpetual(self):
        return "_perpetual" in self.connector_name

    @model_validator(mode="after")
    def _check(self):
        if self.connector_name.endswith("_paper_trade"):
            raise ValueError("Hummingbot's executors cannot follow paper orders; use a testnet")
        if self.neutral_position is None and not self.is_perpetual:
            raise ValueError("set neutral_position to the base balance that counts as flat")
        return self

    def update_markets(self, markets):
        return markets.add_or_update(self.connector_name, self.trading_pair)


class TickstateQuotes(ControllerBase):
    """Keeps one post-only order at each of the signal's levels, and none while it has failed."""

    def __init__(self, config, market_data_provider, actions_queue, update_interval=_STEP_S):
        super().__init__(config, market_data_provider, actions_queue, update_interval)
        self._connector = market_data_provider.get_connector(config.connector_name)
        # The connector holds its listeners weakly.
        self._fill_listener = EventForwarder(self._send_fill)
        self._client = None
        self._problem = "not started"
        self._statement, self._has_stated = None, False
        self._stated_s = self._filled_s = -math.inf
        self._fill_on_its_way = None
        self._wanted, self._placed_s = {}, {}
        self._pulled = set()

    def start(self):
        if self._client is None:
            self._client = Client(self.config.tickstate_url, [self.config.signal]).start()
            self._statement, self._has_stated = None, False
            self._connector.add_listener(MarketEvent.OrderFilled, self._fill_listener)
        super().start()

    def stop(self):
        super().stop()
        if client := self._client:
            self._client = None
            self._connector.remove_listener(MarketEvent.OrderFilled, self._fill_listener)
            asyncio.get_running_loop().run_in_executor(None, client.close)

    async def control_task(self):
        # The base class rests while any connector is not ready, which would leave orders out.
        if not self.executors_update_event.is_set():
            return
        try:
            if self._connector.ready and not self._client.problem:
                self._state_position()
            values, problem = self._read_signal()
            self._wanted = self._orders_for(values) if values else {}
        except Exception as error:
            values, problem, self._wanted = None, repr(error), {}
        if problem != self._problem:
            self._problem = problem
            self.logger().info(self.to_format_status()[0])
        self.processed_data = values or {}
        await self.send_actions(self.determine_executor_actions())

    def determine_executor_actions(self):
        wanted, now_s = self._wanted, time.monotonic()
        open_orders = self._connector.in_flight_orders
        self._pulled &= open_orders.keys()
        actions, taken = [], set()
        for executor in self.executors_info:
            if executor.is_done:
                continue
            level, info = executor.config.level_id, executor.custom_info
            order = open_orders.get(info["order_id"])
            if executor.is_active or order:
                taken.add(level)
            # Stopping an executor that has finished since this report would strand its fill.
            is_retrying = info["current_retries"] and now_s > self._filled_s + _REPORT_AGE_S
            is_stoppable = executor.is_active and (order or is_retrying)
            if is_stoppable and not self._fits(executor.config, wanted.get(level)):
                stop = {"executor_id": executor.id, "keep_position": True}
                actions.append(StopExecutorAction(controller_id=self.config.id, **stop))
            if order and not executor.is_active and not self.processed_data:
                self._pull(order)
        if self._fill_on_its_way:
            # The signal does not count this fill yet, so a new order could pass the limit.
            if self._fill_on_its_way.done():
                self._fill_on_its_way = None
            return actions
        for level, order in wanted.items():
            is_due = now_s >= self._placed_s.get(level, -math.inf) + _LEAST_ORDER_GAP_S
            if is_due and level not in taken:
                self._placed_s[level] = now_s
                actions.append(self._place(level, *order))
        return actions

    def to_format_status(self):
        state = f"not quoting: {self._problem}" if self._problem else "quoting"
        return [f"tickstate {self.config.signal}: {state}"]

    def _read_signal(self):
        """The values to quote and None, or None and why not."""
        config = self.config
        if not (signal := self._client.get(config.signal)):
            return None, self._client.reason(config.signal) or "the signal has only just come back"
        if "bids" not in signal.values:
            return None, f"it is a {signal.kind} signal, which has no quotes"
        if not self._connector.ready:
            return None, f"{config.connector_name} is not ready"
        if config.is_perpetual and self._connector.position_mode != PositionMode.ONEWAY:
            return None, "the account must be in one-way position mode"
        if not self._has_stated or signal.values["inventory"] is None:
            return None, "the daemon has not taken the position yet"
        mid = self._connector.get_price_by_type(config.trading_pair, PriceType.MidPrice)
        if not abs(math.log(signal.values["fair"] / float(mid))) * 1e4 <= config.max_gap_bps:
            return None, f"the fair price is over max_gap_bps from the mid of {config.trading_pair}"
        return signal.values, None

    def _orders_for(self, values):
        """Each level's side, price and amount, less those too small for the venue."""
        pair, wanted = self.config.trading_pair, {}
        rule = self._connector.trading_rules[pair]
        for side, key in ((TradeType.BUY, "bids"), (TradeType.SELL, "asks")):
            for depth, (price, size) in enumerate(values[key] or ()):
                price = _decimal(price)
                amount = self._connector.quantize_order_amount(pair, _decimal(size))
                is_enough = (
                    amount >= rule.min_order_size and amount * price >= rule.min_notional_size
                )
                if amount and is_enough:
                    wanted[f"{side.name.lower()}_{depth}"] = side, price, amount
        return wanted

    def _fits(self, placed, wanted):
        if not wanted:
            return False
        _, price, amount = wanted
        allowed_bps = self.config.tolerance * self.processed_data["half_spread_bps"]
        # Near the position limit the signal's size shrinks, and the order must too.
        is_small_enough = placed.amount <= amount * Decimal("1.05")
        return is_small_enough and abs(placed.price / price - 1) * 10_000 <= allowed_bps

    def _place(self, level, side, price, amount):
        order = OrderExecutorConfig(
            timestamp=self.market_data_provider.time(),
            connector_name=self.config.connector_name,
            trading_pair=self.config.trading_pair,
            execution_strategy=ExecutionStrategy.LIMIT_MAKER,
            side=side,
            price=price,
            amount=amount,
            leverage=self.config.leverage,
            level_id=level,
        )
        return CreateExecutorAction(controller_id=self.config.id, executor_config=order)

    def _pull(self, order):
        """Cancel now: left to itself, a stopped executor takes up to six seconds."""
        if not order.is_pending_create and order.client_order_id not in self._pulled:
            self._pulled.add(order.client_order_id)
            self._connector.cancel(order.trading_pair, order.client_order_id)

    def _send_fill(self, fill):
        if fill.trading_pair == self.config.trading_pair:
            self._filled_s = time.monotonic()
            message = Fill(side=fill.trade_type.name.lower(), price=fill.price, size=fill.amount)
            self._fill_on_its_way = self._client.submit(self.config.signal, message)

    def _state_position(self):
        if self._statement:
            if not self._statement.done():
                return
            self._has_stated = self._has_stated or not self._statement.exception()
        now_s = time.monotonic()
        quiet_s = max(self._stated_s, self._filled_s) + _STATEMENT_S
        if now_s >= min(quiet_s, self._stated_s + _LATEST_STATEMENT_S):
            position = Inventory(position=self._holding() - (self.config.neutral_position or 0))
            self._statement = self._client.submit(self.config.signal, position, _STATEMENT_S)
            self._stated_s = now_s

    def _holding(self):
        """From the account, so that it is right after a crash or a trade by hand."""
        pair = self.config.trading_pair
        if not self.config.is_perpetual:
            return self._connector.get_balance(pair.split("-")[0])
        return sum(
            -abs(held.amount) if held.position_side == PositionSide.SHORT else held.amount
            for held in self._connector.account_positions.values()
            if held.trading_pair == pair
        )


def _decimal(number):
    """Without the float's last digits, which the connector would round down by a whole step."""
    return Decimal(f"{number:.14g}")
