"""A scripted Ethereum node with one pool, speaking JSON-RPC over a WebSocket on loopback."""

import contextlib
import itertools
import json
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from tickstate.simulator.pool import POOL_ADDRESS, SimulatedPool

_KEPT_BLOCKS = 4096


class RefusalError(Exception):
    """Goes back as a JSON-RPC error."""


@dataclass(frozen=True)
class Block:
    number: int
    header: dict[str, str]
    logs: list[dict[str, Any]]
    # The pool as the block left it.
    pool: SimulatedPool


class SimulatedNode:
    """`most_log_blocks` is a provider's cap on the range of `eth_getLogs`."""

    def __init__(self, pool: SimulatedPool, most_log_blocks: int = 10_000) -> None:
        self.most_log_blocks, self.gas_price_wei, self.url = most_log_blocks, 10**9, ""
        self.chain: deque[Block] = deque(maxlen=_KEPT_BLOCKS)
        self._sockets: dict[web.WebSocketResponse, set[str]] = {}
        self._serials = itertools.count(1)
        self._append(1000, self._new_hash(), pool, [])

    def mine(self, prices: Sequence[float] = (), transactions: Sequence[str] = ()) -> Block:
        """A block with a swap to each price. `transactions` names those that are mined again."""
        parent, events = self.chain[-1], []
        pool = parent.pool
        for price, transaction in itertools.zip_longest(prices, transactions):
            pool, event = pool.swapped_to(price)
            events.append(event | {"transactionHash": transaction or self._new_hash()})
        return self._append(parent.number + 1, parent.header["hash"], pool, events)

    def undo(self, depth: int) -> list[Block]:
        return [self.chain.pop() for _ in range(depth)]

    async def announce(self, block: Block) -> None:
        await self._push("logs", block.logs)
        await self._push("newHeads", [block.header])

    async def hang_up(self) -> None:
        for socket in list(self._sockets):
            await socket.close()

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator["SimulatedNode"]:
        app = web.Application()
        app.router.add_get("/{key:.*}", self._serve)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"ws://127.0.0.1:{runner.addresses[0][1]}"
            yield self
        finally:
            await runner.cleanup()

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        envelope = {"jsonrpc": "2.0", "id": request["id"]}
        try:
            return envelope | {"result": self.answer(request["method"], *request["params"])}
        except RefusalError as error:
            return envelope | {"error": {"code": -32000, "message": str(error)}}

    def answer(self, method: str, *params: Any) -> Any:
        if method == "eth_subscribe":
            return params[0]
        if method == "eth_gasPrice":
            return hex(self.gas_price_wei)
        if method == "eth_getBlockByNumber":
            number = self.chain[-1].number if params[0] == "latest" else int(params[0], 16)
            return next((b.header for b in reversed(self.chain) if b.number == number), None)
        if method == "eth_getLogs":
            return [log for block in self._blocks(params[0]) for log in block.logs]
        if method == "eth_call":
            name = params[1]
            span = name if isinstance(name, dict) else {"fromBlock": name, "toBlock": name}
            [block] = self._blocks(span)
            if (output := block.pool.call(params[0]["to"], params[0]["data"])) is None:
                raise RefusalError("execution reverted")
            return output
        raise RefusalError(f"the method {method} does not exist")

    def _blocks(self, query: dict[str, Any]) -> list[Block]:
        if wanted := query.get("blockHash"):
            for block in reversed(self.chain):
                if block.header["hash"] == wanted:
                    return [block]
            raise RefusalError("unknown block")
        first, last = int(query["fromBlock"], 16), int(query["toBlock"], 16)
        if last - first >= self.most_log_blocks:
            raise RefusalError(f"eth_getLogs is limited to a range of {self.most_log_blocks}")
        if last > self.chain[-1].number:
            raise RefusalError("the block range extends beyond the head")
        return [block for block in self.chain if first <= block.number <= last]

    def _append(
        self, number: int, parent_hash: str, pool: SimulatedPool, events: list[dict[str, Any]]
    ) -> Block:
        header = {
            "number": hex(number),
            "hash": self._new_hash(),
            "parentHash": parent_hash,
            "timestamp": hex(int(time.time())),
        }
        place = {"address": POOL_ADDRESS, "blockNumber": hex(number), "blockHash": header["hash"]}
        logs = [event | place | {"logIndex": hex(i)} for i, event in enumerate(events)]
        self.chain.append(Block(number, header, logs, pool))
        return self.chain[-1]

    def _new_hash(self) -> str:
        return f"0x{next(self._serials):064x}"

    async def _serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        topics = self._sockets[socket] = set()
        try:
            with contextlib.suppress(ConnectionError):
                async for frame in socket:
                    message = json.loads(frame.data)
                    await socket.send_json(self.reply(message))
                    if message["method"] == "eth_subscribe":
                        topics.add(message["params"][0])
        finally:
            del self._sockets[socket]
        return socket

    async def _push(self, topic: str, results: Sequence[dict[str, Any]]) -> None:
        listeners = [socket for socket, topics in self._sockets.items() if topic in topics]
        for socket, result in itertools.product(listeners, results):
            params = {"subscription": topic, "result": result}
            with contextlib.suppress(ConnectionError):
                await socket.send_json(
                    {"jsonrpc": "2.0", "method": "eth_subscription", "params": params}
                )
