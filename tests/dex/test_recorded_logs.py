"""Logs recorded from Ethereum, against what others decoded from them."""

import csv
import gzip
import json

import msgspec
import pytest
from eth_hash.auto import keccak

from tests.dex.scripted import TABLE
from tests.support import data_file
from tickstate.connectors.dex import pool
from tickstate.connectors.dex.concentrated import SwapEvent
from tickstate.connectors.dex.protocols import curve, uniswap_v2, uniswap_v3, uniswap_v4
from tickstate.connectors.dex.rpc import Log, words
from tickstate.connectors.dex.settings import PoolSettings
from tickstate.ticks import BUY, SELL


def rows(name):
    with gzip.open(data_file(f"dex/univ3_USDC_WETH_5bp_2024-01-05.{name}.csv.gz"), "rt") as file:
        return list(csv.DictReader(file))


def receipt_logs(block):
    with gzip.open(data_file(f"dex/rpc_eth_getBlockReceipts_{block}.json.gz")) as file:
        receipts = json.load(file)[0]["response"]["result"]
    return msgspec.convert([log for receipt in receipts for log in receipt["logs"]], list[Log])


def test_every_recorded_swap_decodes_to_its_published_values():
    def place(row):
        return row["block_number"], row["log_index"]

    columns = "amount0", "amount1", "sqrtPriceX96", "total_liquidity", "current_tick"
    published = {
        place(row): tuple(int(row[column].removesuffix(".0")) for column in columns)
        for row in rows("decoded")
        if row["tx_type"] == "SWAP"
    }
    swaps = [row for row in rows("raw") if uniswap_v3.SWAP in row["topics"]]
    assert len(published) == 6046
    assert {place(row): SwapEvent.decode(row["data"]) for row in swaps} == published


def test_the_recorded_curve_exchange_matches_the_transfers_beside_it():
    logs = receipt_logs(18_100_000)
    [exchange] = [log for log in logs if log.topics[:1] == [curve.TOKEN_EXCHANGE]]
    reader = curve.Curve(PoolSettings(**TABLE), [])
    reader.base, reader.quote = pool.Token(0, "USDC", 10**6), pool.Token(1, "CRVUSD", 10**18)
    moved = {
        words(log.data)[0] * (1 if "4dece678" in log.topics[2] else -1)
        for log in logs
        if log.transaction_hash == exchange.transaction_hash
        and log.topics[0].startswith("0xddf252ad")
        and "4dece678" in log.topics[1] + log.topics[2]
    }
    assert set(reader.take(exchange).values()) == moved
    swap = reader.swap_of(exchange)
    assert swap.price == pytest.approx(1.0, abs=0.003)
    assert swap.side == (SELL if reader.take(exchange)[0] > 0 else BUY)


SIGNATURES = {
    pool.TOKEN0: "token0()",
    pool.TOKEN1: "token1()",
    pool.DECIMALS: "decimals()",
    pool.SYMBOL: "symbol()",
    curve.COINS: "coins(uint256)",
    curve.OLD_COINS: "coins(int128)",
    curve.GET_DY: "get_dy(int128,int128,uint256)",
    curve.TOKEN_EXCHANGE: "TokenExchange(address,int128,uint256,int128,uint256)",
    uniswap_v2.GET_RESERVES: "getReserves()",
    uniswap_v4.POOL_KEYS: "poolKeys(bytes25)",
}


@pytest.mark.parametrize(("digest", "signature"), SIGNATURES.items())
def test_selectors_are_the_hashes_of_their_signatures(digest, signature):
    assert keccak(signature.encode()).hex().startswith(digest.removeprefix("0x"))
