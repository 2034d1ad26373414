"""The allocator's problem as a Gymnasium environment, for agents of your own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickstate.errors import TickstateError, needs_extra
from tickstate.research.pairs.backtest import DEFAULTS, Backtest, Trades
from tickstate.research.pairs.simulation import FEE, simulate_pair
from tickstate.strategies.pairs.settings import PairsSettings
from tickstate.strategies.pairs.signal import MOST_FEATURE, WINDOW

try:
    import gymnasium
except ImportError:
    raise TickstateError(f"the environment {needs_extra('gym')}") from None

Floats = NDArray[np.float32]
_MOST_TRIES = 100


class PairsEnv(gymnasium.Env[Floats, Floats]):
    """An episode is one pair, and a step one of the trades that the signal made in it.

    The observation is the z-scores up to the entry, as the allocator sees them. The action is the
    share of capital, and the reward is that share of the trade's return after fees.

    `pairs` holds the columns (a, b, time in seconds) of each pair, as `Prices.columns` gives them.
    Without it, each episode simulates a new pair whose regime breaks.
    """

    def __init__(
        self,
        pairs: Sequence[tuple[Any, Any, Any]] | None = None,
        settings: PairsSettings = DEFAULTS,
        fee: float = FEE,
    ) -> None:
        self.observation_space = gymnasium.spaces.Box(-MOST_FEATURE, MOST_FEATURE, (WINDOW,))
        self.action_space = gymnasium.spaces.Box(0.0, 1.0, (1,))
        self._settings, self._fee = settings, fee
        histories = (Backtest(*columns, settings, fee).trades() for columns in pairs or ())
        self._histories = [trades for trades in histories if len(trades.returns)]
        if pairs is not None and not self._histories:
            raise ValueError("the signal finishes no trade on these prices; are they long enough?")
        self._trades, self._step = Trades(np.empty((0, WINDOW)), np.empty(0)), 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._trades, self._step = self._draw(), 0
        return self._observation(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        """A share outside 0 to 1 is clipped. `info["full_return"]` is the reward of 1."""
        returns, share = self._trades.returns, float(np.clip(action, 0.0, 1.0).item())
        if self._step >= len(returns):
            raise gymnasium.error.ResetNeeded("there is no trade left; call reset()")
        if np.isnan(share):
            raise ValueError("the action must be a share from 0 to 1, not NaN")
        full_return = float(returns[self._step])
        self._step += 1
        is_over, info = self._step == len(returns), {"full_return": full_return}
        return self._observation(), share * full_return, is_over, False, info

    def _draw(self) -> Trades:
        if self._histories:
            return self._histories[int(self.np_random.integers(len(self._histories)))]
        for _ in range(_MOST_TRIES):
            a, b, t, _ = simulate_pair(int(self.np_random.integers(2**62)))
            if len((trades := Backtest(a, b, t, self._settings, self._fee).trades()).returns):
                return trades
        raise ValueError("with these settings the signal makes no trade on simulated pairs")

    def _observation(self) -> Floats:
        features = self._trades.features
        return np.array(features[min(self._step, len(features) - 1)], np.float32)


gymnasium.register("tickstate/Pairs-v0", f"{__name__}:PairsEnv")
