"""Many signals to many subscribers, and the metrics' text against prometheus-client's."""

import asyncio
import collections
import json
import math

import aiohttp
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from tests.monitoring.sources import render
from tests.support import until
from tickstate.engine import Engine
from tickstate.engine.measures import measures
from tickstate.outputs.http import serve_http
from tickstate.outputs.hub import Hub
from tickstate.signals import Measure, Signal


class Board:
    def __init__(self, count):
        self.values = {f"s{i}": 0 for i in range(count)}
        self.hub, self.reads = Hub(self), collections.Counter()
        self.on_read = {}

    def names(self):
        return list(self.values)

    def read(self, name):
        self.reads[name] += 1
        self.on_read.pop(name, lambda: None)()
        return Signal(name, "test", 1, 1, 1, 2, "live", None, {"x": self.values[name]})

    def set(self, name, value):
        self.values[name] = value
        self.hub.announce(name)

    def follow(self, names=None):
        async def run():
            with self.hub.subscribe(names) as subscription:
                async for parcel in subscription:
                    seen.update({n: json.loads(text)["values"]["x"] for n, text in parcel.items()})

        seen = {}
        return seen, asyncio.create_task(run())


async def test_a_change_is_read_once_for_all_subscribers_and_each_gets_the_last():
    board = Board(1000)
    followers = [board.follow() for _ in range(20)]
    await until(lambda: all(seen == board.values for seen, _ in followers))
    board.reads.clear()
    for value in (1, 2):
        for name in board.values:
            board.set(name, value)
    await until(lambda: all(seen == board.values for seen, _ in followers))
    assert set(board.reads.values()) == {1}


async def test_a_bot_with_one_name_does_not_wait_behind_the_others():
    board = Board(1000)
    (everything, _first), (one, _second) = board.follow(), board.follow({"s999"})
    await until(lambda: len(everything) == 1000 and one)
    board.reads.clear()
    for name in board.values:
        board.set(name, 1)
    await until(lambda: one == {"s999": 1})
    assert list(board.reads).index("s999") <= 1


async def test_a_change_that_comes_while_others_are_read_is_not_lost():
    board = Board(3)
    board.on_read["s1"] = lambda: board.set("s0", 7)
    seen, _task = board.follow()
    await until(lambda: seen == {"s0": 7, "s1": 0, "s2": 0})


async def test_a_signal_that_is_not_json_stops_no_other(caplog):
    board = Board(3)
    board.values["s0"] = object()
    seen, _task = board.follow()
    await until(lambda: seen == {"s1": 0, "s2": 0})
    assert "s0 cannot be sent" in caplog.text


async def test_frames_of_every_length_reach_a_websocket():
    board = Board(1)
    async with (
        serve_http(board.hub, "127.0.0.1", 0) as port,
        aiohttp.ClientSession() as session,
        session.ws_connect(f"http://127.0.0.1:{port}/v1/stream") as socket,
    ):
        envelope = len(await socket.receive_str()) + 1
        for size in (125, 126, 127, 65_535, 65_536, 200_000):
            board.set("s0", "x" * (size - envelope))
            assert len(await socket.receive_str()) == size


def parsed(text):
    return [
        (family.name, family.type, family.documentation, repr(family.samples))
        for family in text_string_to_metric_families(text.decode())
    ]


async def test_metrics_read_as_prometheus_clients_do():
    numbers = [0, True, -1.5, 1e-300, 1.2345678901234567e22, math.nan, math.inf, -math.inf]
    samples = [((f'a "{i}" \\ \n é', "x"), numbers[i % 8]) for i in range(2500)]

    class Registry:
        def collect(self):
            for cls, name in (GaugeMetricFamily, "level"), (CounterMetricFamily, "events"):
                family = cls(name, "a \\ b\nc", labels=["z", "a"])
                for labels, number in samples:
                    family.add_metric(labels, number)
                yield family

    ours = [
        Measure(name, "a \\ b\nc", kind, ("z", "a"), part)
        for part in (samples[:7], [], samples[7:])
        for name, kind in (("level", "gauge"), ("events", "counter"))
    ]
    assert parsed(await render(ours)) == parsed(generate_latest(Registry()))


async def test_many_signals_make_one_family_a_metric():
    names = [f"series:{i}" for i in range(130)]
    text = await render(measures(Engine({"watch": names})))
    families = list(text_string_to_metric_families(text.decode()))
    assert len({family.name for family in families}) == len(families)
    [quotes] = (family for family in families if family.name == "tickstate_market_quotes")
    assert [sample.labels["instrument"] for sample in quotes.samples] == names
