"""Made-up orders with known costs. `python -m tests.research.algos.made_up` prints the example."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

# Each symbol's price, daily volatility, and cost in bps whatever the algorithm.
SYMBOLS = {
    "ALFA": (52, 0.012, 0),
    "BRVO": (180, 0.02, 2),
    "CHRL": (14, 0.03, 7),
    "DLTA": (95, 0.015, 1),
}
# Each algorithm's cost in bps for an order of 200,000, and what each e-fold of size adds.
ALGOS = {"Iceberg": (10, 1), "Sniper": (7, 6), "Steady": (4, 1)}


def orders(count=150, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for i in range(count):
        symbol, algo = str(rng.choice(list(SYMBOLS))), str(rng.choice(list(ALGOS)))
        (price, volatility, dearness), (level, slope) = SYMBOLS[symbol], ALGOS[algo]
        side, arrival = rng.choice([1, -1]), price * rng.lognormal(0, 0.02)
        quantity = 100 * int(np.ceil(rng.lognormal(np.log(2e5), 1) / arrival / 100))
        duration_s = int(rng.choice([60, 120, 300, 900]))
        volatility *= rng.lognormal(0, 0.2)
        path = (volatility * np.sqrt(duration_s / 23_400 / 50) * rng.normal(size=50)).cumsum()
        impact = (
            level + dearness + slope * np.log(quantity * arrival / 2e5) + rng.normal(0, 3)
        ) / 1e4
        limit = 0.003 if rng.random() < 0.25 else np.inf
        is_open = side * path + impact < limit
        filled = round(quantity * is_open.mean())
        paid = arrival * (1 + path[is_open].mean() + side * impact) if filled else None
        start = datetime(2026, 3, 2, 14, 30) + timedelta(
            weeks=i // 25, days=i // 5 % 5, hours=i % 5
        )
        rows.append(
            {
                "order_id": f"A{1001 + i}",
                "time": str(start),
                "algo": algo,
                "symbol": symbol,
                "side": "buy" if side > 0 else "sell",
                "quantity": quantity,
                "filled": filled,
                "avg_price": paid and round(paid, 4),
                "arrival_price": round(arrival, 4),
                "twap": round(arrival * (1 + path.mean()), 4),
                "end_price": round(arrival * (1 + path[-1]), 4),
                "limit_price": round(arrival * (1 + side * limit), 2) if limit < 1 else None,
                "volatility": round(volatility, 4),
                "duration_s": duration_s,
            }
        )
    return pl.DataFrame(rows, infer_schema_length=None)


if __name__ == "__main__":
    print(orders().write_csv(), end="")
