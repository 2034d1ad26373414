"""Ticks as the venues' WebSocket frames. A tape is a list of (instrument, frame)."""

import gzip
import random
from pathlib import Path

CAPTURE = Path(__file__).parents[3] / "shared/data/ws/binance_spot_btcusdt_20240809.txt.gz"
COINS = ["BTC", "ETH", "SOL", "XRP", "ADA", "DOT", "LTC", "TRX"]

_QUOTES = {
    "binance": '{{"stream":"{lower}@bookTicker","data":{{"u":{ms},"s":"{native}","b":"{bid:.8f}",'
    '"B":"{size:.8f}","a":"{ask:.8f}","A":"{other:.8f}"}}}}',
    "bybit": '{{"topic":"orderbook.1.{native}","ts":{ms},"type":"snapshot","data":{{"s":"{native}",'
    '"b":[["{bid:.2f}","{size:.3f}"]],"a":[["{ask:.2f}","{other:.3f}"]],"u":{i},"seq":{ms}}},'
    '"cts":{ms}}}',
}
_TRADES = {
    "binance": '{{"stream":"{lower}@aggTrade","data":{{"e":"aggTrade","E":{ms},"s":"{native}",'
    '"a":{i},"p":"{price:.8f}","q":"{size:.8f}","f":{i},"l":{i},"T":{ms},"m":{sold},"M":true}}}}',
    "bybit": '{{"topic":"publicTrade.{native}","type":"snapshot","ts":{ms},"data":[{{"T":{ms},'
    '"s":"{native}","S":"{side}","v":"{size:.3f}","p":"{price:.2f}","L":"MinusTick",'
    '"i":"a9188a0a-82bc-50de-be60-{i:012x}","BT":false,"RPI":false,"seq":{ms}}}]}}',
}


def native(instrument):
    return instrument.split(":")[1].replace("/", "")


def synthetic(instruments, count):
    """A quarter are trades, and two quotes in five move the price, which a coin's venues share."""
    rng, tape = random.Random(1), []
    levels = dict.fromkeys(map(native, instruments), 1_000_000)
    for i in range(count):
        instrument, is_trade, is_buy = rng.choice(instruments), i % 4 == 3, rng.random() < 0.5
        symbol = native(instrument)
        levels[symbol] += 0 if is_trade else rng.choice((-1, 0, 0, 0, 1))
        bid, ask = levels[symbol] / 100, (levels[symbol] + 1) / 100
        sizes = {"size": rng.uniform(0.1, 9), "other": rng.uniform(0.1, 9)}
        side, sold, price = ("Buy", "false", ask) if is_buy else ("Sell", "true", bid)
        sizes |= {"side": side, "sold": sold, "price": price}
        tape.append(_entry(_TRADES if is_trade else _QUOTES, instrument, i, bid, ask, **sizes))
    return tape


def bouncing(instruments, count):
    """Quotes that each move their signal. `frame_number` tells up to 10,000 of them apart."""
    bids = (10_000.0 + 50 * (i // len(instruments) % 2) + i / 1000 for i in range(count))
    return [
        _entry(_QUOTES, instruments[i % len(instruments)], i, bid, bid + 0.01, size=1, other=1)
        for i, bid in enumerate(bids)
    ]


def frame_number(price):
    return round(price * 1000) % 10_000


def captured(instruments, count):
    """Binance's own BTC/USDT quotes and trades, under each instrument's name in turn."""
    with gzip.open(CAPTURE, "rt") as lines:
        texts = [line.split(" ", 1)[1].rstrip() for line in lines if "@depth" not in line]
    # cryptofeed reads only aggregate trades.
    texts = [t.replace('trade"', 'aggTrade"').replace('"t":', '"a":') for t in texts]
    return [
        (name, _frame(text.replace("BTCUSDT", symbol).replace("btcusdt", symbol.lower())))
        for text in texts[: count // len(instruments)]
        for name, symbol in zip(instruments, map(native, instruments), strict=True)
    ]


def _entry(forms, instrument, i, bid, ask, **rest):
    symbol, form = native(instrument), forms[instrument.partition(":")[0]]
    ids = {"native": symbol, "lower": symbol.lower(), "i": i + 2, "ms": 1_700_000_000_000 + i}
    return instrument, _frame(form.format(bid=bid, ask=ask, **ids, **rest))


def _frame(text):
    header = bytes([len(text)]) if len(text) < 126 else b"\x7e" + len(text).to_bytes(2)
    return b"\x81" + header + text.encode()
