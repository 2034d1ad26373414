"""Rests a market-making signal's quotes on paper, and reports the fills and the position.

    tickstate demo
    python examples/paper_quotes.py [URL] [SIGNAL] [INSTRUMENT]

An order fills whole when the book's other side reaches it. No queue or fee is counted.
"""

import contextlib
import sys
import time

from tickstate.client import Client, Fill, Inventory

# A slow bot, so that the demo's market reaches its orders now and then.
REQUOTE_S = 10.0


def main(url="http://127.0.0.1:9464", name="pepe", instrument="bybit:PEPE/USDT"):
    orders, position, cash = {}, 0.0, 0.0
    requote_s = restate_s = 0.0
    with Client(url, [name, instrument]) as client:
        for _ in client:
            # A position is believed for a minute, and not across the daemon's restart.
            if time.monotonic() >= restate_s:
                client.submit(name, Inventory(position=position))
                restate_s = time.monotonic() + 2.0

            quotes, book = client.get(name), client.get(instrument)
            if not (quotes and book):
                if orders:
                    print("cancelled:", client.reason(name) or client.reason(instrument))
                orders, requote_s = {}, 0.0
                continue

            for side, (price, size) in list(orders.items()):
                sign, other = (1, "best_ask") if side == "buy" else (-1, "best_bid")
                if sign * (price - book.values[other]) >= 0:
                    del orders[side]
                    position, cash = position + sign * size, cash - sign * size * price
                    client.submit(name, Fill(side=side, price=price, size=size))
                    profit = cash + position * book.values["mid"]
                    print(
                        f"{side} {size:g} at {price:g}; position {position:g}, profit {profit:.2f}"
                    )

            if time.monotonic() >= requote_s:
                values, requote_s = quotes.values, time.monotonic() + REQUOTE_S
                # At the position limit, one side has no price.
                sides = {"buy": "bid", "sell": "ask"}.items()
                orders = {s: (values[k], values[f"{k}_size"]) for s, k in sides if values[k]}
                print("quoting", *(f"{side} {price:g}" for side, (price, _) in orders.items()))


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
