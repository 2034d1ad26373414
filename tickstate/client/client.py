"""A bot's view of the daemon."""

import asyncio
import concurrent.futures
import contextlib
import functools
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Self

from tickstate.client.address import link_to
from tickstate.client.board import Board, elapsed_ns
from tickstate.client.link import RETRY_S
from tickstate.client.outbox import Outbox, checked
from tickstate.errors import InputError
from tickstate.signals import AnyInput, Order, Signal
from tickstate.waiting import is_cancelled

if TYPE_CHECKING:
    import ssl

_SWEEP_S = 0.05
_SEND_TIMEOUT_S = 30.0
_CHOICE_TIMEOUT_S = 5.0
_NOT_RUNNING = "the client is not running; use it in a `with` block"

log = logging.getLogger(__name__)


class Client:
    """Follows signals on a thread of its own, and reconnects by itself.

        with Client("http://127.0.0.1:9464") as client:    # or `async with`, or "mqtt://..."
            if signal := client.get("pepe"):
                place(signal.values["bid"], signal.values["ask"])

    `names` narrows the subscription. `token` defaults to TICKSTATE_TOKEN, and `tls` is for a server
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
        self._link = link_to(url, [names] if isinstance(names, str) else names, token, tls)
        self._watchers: tuple[Callable[[str | None], None], ...] = ()
        self._board = Board(self._announce)
        self._outbox = Outbox(self._link, self._board)
        self._closing = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._run, name="tickstate-client", daemon=True)
        self._has_started = threading.Event()

    @property
    def problem(self) -> str | None:
        """Why no signals are arriving; None while they are."""
        return self._board.problem

    def start(self) -> Self:
        """Connect in the background. `with` does this and `close`."""
        if self._closing.is_set():
            raise RuntimeError("the client is closed; make a new one")
        if not self._has_started.is_set():
            self._board.problem = "not connected yet"
            self._thread.start()
            self._has_started.wait()
        return self

    def close(self) -> None:
        """Disconnect, after waiting up to two seconds for the inputs already submitted."""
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

    def reason(self, name: str) -> str | None:
        """Why `get` gives None; None while it gives the signal."""
        signal = self._board.latest(name)
        if signal and signal.status == "live":
            return None
        if self.problem or not signal:
            return self.problem or f"no signal named {name} has come"
        return f"{signal.status}: {signal.reason}"

    def names(self) -> list[str]:
        """The signals heard of so far."""
        return self._board.names()

    def __iter__(self) -> Iterator[Signal]:
        """`latest` of each signal as it changes, expires or loses its connection, until `close`."""
        wake = threading.Event()
        with self._watching(wake.set) as due:
            while not self._closing.is_set():
                wake.wait()
                wake.clear()
                yield from self._take(due)

    async def __aiter__(self) -> AsyncIterator[Signal]:
        wake, loop = asyncio.Event(), asyncio.get_running_loop()

        def wake_soon() -> None:
            with contextlib.suppress(RuntimeError):  # the bot's loop has ended
                loop.call_soon_threadsafe(wake.set)

        with self._watching(wake_soon) as due:
            while not self._closing.is_set():
                await wake.wait()
                wake.clear()
                for signal in self._take(due):
                    yield signal

    def submit(
        self, name: str, message: AnyInput, timeout_s: float = _SEND_TIMEOUT_S
    ) -> concurrent.futures.Future[None]:
        """Send an input without waiting. Inputs go in order, and each is retried until stored.

        The future raises InputError if the daemon refuses it, and TimeoutError if it never answers.
        Either is also logged, since few callers look.
        """
        sent = self._submit(name, message, timeout_s)
        sent.add_done_callback(functools.partial(_log_failure, name, message))
        return sent

    def send(self, name: str, message: AnyInput, timeout_s: float = _SEND_TIMEOUT_S) -> None:
        """`submit`, and wait."""
        self._submit(name, message, timeout_s).result()

    async def asend(self, name: str, message: AnyInput, timeout_s: float = _SEND_TIMEOUT_S) -> None:
        """`submit`, and await."""
        await asyncio.wrap_future(self._submit(name, message, timeout_s))

    def choose(self, name: str, order: Order, timeout_s: float = _CHOICE_TIMEOUT_S) -> str:
        """The arm that an `algo_selection` signal gives this order. It waits, as `send` does."""
        if order.id is None:
            raise InputError("give the order an id, under which to report its result")
        wake, deadline_ns = threading.Event(), elapsed_ns() + timeout_s * 1e9
        with self._watching(wake.set):
            self.send(name, order, timeout_s)
            while True:
                wake.clear()
                if (signal := self.get(name)) and order.id in signal.values["choices"]:
                    return str(signal.values["choices"][order.id])
                if not wake.wait((deadline_ns - elapsed_ns()) / 1e9) or elapsed_ns() > deadline_ns:
                    raise TimeoutError(f"no choice came: {self.reason(name) or 'is its id new?'}")

    def _submit(
        self, name: str, message: AnyInput, timeout_s: float
    ) -> concurrent.futures.Future[None]:
        if not self._loop or self._closing.is_set():
            raise RuntimeError(_NOT_RUNNING)
        delivery = self._outbox.deliver(name, checked(message), elapsed_ns(), timeout_s)
        return asyncio.run_coroutine_threadsafe(delivery, self._loop)

    @contextlib.contextmanager
    def _watching(self, wake: Callable[[], None]) -> Iterator[dict[str, None]]:
        if not self._loop:
            raise RuntimeError(_NOT_RUNNING)
        due: dict[str, None] = {}

        def watch(name: str | None) -> None:
            if name:
                due[name] = None
            wake()

        self._watchers += (watch,)
        due.update(dict.fromkeys(self.names()))
        wake()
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
            await self._outbox.drain()
            following.cancel()
            self._board.withdraw_all("the client is closed")
            self._announce(None)

        asyncio.run(main())

    async def _follow(self) -> None:
        logged = None
        while not is_cancelled():
            try:
                await self._link.follow(self._board)
                problem = "the daemon closed the connection"
            except Exception as error:  # whatever it is, the bot must get signals again
                problem = str(error) or type(error).__name__
            reason = f"no connection to tickstate: {problem}"
            if reason != logged or self.problem is None:
                log.warning("%s; still trying", logged := reason)
            self._board.withdraw_all(reason)
            await asyncio.sleep(RETRY_S)


def _log_failure(name: str, message: AnyInput, sent: concurrent.futures.Future[None]) -> None:
    if problem := "the client closed first" if sent.cancelled() else sent.exception():
        log.warning("%s for %s failed: %s", type(message).__name__, name, problem)
