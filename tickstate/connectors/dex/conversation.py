"""Runs one `Asking` generator at a time over a socket's frames."""

import itertools
from collections import deque
from typing import Any

import msgspec
from msgspec import Struct

from tickstate.connectors.dex.rpc import Asking, RpcError
from tickstate.ticks import NEVER_NS, SECOND_NS

REPLY_TIMEOUT_S = 15


class Push(Struct):
    result: dict[str, Any]


class Message(Struct):
    """A reply to a request, or with `params` a subscription's news."""

    id: int | str | None = None
    result: Any = None
    error: Any = None
    params: Push | None = None

    @property
    def problem(self) -> str:
        return str(self.error.get("message") if isinstance(self.error, dict) else self.error)


class Conversation:
    def __init__(self, outgoing: deque[bytes]) -> None:
        self._outgoing, self._ids = outgoing, itertools.count(1)
        self._task: Asking[None] | None = None
        self._replies: dict[Any, Message | None] = {}
        self._methods: dict[Any, str] = {}
        self.deadline_ns = NEVER_NS

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def abandon(self) -> None:
        """Replies that are still on their way will be ignored."""
        self._task, self._replies, self.deadline_ns = None, {}, NEVER_NS

    def start(self, task: Asking[None], now_ns: int) -> None:
        self._resume(task, None, now_ns)

    def take(self, reply: Message, now_ns: int) -> None:
        """Raises what the task raises."""
        if self._task is None or reply.id not in self._replies:
            return
        self._replies[reply.id] = reply
        replies = [reply for reply in self._replies.values() if reply]
        if len(replies) == len(self._replies):
            self._resume(self._task, replies, now_ns)

    def _resume(self, task: Asking[None], replies: list[Message] | None, now_ns: int) -> None:
        self.abandon()
        try:
            if replies is None:
                requests = next(task)
            elif refusal := next((reply for reply in replies if reply.error), None):
                requests = task.throw(RpcError(f"{self._methods[refusal.id]}: {refusal.problem}"))
            else:
                requests = task.send([reply.result for reply in replies])
        except StopIteration:
            return
        self._task, self.deadline_ns = task, now_ns + REPLY_TIMEOUT_S * SECOND_NS
        self._methods = {}
        for method, params in requests:
            number = next(self._ids)
            self._replies[number], self._methods[number] = None, method
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            self._outgoing.append(msgspec.json.encode(request))
