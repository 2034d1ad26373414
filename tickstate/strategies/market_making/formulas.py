"""The optimal quotes of Avellaneda and Stoikov, and of Guéant, Lehalle and Fernandez-Tapia.

Both put the quotes `liquidity + lean / 2` either side of `fair - lean × inventory`, with the
inventory counted in orders. Any price unit will do: `sigma` is in it, `gamma` and `k` per it.
"""

import math

from tickstate.compiled import compiled


@compiled
def liquidity(gamma: float, k: float) -> float:
    return math.log1p(gamma / k) / gamma


@compiled
def avellaneda_stoikov_lean(gamma: float, sigma: float, remaining_s: float) -> float:
    return gamma * sigma * sigma * remaining_s


@compiled
def glft_lean(gamma: float, sigma: float, a: float, k: float) -> float:
    """For a market that never closes."""
    ratio = gamma / k
    return sigma * math.sqrt(ratio / (2.0 * a) * math.exp((1.0 + 1.0 / ratio) * math.log1p(ratio)))
