"""Trades a cross-exchange signal on paper, and prints each round trip's profit after fees.

    tickstate demo
    python examples/paper_two_legs.py [URL] [SIGNAL]

Both orders fill whole at the best prices, a moment after the signal. Funding is not counted.
"""

import asyncio
import contextlib
import sys

from tickstate.client import Client

LATENCY_S = 0.1
# A trade's sign on the spread, and the spreads at which it opens and closes.
TRADES = {
    "buy_a_sell_b": (1, "buy_a_spread_bps", "sell_a_spread_bps"),
    "sell_a_buy_b": (-1, "sell_a_spread_bps", "buy_a_spread_bps"),
}


async def fill(client, name, spread):
    """The spread that orders sent now would get; None if the prices have failed meanwhile."""
    await asyncio.sleep(LATENCY_S)
    signal = client.latest(name)
    return signal.values[spread] if signal.status in ("live", "halted") else None


async def main(url="http://127.0.0.1:9464", name="btc"):
    held, entry_bps, total_bps = None, 0.0, 0.0
    print(f"waiting for {name} to trigger")
    async with Client(url, [name]) as client:
        async for signal in client:
            values, is_live = signal.values, signal.status == "live"
            if held is None and is_live and values["action"] in TRADES:
                entry_bps = await fill(client, name, TRADES[values["action"]][1])
                if entry_bps is not None:
                    held = values["action"]
                    print(f"{held} at {entry_bps:.1f} bps, for an edge of {values['edge_bps']:.1f}")
            # A stale signal says nothing: the hedged position waits for it to come back.
            elif held and (values["holding"] != held if is_live else values["reduce"] in TRADES):
                sign, _, closing = TRADES[held]
                if (exit_bps := await fill(client, name, closing)) is not None:
                    profit_bps = sign * (exit_bps - entry_bps) - values["fees_bps"]
                    held, total_bps = None, total_bps + profit_bps
                    print(
                        f"closed at {exit_bps:.1f} bps: {profit_bps:+.1f}, in all {total_bps:+.1f}"
                    )


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main(*sys.argv[1:]))
