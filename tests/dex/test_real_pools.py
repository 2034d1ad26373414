"""The connector against the protocols' own bytecode on anvil."""

import math
import random

import pytest

from tests.dex.anvil import V2Pool, V3Pool, V4Pool, running_anvil
from tests.dex.watching import watching
from tickstate.connectors.dex.protocols import uniswap_v4
from tickstate.connectors.dex.rpc import RpcError
from tickstate.ticks import BUY, SELL

SIZE = 100_000


@pytest.fixture
def node():
    with running_anvil() as node:
        yield node


def with_positions(pool, spacing=1):
    """Many narrow positions, so that a swap of SIZE crosses ticks and a word of the bitmap."""
    par = round(2 * math.log(pool.root, 1.0001) / spacing)
    liquidity = round(math.sqrt(pool.units[0] * pool.units[1]) * 10**8 / spacing)
    for lower, upper in [(-2, 3), (-5, -1), (1, 6), (-9, 12), (-600, 600)]:
        pool.provide((par + lower) * spacing, (par + upper) * spacing, liquidity)
    return pool, lambda: pool.provide((par - 9) * spacing, (par + 12) * spacing, -liquidity // 8)


POOLS = {
    "v2": lambda node: (V2Pool(node, (18, 6)), lambda: None),
    "v3": lambda node: with_positions(V3Pool(node, (6, 6))),
    "v3, 5 bp": lambda node: with_positions(V3Pool(node, (6, 18), fee=500, spacing=10), 10),
    "pancake": lambda node: with_positions(V3Pool(node, (18, 18), "pancakeswap_v3")),
    "v4": lambda node: with_positions(V4Pool(node, (18, 6))),
}


@pytest.mark.parametrize("base", [0, 1])
@pytest.mark.parametrize("kind", POOLS)
async def test_a_swap_gives_what_was_predicted(node, kind, base):
    pool, withdraw = POOLS[kind](node)
    symbols, chance, worst_bps = (pool.symbols[base], pool.symbols[1 - base]), random.Random(1), 0.0
    pair = {"pair": "/".join(symbols).lower()} if base else {}
    async with watching(pool.table | pair, size=SIZE) as watcher:
        sides = [SELL, SELL, BUY, BUY, BUY, BUY, *chance.choices([BUY, SELL], k=2)]
        for turn, side in enumerate(sides):
            if turn % 3 == 2:
                withdraw()
            values = await watcher.at_block(node.height)
            if side == SELL:
                ratio = pool.swap(base, SIZE) / (SIZE * values["sell_price"])
            else:
                ratio = pool.swap(1 - base, SIZE * values["buy_price"]) / SIZE
            worst_bps = max(worst_bps, abs(ratio - 1) * 1e4)
        await watcher.at_block(node.height)
    print(f"{kind}: the worst error is {worst_bps:.1e} bp")
    assert worst_bps < 0.001
    assert watcher.states[-1].symbols == symbols
    assert [trade[1:] for trade in watcher.trades] == [(pytest.approx(SIZE), s) for s in sides]


async def test_only_liquidity_that_exists_is_offered(node):
    pool = V3Pool(node, (6, 6))
    pool.provide(-3, 2, 10**14)
    async with watching(pool.table, size=SIZE) as watcher:
        await watcher.at_block(node.height)
    on_offer = sum(band.size for band in watcher.states[-1].asks)
    held = node.view(pool.tokens[0], "balanceOf(address)", pool.table["address"]) / 10**6
    assert on_offer == pytest.approx(held, abs=1e-5)
    assert on_offer < SIZE / 5


async def test_a_sandwich_inside_a_block_is_no_signal(node):
    pool, _ = with_positions(V3Pool(node, (6, 6)))
    async with watching(pool.table) as watcher:
        await watcher.at_block(node.height)
        node.rpc("evm_setAutomine", False)
        node.submit(pool.hand, pool.swap_data(0, 2 * 10**12))
        node.submit(pool.hand, pool.swap_data(1, 10**14, limit=2**96))
        node.rpc("evm_mine")
        await watcher.at_block(node.height)
    assert min(price for price, _, _ in watcher.trades) < 0.995
    assert {(s.status, s.values["price"]) for s in watcher.signals[1:]} == {("live", 1.0)}


@pytest.mark.parametrize("undo", ["anvil_reorg", "anvil_rollback"])
async def test_a_reorg_with_no_removed_log_brings_the_price_back(node, undo):
    pool, _ = with_positions(V3Pool(node, (6, 6)))
    node.rpc("anvil_mine", 2)
    async with watching(pool.table) as watcher:
        await watcher.at_block(node.height)
        pool.swap(0, SIZE)
        assert (await watcher.at_block(node.height))["price"] < 0.9995
        node.rpc(undo, *([1, []] if undo == "anvil_reorg" else [1]))
        node.rpc("anvil_mine", 3)
        assert (await watcher.at_block(node.height))["price"] == 1.0
    assert any("reorganised" in (signal.reason or "") for signal in watcher.signals)


async def test_a_v4_pool_is_found_where_the_range_of_logs_is_capped(node, monkeypatch):
    def capped(log_filter, **blocks):
        if blocks["fromBlock"] != blocks["toBlock"]:
            raise RpcError("the range is too wide")
        return uncapped(log_filter, **blocks)

    uncapped = uniswap_v4.get_logs
    monkeypatch.setattr(uniswap_v4, "get_logs", capped)
    pool, _ = with_positions(V4Pool(node, (6, 6)))
    async with watching(pool.table) as watcher:
        assert (await watcher.at_block(node.height))["price"] == 1.0


async def test_a_wrong_address_or_protocol_is_named(node):
    pool = V3Pool(node, (6, 6))
    async with watching(pool.table | {"protocol": "uniswap_v2"}) as watcher:
        await watcher.reason("as uniswap_v2")
    async with watching(pool.table | {"address": "0x" + "12" * 20}) as watcher:
        await watcher.reason("no such contract on this chain")
