"""One pool on one node's socket: a state and a quote for the end of each block."""

import logging

import msgspec

from tickstate.connectors.dex.chain import Chain
from tickstate.connectors.dex.conversation import REPLY_TIMEOUT_S, Conversation, Message
from tickstate.connectors.dex.pool import Book, Pool
from tickstate.connectors.dex.rpc import (
    Asking,
    Head,
    Log,
    PoolError,
    Request,
    RpcError,
    block_request,
)
from tickstate.connectors.dex.secret import Secret
from tickstate.connectors.protocol import Session, VenueError
from tickstate.connectors.silence import LOOK_EVERY_NS, Silence
from tickstate.ticks import SECOND_NS, UNKNOWN_SIZE, PoolState, Sink

_WEI = 1e-18
# A quiet pool is read again this often all the same, in case the node lost a log.
_REREAD_NS = 60 * SECOND_NS
# A block that took this long to read is not shown if there is a newer one.
_OVERTAKEN_NS = 5 * SECOND_NS
_ASK_FOR_HEAD_EVERY_NS = 3 * SECOND_NS
_MOST_FAILED_BLOCKS = 5
_WAIT_AFTER_POOL_ERROR_S = 30.0
_LONGEST_REASON = 300
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
_decode = msgspec.json.Decoder(Message).decode

log = logging.getLogger(__name__)


