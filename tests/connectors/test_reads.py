"""How a link hands over the frames of a burst."""

import collections
import itertools
import types

import picows

from tests.support import until
from tickstate.connectors.link import Link
from tickstate.connectors.protocol import Session, VenueError

FRAMES, SIZE = 100_000, 100


class Noting(Session):
    def __init__(self):
        super().__init__("", [], types.SimpleNamespace(flush=lambda: None))
        self.numbers, self.by_read = [], collections.Counter()

    def open(self, now_ns):
        pass

    def receive(self, frame, now_ns):
        self.numbers.append(int(frame))
        self.by_read[now_ns] += 1
        if int(frame) == 5:
            raise VenueError("a bad frame")


class Flooding(picows.WSListener):
    def on_ws_connected(self, transport):
        frames = (b"\x81%c%0*d" % (SIZE, SIZE, number) for number in range(FRAMES))
        transport.underlying_transport.write(b"".join(frames))


async def test_a_plain_burst_comes_whole_and_in_short_reads_even_past_a_bad_frame():
    session = Noting()
    link = Link(session, itertools.count(1).__next__, session.receive)
    server = await picows.ws_create_server(lambda request: Flooding(), "127.0.0.1", 0)
    await link.dial(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", None)
    await until(lambda: len(session.numbers) >= FRAMES)
    link.close()
    server.close()
    assert session.numbers == list(range(FRAMES))
    assert str(link.failure) == "a bad frame"
    assert max(session.by_read.values()) * SIZE < 300_000
