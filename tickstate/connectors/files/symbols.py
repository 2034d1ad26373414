"""Instruments' names from the symbols that venues and vendors write."""

import re

_QUOTES = "USDT|USDC|FDUSD|BUSD|TUSD|USD|EUR|GBP|TRY|BRL|JPY|DAI|BTC|ETH|BNB"
_PAIR = re.compile(rf"(\w+?)[-/_]?({_QUOTES})(?:[-_](?:SWAP|PERP))?")
# Tardis's names of markets, as (venue, whether it is the perpetual).
_EXCHANGES = {
    "binance-futures": ("binance", True),
    "binance-delivery": ("binance", True),
    "binance-us": ("binanceus", False),
    "bybit": ("bybit", True),
    "bybit-spot": ("bybit", False),
    "okex": ("okx", False),
    "okex-swap": ("okx", True),
    "bitmex": ("bitmex", True),
}


def instrument_of(venue: str, native: str, is_perp: bool) -> str:
    """
    >>> instrument_of("binance", "1000PEPEUSDT", True), instrument_of("bybit", "BTCUSD", True)
    ('binance:1000PEPE/USDT:USDT', 'bybit:BTC/USD:BTC')
    """
    pair = _PAIR.fullmatch(native.upper())
    if not pair:
        return f"{venue}:{native.upper()}"
    base, quote = pair.groups()
    settlement = f":{base if quote == 'USD' else quote}" if is_perp else ""
    return f"{venue}:{base}/{quote}{settlement}"


def tardis_instrument(exchange: str, native: str) -> str:
    venue, is_perp = _EXCHANGES.get(exchange.lower(), (exchange, False))
    return instrument_of(venue, native, is_perp)