class PoolSession(Session):
    """Heads drive everything, and logs are fetched for each, because pushed logs can come before
    their head, after it or never. Of those only `removed` is used, as early word of a reorg.
    """

    def __init__(self, instrument: str, pool: Pool, sink: Sink) -> None:
        super().__init__("", [instrument], sink)
        self._instrument, self._slot, self._pool = instrument, sink.slot(instrument), pool
        self._secret, self._chain = Secret(pool.settings.rpc_url.strip()), Chain(pool.log_filter())
        self._conversation = Conversation(self.outgoing)
        # A swap before the first quote would be taken for the price.
        self._is_discovered = self._has_quoted = False
        self._book: Book | None = None
        self._now_ns = self._read_ns = self._failed_blocks = 0
        # The newest head that the node has named, and whether it is still to be read.
        self._newest: Head | None = None
        self._is_waiting = self._is_subscribed = False
        self._removed_hash = ""
        self._silence = Silence(least_s=2.0, most_s=30.0)
        self._heads = self._look_ns = self._ask_for_head_ns = 0
        # Some nodes take only a block's number. Whichever way first reads its logs is kept.
        self._names_by_hash, self._has_read_logs = True, False

    def open(self, now_ns: int) -> None:
        self.outgoing.clear()
        self._now_ns, self._newest, self._failed_blocks = now_ns, None, 0
        self._is_waiting = self._is_subscribed = False
        self._conversation.start(self._subscribe(), now_ns)
        self._look_ns = now_ns + LOOK_EVERY_NS
        self._set_deadline()

    def receive(self, frame: bytes | memoryview, now_ns: int) -> None:
        self._now_ns = now_ns
        try:
            self._take(_decode(frame))
        except PoolError as error:
            raise VenueError(self._safe(str(error)), _WAIT_AFTER_POOL_ERROR_S) from None
        except RpcError as error:
            if not self._is_discovered:
                self._names_by_hash = not self._names_by_hash
            raise VenueError(self._safe(str(error))) from None
        except _MALFORMED as error:
            problem = f"the node's answer does not fit a {self._pool.protocol} pool: {error!r}"
            raise VenueError(self._safe(problem)) from None
        self._set_deadline()

    def expire(self, now_ns: int) -> None:
        if now_ns >= self._conversation.deadline_ns:
            raise VenueError(f"the node has not answered for {REPLY_TIMEOUT_S} s")
        silence, self._look_ns = self._silence, now_ns + LOOK_EVERY_NS
        if silence.look(self._heads) and silence.silent_s > self._pool.settings.max_head_age_s:
            # Behind a balancer, another socket may lead to another node.
            raise VenueError(f"the node has had no new block for {silence.silent_s:.0f} s")
        if silence.alarms and now_ns >= self._ask_for_head_ns and not self._conversation.is_busy:
            self._ask_for_head_ns = now_ns + _ASK_FOR_HEAD_EVERY_NS
            self._conversation.start(self._check_subscription(), now_ns)
        self._set_deadline()

    def report_down(self, now_ns: int, reason: str) -> None:
        super().report_down(now_ns, self._safe(reason))

    def _set_deadline(self) -> None:
        self.deadline_ns = min(self._conversation.deadline_ns, self._look_ns)

    def _named(self, head: Head) -> Head:
        return msgspec.structs.replace(head, is_named_by_hash=self._names_by_hash)

    def _safe(self, text: str) -> str:
        return self._secret.hide(text)[:_LONGEST_REASON]

    def _take(self, message: Message) -> None:
        if message.params is None:
            if message.error and message.id is None:
                raise RpcError(message.problem)
            self._conversation.take(message, self._now_ns)
        elif "parentHash" in (news := message.params.result):
            self._on_head(Head.parse(news))
        elif news.get("removed"):
            self._on_removal(msgspec.convert(news, Log))
        if self._is_waiting and self._newest and not self._conversation.is_busy:
            self._is_waiting = False
            self._conversation.start(self._follow(self._newest), self._now_ns)

    def _subscribe(self) -> Asking[None]:
        yield [
            Request("eth_subscribe", ["newHeads"]),
            Request("eth_subscribe", ["logs", self._pool.log_filter()]),
        ]
        [block] = yield [block_request(None)]
        head = Head.parse(block)
        if not self._is_discovered:
            yield from self._pool.discover(self._named(head))
            self._is_discovered = True
            base, quote = self._pool.base.symbol, self._pool.quote.symbol
            log.info("%s prices %s in %s", self._instrument, base, quote)
        self._is_subscribed = True
        if self._newest is None:
            self._on_head(head)

    def _check_subscription(self) -> Asking[None]:
        """Tells a chain that rests from a subscription that has died on a sound socket."""
        [block] = yield [block_request(None)]
        if self._newest and Head.parse(block).number > self._newest.number:
            raise VenueError("the node no longer announces its blocks")

    def _on_head(self, head: Head) -> None:
        newest = self._newest
        # A head seen before is no sign of life.
        if newest and head.hash == newest.hash:
            return
        if newest and head.number <= newest.number + 1 and head.parent_hash != newest.hash:
            self._on_reorg()
        self._newest, self._is_waiting = head, newest is not None or not self._chain.has(head)
        self._heads += self._is_waiting
        self._removed_hash = ""

    def _on_removal(self, removed: Log) -> None:
        is_old_news = removed.block_hash == self._removed_hash or (
            self._newest and self._chain.has(self._newest) and not self._chain.holds_log(removed)
        )
        if self._is_subscribed and not is_old_news:
            self._on_reorg()
            self._removed_hash, self._is_waiting = removed.block_hash, False
            self._conversation.start(self._find_new_head(removed), self._now_ns)

    def _find_new_head(self, removed: Log) -> Asking[None]:
        """Its announcement may have come already, or be yet to come."""
        replacement, latest = yield [block_request(removed.position[0]), block_request(None)]
        if not self._is_waiting and (replacement or {}).get("hash") != removed.block_hash:
            self._newest, self._is_waiting = Head.parse(latest), True

    def _on_reorg(self) -> None:
        if self._is_subscribed:
            self._conversation.abandon()
        self._book = None
        self.report_down(self._now_ns, "the chain has reorganised")

    def _follow(self, head: Head) -> Asking[None]:
        try:
            yield from self._read(self._named(head))
            self._failed_blocks = 0
        except RpcError as error:
            # Often one node behind a balancer lags a block. The next head makes up for it.
            self._failed_blocks += 1
            if self._failed_blocks >= _MOST_FAILED_BLOCKS:
                raise
            self.report_down(self._now_ns, f"cannot read block {head.number}: {error}")
            if not self._has_read_logs:
                self._is_waiting |= self._names_by_hash
                self._names_by_hash = not self._names_by_hash

    def _read(self, head: Head) -> Asking[None]:
        pool, chain, started_ns = self._pool, self._chain, self._now_ns
        fork = yield from chain.fork_point(head)
        if chain.is_undone_after(fork):
            self.report_down(self._now_ns, "the chain has reorganised")
        logs, is_broken = yield from chain.logs_up_to(head, fork)
        # The book and the pool's memory stay unset unless this block is read to its end.
        book, self._book = self._book, None
        if is_broken or book is None or self._now_ns - self._read_ns > _REREAD_NS:
            pool.forget()
            book, self._read_ns = None, self._now_ns
        swaps = [pool.swap_of(entry) for entry in logs]
        # Asked by number, a node that lacks the block may find no logs in it.
        if book is None or logs or pool.changes_silently or not head.is_named_by_hash:
            book = yield from pool.read_book(head)
        if not head.is_named_by_hash:
            [block] = yield [block_request(head.number)]
            if Head.parse(block).hash != head.hash:
                raise RpcError("the chain has reorganised")
        [gas_price] = yield [Request("eth_gasPrice", [])]
        self._has_read_logs |= fork is not None
        self._book, are_new = book, chain.take(head, fork, logs)
        if not self._is_waiting or self._now_ns - started_ns < _OVERTAKEN_NS:
            self._publish(head, book, max(int(gas_price, 16), head.base_fee_wei))
        for swap, is_new in zip(swaps, are_new, strict=True):
            if swap and is_new and self._has_quoted:
                self.sink.trade(self._slot, self._now_ns, *swap, head.time_s * 1000)

    def _publish(self, head: Head, book: Book, gas_price_wei: int) -> None:
        pool, now_ns = self._pool, self._now_ns
        age_s = now_ns / SECOND_NS - head.time_s
        if age_s > pool.settings.max_head_age_s:
            age = f"its newest block is {age_s:.0f} s old, which is over max_head_age_s"
            self.report_down(now_ns, f"the node is behind: {age}")
            return
        symbols = pool.base.symbol, pool.quote.symbol
        gas_cost = pool.settings.swap_gas * gas_price_wei * _WEI
        price, bids, asks, fees = book
        state = PoolState(self._instrument, price, bids, asks, head.number, fees, symbols, gas_cost)
        self.sink.notice(now_ns, state)
        sizes = UNKNOWN_SIZE, UNKNOWN_SIZE
        self.sink.quote(self._slot, now_ns, price, price, *sizes, head.time_s * 1000)
        self._has_quoted = True
