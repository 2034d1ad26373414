"""Simulated venues on loopback that write prepared frames, in a burst or at a pace."""

import asyncio
import contextlib
import os
import ssl
import time
from collections import defaultdict

import trustme

from benchmarks.support.frames import native
from benchmarks.support.processes import received, started
from tickstate.simulator.market import Product
from tickstate.simulator.server import Simulator


class Feeder:
    def __init__(self, pipe):
        self._pipe = pipe
        self.address, self.count = pipe.recv()

    def wait_for_subscriptions(self):
        self._ask("_subscribed")

    def burst(self, repeats=1):
        """Start to write the tape as fast as the sockets take it."""
        self._ask("_burst", repeats)

    def pace(self, count, per_s, together=1):
        """Write the first frames evenly, `together` at a time. Gives the time of each write."""
        return self._ask("_pace", count, per_s, together)

    def _ask(self, *request):
        self._pipe.send(request)
        return self._pipe.recv()


@contextlib.contextmanager
def feeding(make_tape, instruments, count, has_tls=True):
    """Processes started inside the block trust its certificate."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    with authority.cert_pem.tempfile() as trusted, certificate.tempfile() as served:
        os.environ["SSL_CERT_FILE"] = trusted
        with started(_serve, make_tape, instruments, count, has_tls and served) as pipe:
            yield Feeder(pipe)


def _serve(make_tape, instruments, count, certificate, pipe):
    async def main():
        venues = _Venues(instruments, make_tape(instruments, count))
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH) if certificate else None
        if tls:
            tls.load_cert_chain(certificate)
        async with venues.serving(tls=tls):
            pipe.send((f"{'s' * bool(tls)}://127.0.0.1:{venues.port}", len(venues.tape)))
            while True:
                method, *arguments = await received(pipe)
                pipe.send(await getattr(venues, method)(*arguments))

    asyncio.run(main())


class _Venues(Simulator):
    def __init__(self, instruments, tape):
        super().__init__([Product(name, native(name), 0.01) for name in instruments])
        self.tape, self._instruments = tape, instruments
        self._sockets, self._writing = {}, []

    async def _subscribed(self):
        """Find the socket on which each instrument's quotes and trades have been asked for."""
        while True:
            asked = defaultdict(list)
            for name, venue in self.venues.items():
                for connection in venue.connections:
                    for stream in connection.streams:
                        symbol = stream.partition("@")[0].rpartition(".")[2].upper()
                        asked[name, symbol].append(connection.request)
            found = {i: asked[i.partition(":")[0], native(i)] for i in self._instruments}
            if all(len(requests) >= 2 for requests in found.values()):
                self._sockets = {name: requests[0] for name, requests in found.items()}
                return
            await asyncio.sleep(0.1)

    async def _burst(self, repeats):
        async def write(request, frames):
            pieces = [b"".join(frames[i : i + 2000]) for i in range(0, len(frames), 2000)]
            # A slow stack is stopped before the end.
            with contextlib.suppress(ConnectionError, AttributeError):
                for piece in pieces * repeats:
                    request.transport.write(piece)
                    await request.writer.drain()
                    await asyncio.sleep(0)

        await self._subscribed()
        self._writing = [asyncio.create_task(write(*part)) for part in self._by_socket(self.tape)]

    async def _pace(self, count, per_s, together):
        await self._subscribed()
        groups = [self._by_socket(self.tape[i : i + together]) for i in range(0, count, together)]
        sent_ns, started_s = [], time.monotonic()
        for number, group in enumerate(groups):
            # The loop's timers are too coarse.
            time.sleep(max(started_s + number * together / per_s - time.monotonic(), 0))  # noqa: ASYNC251
            sent_ns.append(time.monotonic_ns())
            for request, frames in group:
                request.transport.write(b"".join(frames))
            if number % 100 == 99:
                await asyncio.sleep(0)
        return sent_ns

    def _by_socket(self, tape):
        parts = {}
        for instrument, frame in tape:
            request = self._sockets[instrument]
            parts.setdefault(id(request), (request, []))[1].append(frame)
        return list(parts.values())
