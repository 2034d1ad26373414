"""A Freqtrade strategy that always wants to enter, and never calls `super()`."""

from freqtrade.strategy import IStrategy

from tickstate.client.freqtrade import TickstateGuard


class Eager(TickstateGuard, IStrategy):
    timeframe = "1m"
    stoploss = -0.5
    position_adjustment_enable = True
    told = ()

    def populate_indicators(self, dataframe, metadata):
        return dataframe

    def populate_entry_trend(self, dataframe, metadata):
        return dataframe.assign(enter_long=1)

    def populate_exit_trend(self, dataframe, metadata):
        return dataframe

    def tickstate_allows(self, signal, pair, side):
        return signal.values["typo" if "crash" in self.told else "mid"] > 0

    def confirm_trade_entry(self, pair, order_type, amount, rate, time_in_force, **more):
        return "enter" in self.told

    def custom_entry_price(self, proposed_rate, **more):
        return 99.0 if "rest" in self.told else proposed_rate

    def adjust_trade_position(self, trade, **more):
        return (50.0, "more") if "add" in self.told else -30.0 if "reduce" in self.told else None

    def custom_exit(self, **more):
        return "exit" in self.told
