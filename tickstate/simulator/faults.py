"""What goes wrong at a venue. Each fault hits one product or its sockets.

A fault returns once the venue would give good data to a client that does the right thing. Those
that last do so for `duration_s`.
"""

import asyncio
import contextlib
import dataclasses
import json
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeVar

from tickstate.simulator.book import SimulatedBook
from tickstate.simulator.market import Product, Trade
from tickstate.simulator.venue import Connection, Refusal, SimulatedVenue

Fault = Callable[[SimulatedVenue, Product, float], Awaitable[None]]
_T = TypeVar("_T")
_OVERSIZED_BYTES = 17 * 2**20


def _sockets(venue: SimulatedVenue, product: Product, kind: str = "quotes") -> list[Connection]:
    return venue.subscribers(*venue.stream_of(product, kind))


@contextlib.contextmanager
def _including(members: set[_T], member: _T) -> Iterator[None]:
    members.add(member)
    try:
        yield
    finally:
        members.discard(member)


@contextlib.contextmanager
def _setting(owner: object, name: str, value: object, normal: object) -> Iterator[None]:
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, normal)


async def mute_socket(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """Pings and requests are answered, but this socket never brings data again."""
    for connection in _sockets(venue, product):
        connection.is_mute = True


async def half_open(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    for connection in _sockets(venue, product):
        connection.is_half_open = True


async def lose_stream(
    kind: str, venue: SimulatedVenue, product: Product, duration_s: float
) -> None:
    """One stream stops, until it is subscribed again."""
    for connection in _sockets(venue, product, kind):
        connection.streams.discard(venue.stream_of(product, kind)[1])


async def withhold(kind: str, venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """One stream's frames are lost on every socket."""
    with _including(venue.withheld, venue.stream_of(product, kind)):
        await asyncio.sleep(duration_s)


async def close(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    for connection in _sockets(venue, product):
        await connection.socket.close(code=1000)


async def reset(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    for connection in _sockets(venue, product):
        connection.reset()


async def server_shutdown(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    doomed = _sockets(venue, product)
    for connection in doomed:
        await venue.announce_shutdown(connection)
    await asyncio.sleep(duration_s)
    for connection in doomed:
        await connection.socket.close(code=1001)


async def refuse(status: int, venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """The socket drops, and the whole venue answers with this status and a Retry-After."""
    venue.refusal = Refusal(status, time.monotonic() + duration_s)
    await reset(venue, product, duration_s)
    await asyncio.sleep(duration_s)


async def refuse_symbol(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """The socket drops, and any request that names the symbol is refused as a whole."""
    with _including(venue.refused, product.native):
        await reset(venue, product, duration_s)
        await asyncio.sleep(duration_s)


async def halt(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    with _setting(product, "state", "halted", "trading"):
        await asyncio.sleep(duration_s)


async def sequence_gap(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """The book moves far, and nobody is told."""
    book = venue.book(product)
    if quote := book.quote:
        shift = 10 * product.tick_size
        book.move(dataclasses.replace(quote, bid=quote.bid + shift, ask=quote.ask + shift))


async def old_snapshot(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """A gap, after which every snapshot is from before it."""
    book = venue.book(product)
    with _setting(book, "frozen", SimulatedBook(book.quote, book.changes), None):
        await sequence_gap(venue, product, duration_s)
        await asyncio.sleep(duration_s)


async def lower_snapshot(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """The socket drops, and the book's numbers start again."""
    await reset(venue, product, duration_s)
    await sequence_gap(venue, product, duration_s)
    venue.book(product).changes = 0


async def bad_json(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """A quote that is cut short, and a frame that names no stream."""
    if quote := venue.book(product).quote:
        for text in (json.dumps(venue.quote_frame(quote))[:-20], "<html>"):
            await venue.broadcast(*venue.stream_of(product, "quotes"), text)


async def bad_bid(bid: float, venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    if quote := venue.book(product).quote:
        frame = venue.quote_frame(dataclasses.replace(quote, bid=bid))
        await venue.broadcast(*venue.stream_of(product, "quotes"), frame)


async def lone_print(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """One trade 10% above the market."""
    if quote := venue.book(product).quote:
        await venue.publish(Trade(product, 1.1 * quote.ask, product.lot_size, is_buy=True))


async def oversized_frame(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    await venue.broadcast(*venue.stream_of(product, "quotes"), " " * _OVERSIZED_BYTES)


async def late_data(venue: SimulatedVenue, product: Product, duration_s: float) -> None:
    """The whole venue's frames keep flowing, but fall behind to half the duration."""
    with _setting(venue, "delay_s", 0.0, 0.0):
        started = time.monotonic()
        while (elapsed_s := time.monotonic() - started) < duration_s:
            venue.delay_s = elapsed_s / 2
            await asyncio.sleep(0.02)


FAULTS: dict[str, Fault] = {
    "mute_socket": mute_socket,
    "half_open": half_open,
    **{f"silent_{kind}": partial(lose_stream, kind) for kind in ("quotes", "trades", "depth")},
    **{f"paused_{kind}": partial(withhold, kind) for kind in ("quotes", "trades")},
    "close": close,
    "reset": reset,
    "server_shutdown": server_shutdown,
    **{f"http_{status}": partial(refuse, status) for status in (403, 418, 429, 451)},
    "refused_symbol": refuse_symbol,
    "halt": halt,
    "sequence_gap": sequence_gap,
    "old_snapshot": old_snapshot,
    "lower_snapshot": lower_snapshot,
    "bad_json": bad_json,
    "nan": partial(bad_bid, math.nan),
    "zero_price": partial(bad_bid, 0.0),
    "lone_print": lone_print,
    "oversized_frame": oversized_frame,
    "late_data": late_data,
}
