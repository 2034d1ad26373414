"""Every other venue, through ccxt.pro."""

import asyncio
import contextlib
import difflib
import importlib
import logging
import re
import time
from collections.abc import Collection, Sequence
from typing import Any

from tickstate.connectors.ccxt_ticks import Watcher, listing_of
from tickstate.connectors.driver import LONGEST_BACKOFF_S, Clock, Endpoint
from tickstate.connectors.network import proxy_for, retry_after_s
from tickstate.connectors.pacing import Ban, Gate, backoff_s
from tickstate.connectors.protocol import VenueError, http_refusal
from tickstate.connectors.roster import Roster
from tickstate.connectors.silence import LOOK_EVERY_S
from tickstate.connectors.venues import all_venues
from tickstate.errors import SettingsError, needs_extra
from tickstate.ticks import Sink
from tickstate.waiting import wait_at_most

_LIST_EVERY_S, _LIST_WHILE_WAITING_EVERY_S = 300.0, 60.0
_STEADY_S = 10.0
_MOST_RECONNECTS_FOR_ONE = 2
# The venue's own limit is not known, so this is below those that are.
_CONNECTS_PER_5_MIN = 150
_ORIGIN = re.compile(r"(ws|http)s?://[^/]*")

log = logging.getLogger(__name__)


