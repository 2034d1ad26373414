"""Follows the canonical chain, so that each of a pool's logs is taken once and in order."""

from collections import Counter
from typing import Any, NamedTuple

from tickstate.connectors.dex.rpc import Asking, Head, Log, RpcError, block_request, get_logs

# Deeper than Ethereum's finality.
_REMEMBERED_BLOCKS = 256
# After a longer outage older swaps are skipped. The price never depends on them.
MOST_BACKFILL_BLOCKS = 2000


class Advance(NamedTuple):
    logs: list[Log]
    # Whether anything but these logs may have changed the pool.
    is_broken: bool


class Chain:
    def __init__(self, log_filter: dict[str, Any]) -> None:
        self._filter = log_filter
        # Heads that have been taken, by number, in order.
        self._hashes: dict[int, str] = {}
        # The block of each log taken, by its transaction and its place there. Unlike a block's
        # hash these last through a reorg, after which the transaction is usually mined again.
        self._taken: dict[tuple[str, int], int] = {}

    def has(self, head: Head) -> bool:
        return self._hashes.get(head.number) == head.hash

    def holds_log(self, log: Log) -> bool:
        """Whether a log may be in the chain as it has been taken."""
        return self._hashes.get(log.position[0], log.block_hash) == log.block_hash

    def fork_point(self, head: Head) -> Asking[int | None]:
        """The newest block taken that `head` descends from."""
        if self._hashes.get(head.number - 1) == head.parent_hash:
            return head.number - 1
        for number in [number for number in reversed(self._hashes) if number < head.number - 1]:
            [block] = yield [block_request(number)]
            if Head.parse(block).hash == self._hashes[number]:
                return number
        return None

    def is_undone_after(self, number: int | None) -> bool:
        return bool(self._hashes) and number != next(reversed(self._hashes))

    def logs_up_to(self, head: Head, fork: int | None) -> Asking[Advance]:
        if not self._hashes:
            return Advance([], is_broken=True)
        wanted = min(*self._hashes, head.number) if fork is None else fork + 1
        first = max(wanted, head.number - MOST_BACKFILL_BLOCKS)
        logs = yield from self._backfill(first, head.number - head.is_named_by_hash)
        if head.is_named_by_hash:
            # A node that lacks the block then refuses, instead of finding nothing.
            logs += yield from get_logs(self._filter, blockHash=head.hash)
        in_order = sorted({log.position: log for log in logs if not log.removed}.items())
        return Advance([log for _, log in in_order], first > wanted or self.is_undone_after(fork))

    def _backfill(self, first: int, last: int) -> Asking[list[Log]]:
        logs: list[Log] = []
        span = last - first + 1
        while first <= last:
            end = min(first + span - 1, last)
            try:
                logs += yield from get_logs(self._filter, fromBlock=hex(first), toBlock=hex(end))
                first = end + 1
            except RpcError:
                # Providers word their caps in many ways, so any refusal halves the range.
                if end == first:
                    raise
                span = (end - first + 2) // 2
        return logs

    def take(self, head: Head, fork: int | None, logs: list[Log]) -> list[bool]:
        """Move to `head`. Says of each log whether it is new."""
        kept = list(self._hashes.items())[-_REMEMBERED_BLOCKS:]
        self._hashes = {n: known for n, known in kept if fork is not None and n <= fork}
        self._hashes[head.number] = head.hash
        places, are_new = Counter[str](), []
        for log in logs:
            places[log.transaction_hash] += 1
            key = log.transaction_hash, places[log.transaction_hash]
            are_new.append(key not in self._taken)
            self._taken[key] = head.number
        if logs:
            oldest = head.number - _REMEMBERED_BLOCKS
            self._taken = {key: n for key, n in self._taken.items() if n >= oldest}
        return are_new
