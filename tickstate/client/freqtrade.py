"""A mix-in for Freqtrade strategies. It does not import Freqtrade."""

import logging
from typing import Any

from tickstate.client.client import Client
from tickstate.signals import Signal

log = logging.getLogger(__name__)


class TickstateGuard:
    """Refuses entries, and cancels unfilled ones, while a pair's signal is not live.

        class MyStrategy(TickstateGuard, IStrategy):

    Exits are never held up. The strategy's own callbacks work as before and need no `super()`.
    A backtest has no live signals, so there the guard does nothing.
    """

    config: dict[str, Any]
    # Set in live and dry runs.
    tickstate: Client | None = None
    tickstate_url = "http://127.0.0.1:9464"

    def tickstate_name(self, pair: str) -> str:
        """The signal that guards a pair; by default the pair's own `market` signal."""
        return f"{self.config['exchange']['name'].lower()}:{pair}"

    def tickstate_allows(self, signal: Signal, pair: str, side: str) -> bool:
        """Whether a live signal permits a `long` or `short` entry. An exception refuses it."""
        return True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # IStrategy calls no `super()`, so ahead of the guard it would silently switch it off.
        ahead = cls.__mro__[: cls.__mro__.index(TickstateGuard)]
        if any(base.__name__ == "IStrategy" for base in ahead):
            raise TypeError(f"put TickstateGuard first among the bases of {cls.__name__}")

    def ft_bot_start(self, **options: Any) -> None:
        if self.config["runmode"] in ("live", "dry_run"):
            self.tickstate = Client(self.config.get("tickstate_url", self.tickstate_url)).start()
            self._guard_callbacks(self.tickstate)
        else:
            log.warning("tickstate guards only live and dry runs; here it refuses no entry")
        super().ft_bot_start(**options)  # type: ignore[misc]

    def ft_bot_cleanup(self) -> None:
        if self.tickstate:
            self.tickstate.close()
        super().ft_bot_cleanup()  # type: ignore[misc]

    def _guard_callbacks(self, client: Client) -> None:
        # Wrapped on the instance, so that the strategy's own overrides cannot bypass the guard.
        strategy: Any = self
        confirm, adjust = strategy.confirm_trade_entry, strategy.adjust_trade_position
        has_timed_out = strategy.check_entry_timeout
        logged: dict[tuple[str, str], str | None] = {}

        def permits(pair: str, side: str) -> bool:
            refusal = self._refusal(client, pair, side)
            if refusal and refusal != logged.get((pair, side)):
                log.warning("tickstate refuses %s entries on %s: %s", side, pair, refusal)
            logged[pair, side] = refusal
            return not refusal

        def confirm_trade_entry(pair: str, side: str, **more: Any) -> bool:
            return permits(pair, side) and confirm(pair=pair, side=side, **more)

        # Freqtrade does not ask `confirm_trade_entry` before it adds to a position.
        def adjust_trade_position(trade: Any, **more: Any) -> Any:
            answer = adjust(trade=trade, **more)
            stake = answer[0] if isinstance(answer, tuple) else answer
            is_entry = stake is not None and stake > 0
            return None if is_entry and not permits(trade.pair, trade.trade_direction) else answer

        def check_entry_timeout(pair: str, trade: Any, **more: Any) -> bool:
            is_refused = not permits(pair, trade.trade_direction)
            return is_refused or has_timed_out(pair=pair, trade=trade, **more)

        for callback in (confirm_trade_entry, adjust_trade_position, check_entry_timeout):
            setattr(self, callback.__name__, callback)

    def _refusal(self, client: Client, pair: str, side: str) -> str | None:
        try:
            name = self.tickstate_name(pair)
            if not (signal := client.get(name)):
                return client.reason(name) or "the signal has only just come back"
            return None if self.tickstate_allows(signal, pair, side) else "tickstate_allows says no"
        except Exception as error:  # Freqtrade takes an exception for a yes
            return repr(error)
