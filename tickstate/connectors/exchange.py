"""Follows a venue's instrument list, and streams each wanted instrument while it trades."""

import asyncio
import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import aiohttp

from tickstate.connectors.driver import LONGEST_BACKOFF_S, Clock, Endpoint, Tap, drive
from tickstate.connectors.network import Rest
from tickstate.connectors.pacing import Ban, Gate, backoff_s
from tickstate.connectors.protocol import Listing, MarketSession, Venue, VenueError
from tickstate.connectors.roster import Roster
from tickstate.connectors.tagged import UNREADABLE
from tickstate.ticks import MILLISECOND_NS, Instrument, Sink
from tickstate.waiting import wait_at_most

# The rest of a venue's REST budget is left to a bot on the same address.
_SHARE_OF_REST = 0.6
_SOON_S, _ROUTINE_S, _WHOLE_LIST_S = 3.0, 30.0, 900.0
# Beyond this many questions about single symbols, the whole list is cheaper.
_MOST_SINGLE_QUESTIONS = 20
# Where only the whole list can be had, a change is expected for this long after the last one.
_EAGER_S = 600.0


@dataclass
class _Shard:
    """The sockets of a group of instruments."""

    sessions: list[MarketSession]
    tasks: list[asyncio.Task[None]]
    instruments: list[str] = field(default_factory=list)


