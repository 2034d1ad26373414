"""The demo's stablecoin pool: a small gap, then a depeg, over and over, at two blocks a second."""

import asyncio
import itertools
import math
import random
from collections.abc import Iterator

from tickstate.simulator.node import SimulatedNode

BLOCK_S = 0.5
# The strategy's clocks, shortened to suit. The fee and everything in basis points is real.
QUICK_CLOCKS = {"confirm_s": 1.0, "settle_s": 3.0, "resume_after_s": 8.0}
# Seconds that each act lasts, and the distance from par in basis points at its start and end.
_ACTS = (
    (3, 0, 0),
    (4, -11, -11),
    (5, 0, 0),
    (5, 0, -15),
    (6, -20, -600),
    (6, -600, -3),
    (16, 0, 0),
)


def prices(seed: int = 1) -> Iterator[float]:
    noise = random.Random(seed)
    for duration_s, first_bps, last_bps in itertools.cycle(_ACTS):
        blocks = round(duration_s / BLOCK_S)
        for block in range(blocks):
            bps = first_bps + (last_bps - first_bps) * block / blocks + noise.gauss(0.0, 0.1)
            yield math.exp(bps * 1e-4)


async def play(node: SimulatedNode) -> None:
    """Until cancelled."""
    for price in prices():
        await node.announce(node.mine([price]))
        await asyncio.sleep(BLOCK_S)
