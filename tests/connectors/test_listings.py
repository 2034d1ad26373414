"""Instrument lists that hold something unforeseen."""

import json

import pytest

from tickstate.connectors.venues import binance, bybit

BINANCE = {"symbol": "BTCUSDT", "status": "TRADING", "baseAsset": "BTC", "quoteAsset": "USDT"}
BYBIT = {"symbol": "BTCUSDT", "status": "Trading", "baseCoin": "BTC", "quoteCoin": "USDT"}


@pytest.mark.parametrize(
    ("venue", "good", "odd"),
    [
        (binance.MARKETS[0], BINANCE, {"baseAsset": None}),
        (binance.MARKETS[1], BINANCE, {"filters": [{"filterType": "LOT_SIZE", "minQty": "-"}]}),
        (bybit.MARKETS[0], BYBIT, {"priceFilter": None}),
        (bybit.MARKETS[1], BYBIT, {"preListingInfo": ""}),
    ],
)
def test_one_unreadable_entry_leaves_the_rest_and_alone_it_is_an_error(venue, good, odd):
    def read(*entries):
        body = {"symbols": entries, "retCode": 0, "result": {"list": entries}}
        return venue.read_listings(json.dumps(body).encode())

    odd = good | {"symbol": "ODD"} | odd
    assert [listing.native for listing in read(odd, good)] == ["BTCUSDT"]
    with pytest.raises(ValueError, match=r"Expected|convert"):
        read(odd)