def exchange_class(name: str) -> Any:
    """ccxt.pro's class for a venue, or a SettingsError that says what to do."""
    native = sorted({venue.name for venue in all_venues()})
    try:
        pro = importlib.import_module("ccxt.pro")
    except ImportError:
        problem = f"{name} is not one of the built-in venues ({', '.join(native)})"
        raise SettingsError(f"{problem}; any other {needs_extra('ccxt')}") from None
    if name not in pro.exchanges:
        nearest = difflib.get_close_matches(name, [*native, *pro.exchanges], n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else "use its id in ccxt.pro"
        raise SettingsError(f"no such venue as {name}; {hint}")
    return getattr(pro, name)


class CcxtConnector:
    """After any failure of the connection it starts over with a new ccxt object and no books."""

    def __init__(
        self,
        name: str,
        ws_url: str | None,
        rest_url: str | None,
        sink: Sink,
        clock: Clock,
        ban: Ban | None = None,
    ) -> None:
        self._class, self._origins = exchange_class(name), {"ws": ws_url, "http": rest_url}
        self._sink, self._clock = sink, clock
        gate = Gate(_CONNECTS_PER_5_MIN, 300.0, ban)
        self.endpoint = Endpoint(name, ws_url or "", clock, gate, http_refusal)
        self._roster = Roster(sink, clock)
        # The last object that listed the markets, so that a reconnect need not fetch them.
        self._listed: Any = None
        self._listed_at = 0.0
        self._watchers: dict[str, Watcher] = {}

    def follow(self, instruments: Sequence[str], with_depth: Collection[str] = ()) -> None:
        """Stream these from now on. Those that stay miss no tick."""
        self._roster.follow(instruments, with_depth)
        self._drop_unwanted()

    async def run(self) -> None:
        """Run until cancelled."""
        endpoint, delays_s, last_reason = self.endpoint, None, ""
        while True:
            if endpoint.gate.ban.left_s:
                self._report(endpoint.gate.ban.reason)
            await endpoint.gate.wait()
            started = time.monotonic()
            try:
                await self._converse()
            except Exception as error:
                reason = self._note_failure(error)
            if delays_s is None or time.monotonic() - started > _STEADY_S:
                delays_s, last_reason = backoff_s(longest_s=LONGEST_BACKOFF_S), ""
            if reason != last_reason:
                log.warning("%s: %s; reconnecting", endpoint.label, reason)
            endpoint.reconnects, last_reason = endpoint.reconnects + 1, reason
            self._report(reason)
            await asyncio.sleep(next(delays_s))

    def _report(self, problem: str) -> None:
        self._roster.report_unreachable(self.endpoint.label, problem)

    async def _converse(self) -> None:
        exchange, listing = self._new_exchange(), None
        failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        try:
            if self._listed:
                exchange.set_markets_from_exchange(self._listed)
                self._listed = exchange
            else:
                await self._list(exchange)
            while not failure.done():
                self._start_wanted(exchange, failure)
                if self._is_list_old() and (listing is None or listing.done()):
                    listing = asyncio.create_task(self._list_again(exchange))
                await asyncio.wait([failure], timeout=LOOK_EVERY_S)
                self._look_for_silence()
            raise failure.result()
        except Exception as error:
            reason = self._note_failure(error)
            for watcher in self._watchers.values():
                watcher.report_down(reason)
            raise
        finally:
            # The loops stop first, because a `watch_*` after `close` opens the socket again.
            for watcher in self._watchers.values():
                watcher.stop()
            if listing:
                listing.cancel()
            with contextlib.suppress(Exception):
                await wait_at_most(exchange.close(), 1.0)

    def _new_exchange(self) -> Any:
        exchange = self._class({"options": {"tradesLimit": 10_000}, "timeout_on_exit": 0})
        found: dict[str, str] = {}
        exchange.urls["api"] = self._pointed(exchange.urls["api"], found)
        # ccxt would trust its own list of authorities, not the system's.
        exchange.ssl_context = self.endpoint.tls_for("https:")
        exchange.httpsProxy = proxy_for(exchange.implode_hostname(found["http"]))
        exchange.wssProxy = proxy_for(exchange.implode_hostname(found.get("ws", found["http"])))
        # Option chains are long, and of no use here.
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
            exchange.options["fetchMarkets"]["types"].remove("option")
        exchange.on_rest_response = self._on_rest_response
        return exchange

    def _pointed(self, urls: Any, found: dict[str, str]) -> Any:
        """ccxt's URLs with the hosts of the settings. `found` gets a URL of each scheme."""
        if isinstance(urls, dict):
            return {key: self._pointed(value, found) for key, value in urls.items()}
        if isinstance(urls, list):
            return [self._pointed(value, found) for value in urls]
        if not isinstance(urls, str) or not (origin := _ORIGIN.match(urls)):
            return urls
        url = (self._origins[origin[1]] or origin[0]).rstrip("/") + urls[origin.end() :]
        found.setdefault(origin[1], url)
        return url

    def _on_rest_response(
        self, status: int, reason: str, url: str, method: str, headers: Any, body: str, *rest: Any
    ) -> str:
        """ccxt's hook. Its own errors keep neither the status nor Retry-After."""
        self.endpoint.gate.ban.impose(_refusal(status, headers))
        return body.strip()

    def _note_failure(self, error: Exception) -> str:
        cause, ban = error.args[0] if error.args else None, self.endpoint.gate.ban
        if status := getattr(cause, "status", None):
            error = _refusal(status, getattr(cause, "headers", None) or {})
            ban.impose(error)
        return ban.reason if ban.left_s else str(error)[:200] or type(error).__name__

    async def _list(self, exchange: Any) -> None:
        self._listed_at = time.monotonic()
        try:
            await exchange.load_markets(reload=True)
        except Exception:
            # Few venues need their currencies to name their markets, and it is a call of its own.
            if exchange.has.get("fetchCurrencies") is not True or self.endpoint.gate.ban.left_s:
                raise
            exchange.has["fetchCurrencies"] = False
            await exchange.load_markets(reload=True)
        self._listed = exchange
        self._read_list(exchange)

    async def _list_again(self, exchange: Any) -> None:
        try:
            await self._list(exchange)
        except Exception as error:
            log.warning("%s: cannot get the list: %.200s", self.endpoint.label, error)

    def _is_list_old(self) -> bool:
        is_waiting = len(self._roster.trading) < len(self._roster.instruments)
        is_waiting |= any(watcher.silence.alarms for watcher in self._watchers.values())
        every_s = _LIST_WHILE_WAITING_EVERY_S if is_waiting else _LIST_EVERY_S
        return time.monotonic() - self._listed_at > every_s and not self.endpoint.gate.ban.left_s

    def _read_list(self, exchange: Any) -> None:
        listings = [listing_of(exchange, market) for market in exchange.markets.values()]
        self._roster.take(listings, self._roster.instruments)
        self._drop_unwanted()

    def _drop_unwanted(self) -> None:
        for name in self._watchers.keys() - self._roster.trading.keys():
            self._watchers.pop(name).stop()

    def _start_wanted(self, exchange: Any, failure: asyncio.Future[Exception]) -> None:
        roster = self._roster
        if not all(map(roster.is_known, roster.instruments)):
            self._read_list(exchange)
        for name, listing in roster.trading.items():
            if name not in self._watchers:
                self._watchers[name] = Watcher(listing, self._sink, self.endpoint)
            self._watchers[name].wants_depth = name in roster.with_depth
            self._watchers[name].start(exchange, failure)

    def _look_for_silence(self) -> None:
        """ccxt waits for ever, and has no way to subscribe again that works on every venue."""
        watchers = self._watchers.items()
        silent = [(n, w) for n, w in watchers if w.silence.look(w.books) and not w.is_refused]
        tradeless = [name for name, watcher in watchers if watcher.have_busy_trades_stopped()]
        is_all_silent = all(watcher.silence.alarms for _, watcher in watchers)
        for name, watcher in silent:
            # One that reconnecting does not cure must not keep interrupting the others.
            if is_all_silent or watcher.silence.alarms <= _MOST_RECONNECTS_FOR_ONE:
                raise VenueError(f"no data for {name}")
        if tradeless:
            raise VenueError(f"no trades for {tradeless[0]}")


def _refusal(http_status: int, headers: Any) -> VenueError:
    header = next((value for key, value in headers.items() if key.lower() == "retry-after"), None)
    return http_refusal(http_status, retry_after_s(header) if http_status >= 400 else 0.0)
