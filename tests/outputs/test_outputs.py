import asyncio
import json

import aiohttp
import aiomqtt

from tests.support import daemon_on, free_port, mosquitto, playing, program, server, until
from tickstate.simulator.market import Asset, Product, SimulatedMarket

BTC = "binance:BTC/USDT"


def btc_market():
    return SimulatedMarket([Asset("BTC", 9e4)], [Product(BTC, "BTC", 0.01)], seed=1)


async def test_the_routes(tmp_path):
    async with (
        playing(btc_market()) as simulator,
        daemon_on(simulator, tmp_path, watch=[BTC, "series:floor"]) as daemon,
        aiohttp.ClientSession(daemon.url) as http,
    ):
        await until(lambda: daemon.read(BTC).status == "live")
        assert [s["name"] for s in await (await http.get("/v1/signals")).json()] == daemon.names()
        assert (await (await http.get(f"/v1/signals/{BTC}")).json())["values"]["mid"] > 8e4
        assert [(await http.get(path)).status for path in ("/healthz", "/readyz")] == [200, 200]
        missing = await http.get("/v1/signals/binance:BTC/USD")
        assert (missing.status, BTC in await missing.text()) == (404, True)
        pushed = await http.post("/v1/inputs/series:floor", json={"type": "value", "value": 7})
        assert (pushed.status, daemon.read("series:floor").values["price"]) == (200, 7)
        refused = await http.post("/v1/inputs/series:floor", json={"type": "value"})
        assert (refused.status, "value" in (await refused.json())["error"]) == (400, True)


async def test_a_stream_ends_with_a_close_frame(tmp_path):
    async with playing(btc_market()) as simulator, aiohttp.ClientSession() as http:
        async with daemon_on(simulator, tmp_path, watch=[BTC]) as daemon:
            socket = await http.ws_connect(f"{daemon.url}/v1/stream")
            await socket.receive()
        while (last := await socket.receive()).type is aiohttp.WSMsgType.TEXT:
            pass
        assert (last.type, last.data) == (aiohttp.WSMsgType.CLOSE, aiohttp.WSCloseCode.GOING_AWAY)


async def first_message(port, topic, wanted=lambda payload: True):
    async with asyncio.timeout(30), aiomqtt.Client("127.0.0.1", port) as client:
        await client.subscribe(topic)
        async for message in client.messages:
            if wanted(message.payload):
                return message
    return None


async def test_mqtt_waits_for_its_broker_retains_signals_and_takes_inputs(tmp_path):
    port = free_port()
    table = {"watch": [BTC, "series:floor"], "mqtt": {"url": f"mqtt://127.0.0.1:{port}"}}
    async with playing(btc_market()) as simulator:
        running = daemon_on(simulator, tmp_path, **table)
        daemon = await running.__aenter__()
        await until(lambda: daemon.read(BTC).status == "live")
        with mosquitto(tmp_path, port):
            assert (await first_message(port, "tickstate/status")).payload == b"online"
            await first_message(port, f"tickstate/signals/{BTC}")
            async with aiomqtt.Client("127.0.0.1", port) as bot:
                await bot.publish("tickstate/inputs/series:floor", '{"type":"value","value":7}')
            await until(lambda: daemon.read("series:floor").values["price"] == 7)
            await running.__aexit__(None, None, None)
            await first_message(port, "tickstate/status", lambda payload: payload == b"offline")
            retained = await first_message(port, f"tickstate/signals/{BTC}")
            assert (retained.retain, json.loads(retained.payload)["name"]) == (True, BTC)


async def test_prometheus_scrapes_the_estimates(tmp_path):
    prometheus, port = program("prometheus"), free_port()
    async with (
        playing(btc_market()) as simulator,
        daemon_on(simulator, tmp_path, watch=[BTC]) as daemon,
        aiohttp.ClientSession() as http,
    ):
        job = {"job_name": "t", "static_configs": [{"targets": [daemon.url.split("//")[1]]}]}
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (tmp_path / "p.yml").write_text(json.dumps(config))
        options = {"config.file": tmp_path / "p.yml", "storage.tsdb.path": tmp_path / "tsdb"}
        options["web.listen-address"] = f"127.0.0.1:{port}"
        with server([prometheus, *(f"--{k}={v}" for k, v in options.items())], port):
            query, found = {"query": f'tickstate_market_mid{{instrument="{BTC}"}}'}, []
            async with asyncio.timeout(60):
                while not found:
                    await asyncio.sleep(0.25)
                    reply = await http.get(f"http://127.0.0.1:{port}/api/v1/query", params=query)
                    found = reply.ok and (await reply.json())["data"]["result"]
        assert 8e4 < float(found[0]["value"][1]) < 1e5
