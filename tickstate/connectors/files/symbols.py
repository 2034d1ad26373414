"""Instruments' names from the symbols that venues and vendors write."""

import re

_QUOTES = "USDT|USDC|FDUSD|USD|EUR|GBP|TRY|BRL|JPY|DAI|BTC|ETH|BNB"
_PAIR = r"(\w+?)[-/_]?({})(?:[-_](?:SWAP|PERP))?"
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
    >>> instrument_of("bybit", "DOTUSD", True), instrument_of("binance", "BNBUSD_PERP", True)
    ('bybit:DOT/USD:DOT', 'binance:BNB/USD:BNB')
    """
    # Elsewhere DOTUSD and BNBUSD are in dollars, and not in TUSD and BUSD.
    has_both = venue.startswith("binance") and not native.upper().endswith("_PERP")
    quotes = _QUOTES + ("|BUSD|TUSD" if has_both else "|(?<=[-/_])[BT]USD")
    pair = re.fullmatch(_PAIR.format(quotes), native.upper())
    if not pair:
        return f"{venue}:{native.upper()}"
    base, quote = pair.groups()
    settlement = f":{base if quote == 'USD' else quote}" if is_perp else ""
    return f"{venue}:{base}/{quote}{settlement}"


def tardis_instrument(exchange: str, native: str) -> str:
    venue, is_perp = _EXCHANGES.get(exchange.lower(), (exchange, False))
    return instrument_of(venue, native, is_perp)