class ExchangeConnector:
    def __init__(
        self, venue: Venue, sink: Sink, clock: Clock, tap: Tap | None = None, ban: Ban | None = None
    ) -> None:
        self._venue, self._sink, self._clock = venue, sink, clock
        gate = Gate(venue.connects_per_5_min, 300.0, ban)
        self._rest_gate = Gate(round(_SHARE_OF_REST * venue.rest_weight_per_min), 60.0, gate.ban)
        label = f"{venue.name} {venue.market}"
        self.endpoint = Endpoint(label, venue.ws_url, clock, gate, venue.refusal, tap)
        self._roster = Roster(sink, clock)
        self._shards: list[_Shard] = []
        # By instrument, when its entry was last read and when its status last changed.
        self._read_at: dict[str, float] = {}
        self._changed_at: dict[str, float] = {}
        self._whole_list_at = -math.inf
        self._silent: set[str] = set()
        self._changed = asyncio.Event()

    def follow(self, instruments: Sequence[str], with_depth: Collection[str] = ()) -> None:
        """Stream these from now on. Those that stay miss no tick."""
        if (instruments, with_depth) == (self._roster.instruments, self._roster.with_depth):
            return
        self._roster.follow(instruments, with_depth)
        self._read_at = {name: self._read_at.get(name, -math.inf) for name in instruments}
        self._changed_at = {name: self._changed_at.get(name, 0.0) for name in instruments}
        self._update_shards()
        self._changed.set()

    async def run(self) -> None:
        """Run until cancelled."""
        venue, endpoint, delays_s = self._venue, self.endpoint, None
        async with aiohttp.ClientSession() as http, asyncio.TaskGroup() as sockets:
            tls = endpoint.tls_for(venue.rest_url)
            rest = Rest(http, venue.rest_url, self._rest_gate, venue.refusal, tls)
            endpoint.fetch = rest.get
            while True:
                self._changed.clear()
                try:
                    await self._read_what_is_due(rest, sockets)
                    delays_s, wait_s = None, 0.5
                except VenueError as error:
                    self._report(str(error))
                    endpoint.gate.ban.impose(error)
                    delays_s = delays_s or backoff_s(1.0, LONGEST_BACKOFF_S)
                    wait_s = next(delays_s)
                await wait_at_most(self._changed.wait(), wait_s)

    async def _read_what_is_due(self, rest: Rest, sockets: asyncio.TaskGroup) -> None:
        roster, now = self._roster, time.monotonic()
        if self.endpoint.gate.ban.left_s:
            self._report(self.endpoint.gate.ban.reason)
            return
        due = [name for name, at in self._read_at.items() if now - at >= self._interval_s(name)]
        if not due:
            return
        is_few = self._venue.lists_by_symbol and len(due) <= _MOST_SINGLE_QUESTIONS
        if is_few and now - self._whole_list_at < _WHOLE_LIST_S and all(map(roster.is_known, due)):
            listings = [
                found for name in due for found in await self._list(rest, self._native(name))
            ]
        else:
            listings = await self._list(rest)
            due, self._whole_list_at = list(roster.instruments), now
        self._silent.difference_update(due)
        self._read_at |= {name: now for name in due if name in self._read_at}
        before = dict(roster.trading)
        self._changed_at |= dict.fromkeys(roster.take(listings, set(due)), now)
        if roster.trading.keys() != before.keys():
            self._place_new(sockets)
            self._update_shards()

    def _interval_s(self, instrument: str) -> float:
        """How old the instrument's entry may get."""
        roster = self._roster
        if instrument in roster.trading:
            is_many = len(roster.trading) > _MOST_SINGLE_QUESTIONS
            routine_s = 2 * _ROUTINE_S if is_many or not self._venue.lists_by_symbol else _ROUTINE_S
            return _SOON_S if instrument in self._silent else routine_s
        waiting = len(roster.instruments) - len(roster.trading)
        if self._venue.lists_by_symbol and waiting <= _MOST_SINGLE_QUESTIONS:
            # Together they take a question a second at most.
            return max(_SOON_S, float(waiting))
        opens_ms = listing.opens_ms if (listing := roster.listings.get(instrument)) else 0
        is_opening = abs(opens_ms - self._clock() // MILLISECOND_NS) < 1000 * _EAGER_S
        is_recent = time.monotonic() - self._changed_at[instrument] < _EAGER_S
        return _SOON_S if is_opening or is_recent else _ROUTINE_S

    def _native(self, instrument: str) -> str:
        if listing := self._roster.listings.get(instrument):
            return listing.native
        # A guess. If it is wrong, the next whole list finds the instrument.
        parsed = Instrument.parse(instrument)
        return parsed.base + parsed.quote

    async def _list(self, rest: Rest, native: str = "") -> list[Listing]:
        pages = self._venue.list_instruments(native)

        def turn_page(body: bytes) -> str | list[Listing]:
            try:
                return pages.send(body)
            except StopIteration as done:
                return list(done.value)
            except UNREADABLE as error:
                raise VenueError(f"the reply is not an instrument list: {error}") from None

        outcome: str | list[Listing] = next(pages)
        while isinstance(outcome, str):
            body = await rest.get(outcome, self._venue.listing_weight)
            # Thousands of entries would hold up the ticks.
            outcome = await asyncio.to_thread(turn_page, body)
        return outcome

    def _report(self, problem: str) -> None:
        self._roster.report_unreachable(self.endpoint.label, problem)

    def _place_new(self, sockets: asyncio.TaskGroup) -> None:
        placed = {name for shard in self._shards for name in shard.instruments}
        room = self._venue.instruments_per_socket
        for instrument in self._roster.trading:
            if instrument not in placed:
                shard = next((s for s in self._shards if len(s.instruments) < room), None)
                (shard or self._new_shard(sockets)).instruments.append(instrument)

    def _new_shard(self, sockets: asyncio.TaskGroup) -> _Shard:
        sessions = self._venue.sessions(self._sink)
        for session in sessions:
            session.on_silence = self._silent.add
        tasks = [sockets.create_task(drive(session, self.endpoint)) for session in sessions]
        self._shards.append(_Shard(sessions, tasks))
        return self._shards[-1]

    def _update_shards(self) -> None:
        trading = self._roster.trading
        for shard in self._shards:
            shard.instruments = [name for name in shard.instruments if name in trading]
            for session, task in zip(shard.sessions, shard.tasks, strict=True):
                session.follow([trading[n] for n in shard.instruments], self._roster.with_depth)
                if not shard.instruments:
                    task.cancel()
        self._shards = [shard for shard in self._shards if shard.instruments]
