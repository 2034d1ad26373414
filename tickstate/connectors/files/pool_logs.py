"""The raw logs of a Uniswap v3 pool, replayed a block at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import polars as pl

from tickstate.connectors.dex.bands import LAST_TICK, Q96, root_price_at
from tickstate.connectors.dex.concentrated import SwapEvent
from tickstate.connectors.dex.protocols.uniswap_v3 import PANCAKE_SWAP, SWAP
from tickstate.connectors.dex.rpc import signed, words
from tickstate.connectors.files.pool_history import Moment, PoolHistory, has_heading
from tickstate.connectors.files.table import LINE, Column
from tickstate.errors import InputError
from tickstate.ticks import SECOND_NS

MINT = "0x7a53080ba414158be7ec69b987b5fb7d07dee101fe85488f0853ae16239d0bde"
BURN = "0x0c396cd989a39f4459b5fa1aed6a9a8dcdbc45908acfd67e028cd568da98982c"


class PoolLogs(PoolHistory):
    """Undecoded Swap, Mint and Burn logs of one pool."""

    columns: ClassVar = {
        "time": Column("time", "block_timestamp", "block_time", "timestamp"),
        "block": Column("number", "block_number", "block"),
        "index": Column("number", "log_index"),
        "topics": Column("text", "topics"),
        "data": Column("text", "data"),
        "pool": Column("text", "address", "contract_address", "pool_address"),
    }
    required: ClassVar = ["time", "block", "index", "topics", "data"]
    _idle_step_ns = 12 * SECOND_NS

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        is_json = head.lstrip().startswith((b"[", b"{"))
        return not is_json and has_heading(head, "topics") and has_heading(head, "log.?index")

    def _prepare(self, rows: pl.DataFrame) -> pl.DataFrame:
        for key in self.required:
            self._refuse(rows, key, pl.col(key).is_null(), "is empty; fill it in")
        for key in ("block", "index"):
            self._refuse(rows, key, ~pl.col(key).is_between(0, 2**53), "is not a place in a chain")
        has_topic = pl.col("topics").str.contains("0[xX][0-9a-fA-F]{64}")
        self._refuse(rows, "topics", ~has_topic, "holds no event's hash")
        is_words = pl.col("data").str.contains("^0[xX]([0-9a-fA-F]{64})*$")
        self._refuse(rows, "data", ~is_words, "is not whole words of hexadecimal data")
        rows = rows.unique(["block", "index"], keep="last").sort("block", "index")
        self._refuse(rows, "time", pl.col("time").diff() < 0, "is before an earlier block's")
        topics = pl.col("topics").str.to_lowercase().str.extract_all("0x[0-9a-f]{64}")
        rows = rows.with_columns(topics, event=topics.list.first())
        rows = rows.filter(pl.col("event").is_in([SWAP, PANCAKE_SWAP, MINT, BURN]))
        if "pool" in rows.columns:
            pool = pl.col("pool").str.to_lowercase()
            self._refuse(rows, "pool", pool != pool.first(), "is a second pool; keep one's rows")
        is_swap = pl.col("event").is_in([SWAP, PANCAKE_SWAP])
        has_range = pl.col("topics").list.len() == 4
        word_count = pl.col("data").str.len_bytes() // 64
        is_whole = pl.when(is_swap).then(word_count >= 5).otherwise(has_range & (word_count >= 3))
        self._refuse(rows, "data", ~is_whole, "is too short for its event")
        self._swaps = rows.filter(is_swap)["data"].head(1000)
        if not len(self._swaps):
            raise InputError(f"{self._table.path} has no Swap of a Uniswap or PancakeSwap v3 pool")
        return rows

    def _amounts(self) -> Iterator[list[float]]:
        swaps = [SwapEvent.decode(data) for data in self._swaps]
        return iter([[swap.amount0 for swap in swaps], [swap.amount1 for swap in swaps]])

    def _moments(self) -> Iterator[Moment]:
        last: SwapEvent | None = None
        liquidity, swaps = 0, []
        ends_block = pl.col("block").ne_missing(pl.col("block").shift(-1))
        rows = self._rows.select("time", "block", "topics", "data", LINE, ends_block.alias("end"))
        for time_ns, block, topics, data, line, is_last in rows.iter_rows():
            if topics[0] not in (MINT, BURN):
                swaps.append(last := SwapEvent.decode(data))
                liquidity = last.liquidity
                if abs(last.tick) > LAST_TICK or not 0 < last.sqrt_price_x96 < 2**160:
                    raise self._table.error(line, "data", data, "holds no pool's price")
            elif last and signed(int(topics[2], 16)) <= last.tick < signed(int(topics[3], 16)):
                # Liquidity that came for one swap is often gone by the end of its block.
                liquidity += words(data)[1] if topics[0] == MINT else -words(data)[0]
            if is_last and last:
                root = last.sqrt_price_x96 / Q96
                low, high = root_price_at(last.tick), root_price_at(last.tick + 1)
                roots = min(low, root), root, max(high, root)
                yield Moment(time_ns, int(block), max(liquidity, 0), roots, swaps)
                swaps = []
