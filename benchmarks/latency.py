"""From a frame's being sent to its signal's arriving, at 2,000 frames a second over TLS.

Every frame moves the price of one of 8 instruments. What is timed is its `market_making` signal.
The bare read is a socket that parses nothing. Where the scheduler puts a process moves its delay by
tens of microseconds, so the three stacks take turns, and each figure is the median of five rounds.
"""

import contextlib
import gc
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.support import frames
from benchmarks.support.feeder import feeding
from benchmarks.support.processes import received, started
from benchmarks.support.table import figure, versus

INSTRUMENTS = [f"binance:{coin}/USDT" for coin in frames.COINS]
PER_S, COUNT, WARM_UP, ROUNDS = 2000, 6000, 2000, 5
MAKING = "a signal of 26 values is made in Python"


def bare_read(address, pipe):
    from websockets.client import ClientProtocol
    from websockets.uri import parse_uri

    names = [frames.native(name).lower() for name in INSTRUMENTS]
    streams = "/".join(f"{name}@{kind}" for name in names for kind in ("bookTicker", "trade"))
    uri = parse_uri(f"ws{address}/stream?streams={streams}")
    plain = socket.create_connection((uri.host, uri.port))
    secure = ssl.create_default_context().wrap_socket(plain, server_hostname=uri.host)
    secure.sendall(ClientProtocol(uri).connect().serialize())
    reads = []
    while len(reads) < COUNT:
        data = secure.recv()
        reads += [time.monotonic_ns()] * data.count(b"bookTicker")
    pipe.recv()
    pipe.send(dict(enumerate(reads)))


def peer_stack(address, pipe):
    from benchmarks.support.peers import run_cryptofeed

    async def job():
        await received(pipe)
        pipe.send({frames.frame_number(float(price)): at_ns for at_ns, price in heard})

    heard = []
    run_cryptofeed(
        address, INSTRUMENTS, True, lambda p: heard.append((time.monotonic_ns(), p)), job
    )


def daemon_stack(address, mqtt_port, has_callback, pipe):
    from benchmarks.support.daemon import makers, run_daemon, settings_for

    async def job(daemon):
        heard = []
        if has_callback:
            daemon.engine.on_signal(lambda signal: heard.append((time.monotonic_ns(), signal)))
        await received(pipe)
        pipe.send(arrivals((at_ns, msgspec.json.encode(signal)) for at_ns, signal in heard))

    table = settings_for(address, makers(INSTRUMENTS))
    table |= {"mqtt": {"url": f"mqtt://127.0.0.1:{mqtt_port}"}} if mqtt_port else {}
    run_daemon(table, job, pipe)


def websocket_subscriber(url, pipe):
    import picows
    import uvloop

    class Bot(picows.WSListener):
        def on_ws_frame(self, transport, frame):
            heard.append((time.monotonic_ns(), frame.get_payload_as_bytes()))

    async def main():
        _held = await picows.ws_connect(Bot, url.replace("http", "ws") + "/v1/stream")
        pipe.send("ready")
        await received(pipe)
        pipe.send(arrivals(heard))

    heard = []
    gc.disable()  # its own collections are not the daemon's delay
    uvloop.run(main())


def mqtt_subscriber(port, pipe):
    from paho.mqtt.client import CallbackAPIVersion, Client

    heard, client = [], Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, m: heard.append((time.monotonic_ns(), m.payload))
    gc.disable()
    client.connect("127.0.0.1", port)
    client.subscribe("tickstate/signals/#")
    client.loop_start()
    pipe.send("ready")
    pipe.recv()
    pipe.send(arrivals(heard))


def arrivals(heard):
    """By frame, when the quotes that followed from it came."""
    quoted_ns, times_ns = {}, {}
    for at_ns, payload in heard:
        signal = msgspec.json.decode(payload)
        if signal["status"] == "live" and signal["kind"] != "market":
            quoted_ns[signal["name"]] = at_ns
        # The market's signal follows, and tells which frame it was.
        elif signal["status"] == "live":
            maker = f"mm{INSTRUMENTS.index(signal['name'])}"
            if maker in quoted_ns:
                number = frames.frame_number(signal["values"]["best_bid"])
                times_ns.setdefault(number, quoted_ns.pop(maker))
    return times_ns


@contextlib.contextmanager
def mosquitto(program):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        lines = f"listener {port} 127.0.0.1", "allow_anonymous true", "set_tcp_nodelay true"
        (config := Path(folder) / "conf").write_text("\n".join(lines))
        with subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL) as broker:
            try:
                yield port
            finally:
                broker.kill()


def delays_us(feeder, pipe):
    """The median and the 99th percentile. A frame whose signal was overtaken waits for the next."""
    feeder.wait_for_subscriptions()
    sent_ns = feeder.pace(COUNT, PER_S)
    time.sleep(0.2)
    pipe.send("enough")
    heard_ns, step = pipe.recv(), len(INSTRUMENTS)
    assert len(heard_ns) > 0.6 * COUNT
    for number in reversed(range(COUNT - step)):
        heard_ns.setdefault(number, heard_ns.get(number + step, np.nan))
    delays = [heard_ns[number] - sent_ns[number] for number in range(WARM_UP, COUNT - step)]
    return np.nanquantile(delays, [0.5, 0.99]) / 1e3


def through(feeder, subscriber, mqtt_port=None):
    with started(daemon_stack, feeder.address, mqtt_port, False) as daemon:
        url = daemon.recv()
        with started(subscriber, mqtt_port or url) as bot:
            bot.recv()
            return delays_us(feeder, bot)


def one_round(feeder):
    with started(bare_read, feeder.address) as pipe:
        bare = delays_us(feeder, pipe)
    with started(peer_stack, feeder.address) as pipe:
        peer = delays_us(feeder, pipe)
    with started(daemon_stack, feeder.address, None, True) as pipe:
        pipe.recv()
        return bare, peer, delays_us(feeder, pipe)


def rows():
    from benchmarks.support.peers import STACK

    with feeding(frames.bouncing, INSTRUMENTS, COUNT) as feeder:
        bare, peer, own = np.median([one_round(feeder) for _ in range(ROUNDS)], axis=0)
        yield figure("A bare socket read, median", bare[0], "µs")
        label = "To a callback, median less the bare read"
        yield versus(label, own[0] - bare[0], "µs", STACK, peer[0] - bare[0], 2, MAKING)
        yield versus("To a callback, p99", own[1], "µs", STACK, peer[1])
        found = {"a WebSocket subscriber": through(feeder, websocket_subscriber)}
        if program := shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto"):
            with mosquitto(program) as port:
                found["an MQTT subscriber"] = through(feeder, mqtt_subscriber, port)
    for who, (median_us, p99_us) in found.items():
        yield figure(f"To {who}, median", median_us, "µs")
        yield figure(f"To {who}, p99", p99_us, "µs")
