"""A bot's view of the daemon."""

import asyncio
import concurrent.futures
import contextlib
import logging
import os
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from tickstate.client.board import Board, elapsed_ns
from tickstate.client.link import Link
from tickstate.errors import InputError
from tickstate.signals import AnyInput, Signal

if TYPE_CHECKING:
    import ssl

_RETRY_S = 0.25
_SWEEP_S = 0.05
_SEND_TIMEOUT_S = 30.0
_LAST_INPUTS_S = 2.0

log = logging.getLogger(__name__)


class Client:
    """Follows signals on a thread of its own, and reconnects by itself.

        with Client("http://127.0.0.1:9464") as client:    # or `async with`, or "mqtt://..."
            if signal := client.get("pepe"):
                place(signal.values["bid"], signal.values["ask"])

    `names` narrows the subscription. `token` defaults to TICKSTATE_TOKEN, and `tls` is for a broker
    that needs its own authority or a client certificate.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:9464",
        names: Sequence[str] = (),
        *,
        token: str | None = None,
        tls: "ssl.SSLContext | None" = None,
    ) -> None:
        self._link = _link(url, [names] if isinstance(names, str) else names, token, tls)
        self._watchers: tuple[Callable[[str | None], None], ...] = ()
        self._board = Board(self._announce)
        self._closing, self._sending = asyncio.Event(), asyncio.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._run, name="tickstate-client", daemon=True)
        self._has_started = threading.Event()

    @property
    def problem(self) -> str | None:
        """Why no signals are arriving; None while they are."""
        return self._board.problem

    def start(self) -> Self:
        """Connect in the background. `with` does this and `close`."""
        if not self._has_started.is_set():
            self._thread.start()
            self._has_started.wait()
        return self

    def close(self) -> None:
        if self._loop and self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self.start()

    async def __aexit__(self, *error: object) -> None:
        await asyncio.to_thread(self.close)

    def get(self, name: str) -> Signal | None:
        """The signal if it is live and has not expired; otherwise None. It never waits."""
        signal = self._board.latest(name)
        return signal if signal and signal.status == "live" else None

    def latest(self, name: str) -> Signal | None:
        """The signal of any status, for its reason. Once expired it is `stale`, with no values."""
        return self._board.latest(name)

    def names(self) -> list[str]:
        """The signals heard of so far."""
        return self._board.names()

    def __iter__(self) -> Iterator[Signal]:
        """`latest` of each signal as it changes, expires or loses its connection, until `close`."""
        wake = threading.Event()
        with self._watching(wake.set) as due:
            while not self._closing.is_set():
                wake.clear()
                yield from self._take(due)
                wake.wait()

    async def __aiter__(self) -> AsyncIterator[Signal]:
        wake, loop = asyncio.Event(), asyncio.get_running_loop()

        def wake_soon() -> None:
            with contextlib.suppress(RuntimeError):  # the bot's loop has ended
                loop.call_soon_threadsafe(wake.set)

        with self._watching(wake_soon) as due:
            while not self._closing.is_set():
                wake.clear()
                for signal in self._take(due):
                    yield signal
                await wake.wait()

    def submit(
        self, name: str, message: AnyInput, timeout_s: float = _SEND_TIMEOUT_S
    ) -> concurrent.futures.Future[None]:
        """Send an input without waiting. Inputs go in order, and each is retried until stored.

        The future raises InputError if the daemon refuses it, and TimeoutError if it never answers.
        """
        if not self._loop or self._closing.is_set():
            raise RuntimeError("the client is not running; use it in a `with` block")
        message = replace(message, id=message.id or uuid.uuid4().hex)
        delivery = self._deliver(name, message, elapsed_ns(), timeout_s)
        return asyncio.run_coroutine_threadsafe(delivery, self._loop)

    def send(self, name: str, message: AnyInput, timeout_s: float = _SEND_TIMEOUT_S) -> None:
        """`submit`, and wait."""
        self.submit(name, message, timeout_s).result()

    async def asend(self, name: str, message: AnyInput, timeout_s: float = _SEND_TIMEOUT_S) -> None:
        """`submit`, and await."""
        await asyncio.wrap_future(self.submit(name, message, timeout_s))

    @contextlib.contextmanager
    def _watching(self, wake: Callable[[], None]) -> Iterator[dict[str, None]]:
        due: dict[str, None] = {}

        def watch(name: str | None) -> None:
            if name:
                due[name] = None
            wake()

        self._watchers += (watch,)
        due.update(dict.fromkeys(self.names()))
        try:
            yield due
        finally:
            self._watchers = tuple(other for other in self._watchers if other is not watch)

    def _take(self, due: dict[str, None]) -> Iterator[Signal]:
        for name in list(due):
            del due[name]
            if signal := self._board.latest(name):
                yield signal

    def _announce(self, name: str | None) -> None:
        for watch in self._watchers:
            watch(name)

    def _run(self) -> None:
        async def main() -> None:
            self._loop = asyncio.get_running_loop()
            self._has_started.set()
            following = asyncio.create_task(self._follow())
            while not self._closing.is_set():
                self._board.withdraw_expired()
                await asyncio.sleep(_SWEEP_S)
            with contextlib.suppress(TimeoutError):
                # The lock is fair, so this waits for the inputs already submitted.
                await asyncio.wait_for(self._sending.acquire(), _LAST_INPUTS_S)
            following.cancel()
            self._board.withdraw_all("the client is closed")
            self._announce(None)

        asyncio.run(main())

    async def _follow(self) -> None:
        while True:
            try:
                await self._link.follow(self._board)
                problem = "the daemon closed the connection"
            except OSError as error:
                problem = str(error) or "the connection timed out"
            if (reason := f"no connection to tickstate: {problem}") != self.problem:
                log.warning("%s; still trying", reason)
            self._board.withdraw_all(reason)
            await asyncio.sleep(_RETRY_S)

    async def _deliver(self, name: str, message: AnyInput, made_ns: int, timeout_s: float) -> None:
        async with asyncio.timeout(timeout_s), self._sending:
            while True:
                # Stamped on the daemon's clock, so that a retry does not make it look new.
                ts_ns = message.ts_ns or self._board.daemon_time_ns(name, made_ns)
                with contextlib.suppress(OSError):
                    return await self._link.deliver(name, replace(message, ts_ns=ts_ns))
                await asyncio.sleep(_RETRY_S)


def _link(url: str, names: Sequence[str], token: str | None, tls: "ssl.SSLContext | None") -> Link:
    scheme, has_scheme, _ = url.partition("://")
    if scheme in ("mqtt", "mqtts"):
        from tickstate.client.mqtt import MqttLink

        return MqttLink(url, names, tls)
    if has_scheme and scheme not in ("http", "https", "ws", "wss"):
        raise InputError(f"the client speaks http, ws and mqtt, not {scheme}")
    from tickstate.client.websocket import WebSocketLink

    token = token or os.environ.get("TICKSTATE_TOKEN")
    return WebSocketLink(url if has_scheme else f"http://{url}", names, token)
