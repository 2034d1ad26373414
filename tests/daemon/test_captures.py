"""Real frames, served over sockets, become quotes for subscribers; a replay agrees exactly."""

import asyncio
import json
from collections import Counter

import aiomqtt

from tests.support import daemon_on, data_file, until
from tickstate.client import Client
from tickstate.connectors.files import open_recording
from tickstate.research.replay import Replay
from tickstate.settings import parse_settings
from tickstate.simulator.captures import read_capture
from tickstate.simulator.market import Product
from tickstate.simulator.server import Simulator

SPOT, PERP = "binance:BTC/USDT", "binance:BTC/USDT:USDT"
BYBIT_SPOT, BYBIT_PERP = "bybit:BTC/USDT", "bybit:BTC/USDT:USDT"
TICK_SIZES = {SPOT: 0.01, PERP: 0.1, BYBIT_SPOT: 0.1, BYBIT_PERP: 0.1}
STRATEGIES = {
    "binance": {"kind": "market_making", "instrument": SPOT, "leader": PERP},
    "bybit": {"kind": "market_making", "instrument": BYBIT_SPOT, "leader": BYBIT_PERP},
}


def count_ticks(frames):
    counts = Counter()
    for frame in frames:
        message, name = json.loads(frame.text), f"{frame.venue}:BTC/USDT" + ":USDT" * frame.is_perp
        stream = message.get("stream") or message.get("topic")
        if stream in ("btcusdt@bookTicker", "btcusdt@trade", "orderbook.200.BTCUSDT"):
            counts[name] += 1
        elif stream == "publicTrade.BTCUSDT":
            counts[name] += len(message["data"])
    return counts


def ticks_seen(daemon):
    values = {name: daemon.read(name).values for name in TICK_SIZES}
    return {name: v["quotes"] + v["trades"] + v["rejected"] for name, v in values.items()}


def write_capture(path, tapped):
    lines = [{"t": "connect", "conn": url, "addr": url} for url in {url for url, _, _ in tapped}]
    lines += [{"t": "recv", "conn": u, "ts_ns": ns, "data": f.decode()} for u, ns, f in tapped]
    path.write_text("\n".join(map(json.dumps, lines)))


async def test_captures_give_quotes_and_replay_identically(tmp_path, broker_port):
    binance = read_capture(data_file("ws/binance_spot_btcusdt_20240808.txt.gz"))
    binance += read_capture(data_file("ws/binance_usdm_btcusdt_20240808.txt.gz"), is_perp=True)
    binance.sort(key=lambda frame: frame.time_s)
    bybit = read_capture(data_file("ws/bybit_v5_20260809.jsonl.gz"))
    expected = count_ticks(binance + bybit)
    tapped, quoted = [], set()

    def note(route, name, values):
        if name in STRATEGIES and values["bid"]:
            assert 60_000 < values["bid"] < values["fair"] < values["ask"] < 66_000
            quoted.add((route, name))

    async def follow_stream(client):
        async for signal in client:
            note("websocket", signal.name, signal.values)

    async def follow_broker(broker):
        await broker.subscribe("tickstate/signals/#")
        async for message in broker.messages:
            signal = json.loads(message.payload)
            note("mqtt", signal["name"], signal["values"])

    products = [Product(name, "BTC", tick_size) for name, tick_size in TICK_SIZES.items()]
    table = {"strategies": STRATEGIES, "mqtt": {"url": f"mqtt://127.0.0.1:{broker_port}"}}
    async with (
        Simulator(products).serving() as simulator,
        daemon_on(simulator, tmp_path, lambda *frame: tapped.append(frame), **table) as daemon,
        Client(daemon.url) as client,
        aiomqtt.Client("127.0.0.1", broker_port) as broker,
        asyncio.TaskGroup() as tasks,
    ):
        following = [tasks.create_task(c) for c in (follow_stream(client), follow_broker(broker))]
        venues = simulator.venues.values()
        await until(lambda: sum(bool(c.streams) for v in venues for c in v.connections) == 5)
        await asyncio.gather(
            simulator.play_recorded(binance, 50), simulator.play_recorded(bybit, 6)
        )
        await until(lambda: ticks_seen(daemon) == expected)
        await until(lambda: len(quoted) == 4)
        live_ns = daemon.engine.now_ns
        live = {name: daemon.engine.signal(name).values for name in daemon.names()}
        for task in following:
            task.cancel()

    write_capture(tmp_path / "tapped.jsonl", tapped)
    rules = {"lot_size": 0.001, "min_size": 0.001, "min_notional": 5}
    table["instruments"] = {name: rules | {"tick_size": t} for name, t in TICK_SIZES.items()}
    recordings = [open_recording(tmp_path / "tapped.jsonl", name) for name in TICK_SIZES]
    replay = Replay(parse_settings(table), recordings)
    replay.run()
    replay.engine.advance(live_ns)
    assert {signal.name: signal.values for signal in replay.engine.signals()} == live
