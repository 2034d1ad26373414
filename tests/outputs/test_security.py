"""The outputs alone, over an engine that holds one series."""

import asyncio
import contextlib
import json
import signal
import subprocess
import time

import aiohttp
import aiomqtt
import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from tests.support import free_port, mosquitto, program, server, until
from tickstate import Engine
from tickstate.client import Client
from tickstate.engine.measures import measures
from tickstate.errors import InputError, SettingsError, TickstateError
from tickstate.outputs import api, http
from tickstate.outputs.hub import Hub
from tickstate.outputs.inputs import MOST_INPUTS_PER_S, InputRate, decode_input
from tickstate.outputs.mqtt import publish_mqtt
from tickstate.settings import parse_settings
from tickstate.signals import Input, Value

NAME, TOKEN = "series:floor", "a-token-of-sixteen/+="
VALUE = {"type": "value", "value": 7}


class Series:
    def __init__(self):
        self.engine, self.hub = Engine({"watch": [NAME]}), Hub(self)
        self.engine.on_change(self.hub.announce)
        self.read, self.received = self.engine.signal, []

    def names(self):
        return [NAME]

    async def send(self, name, message):
        self.received.append(message)
        self.engine.send(name, time.time_ns(), message)

    def measures(self):
        return measures(self.engine)


@contextlib.asynccontextmanager
async def serving(token=None):
    source = Series()
    async with (
        http.serve_http(source.hub, "127.0.0.1", 0, token) as source.port,
        aiohttp.ClientSession(f"http://127.0.0.1:{source.port}") as session,
    ):
        yield source, session


@contextlib.asynccontextmanager
async def publishing(*arguments):
    source = Series()
    task = asyncio.create_task(publish_mqtt(source.hub, *arguments))
    try:
        yield source
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
    ],
)
async def test_another_page_can_neither_read_nor_post(headers):
    async with serving() as (source, session):
        assert (await session.get("/v1/signals", headers=headers)).status == 403
        assert (await session.post(f"/v1/inputs/{NAME}", json=VALUE, headers=headers)).status == 403
        with pytest.raises(aiohttp.WSServerHandshakeError):
            await session.ws_connect("/v1/stream", headers=headers)
        assert source.received == []


async def test_an_address_off_loopback_is_refused_without_a_token_before_it_is_bound():
    with pytest.raises(SettingsError, match="TICKSTATE_TOKEN"):
        await http.serve_http(Series().hub, "0.0.0.0", 0).__aenter__()


async def test_a_token_guards_everything_but_health():
    async with serving(TOKEN) as (_, session):
        for path in ("/v1/signals", f"/v1/signals/{NAME}", "/v1/stream", "/metrics", "/readyz"):
            wrong = await session.get(path, headers={"Authorization": "Bearer é"})
            assert (wrong.status, (await session.get(path)).status) == (401, 401)
        assert (await session.get("/healthz")).status == 200
        right = {"Authorization": f"Bearer {TOKEN}"}
        assert (await session.get("/metrics", headers=right)).status == 200
        protocols = ["tickstate", f"token.{TOKEN.encode().hex()}"]
        async with session.ws_connect("/v1/stream", protocols=protocols) as socket:
            assert (await socket.receive_json())["name"] == NAME


async def test_size_subscribers_and_connections_are_limited(monkeypatch):
    monkeypatch.setattr(api, "MOST_SUBSCRIBERS", 1)
    async with serving() as (source, session):
        assert (await session.post(f"/v1/inputs/{NAME}", data=b" " * 20_000)).status == 413
        async with session.ws_connect("/v1/stream") as socket:
            await socket.receive()
            assert (await session.get("/v1/stream")).status == 503
            monkeypatch.setattr(http, "MOST_CONNECTIONS", 1)
            reader, writer = await asyncio.open_connection("127.0.0.1", source.port)
            assert b"503" in await reader.read()
            writer.close()


def test_the_rate_of_inputs_is_limited(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    rate = InputRate()
    assert sum(rate.admits() for _ in range(3 * MOST_INPUTS_PER_S)) == MOST_INPUTS_PER_S
    monkeypatch.setattr(time, "monotonic", lambda: 0.5)
    assert sum(rate.admits() for _ in range(MOST_INPUTS_PER_S)) == MOST_INPUTS_PER_S // 2


JSON = st.recursive(st.none() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=4)
FIELDS = st.sampled_from(["id", "ts_ns", "value", "position", "price", "size", "side", "arm"])
TYPES = st.sampled_from(["value", "inventory", "fill", "reward"])


@given(
    st.binary()
    | st.builds(
        lambda t, f: json.dumps(f | {"type": t}).encode(), TYPES, st.dictionaries(FIELDS, JSON)
    )
)
def test_any_payload_is_an_input_or_a_clear_refusal(payload):
    with contextlib.suppress(InputError):
        assert isinstance(decode_input(payload), Input)


async def test_a_subscriber_that_never_reads_holds_one_signal_a_name():
    async with serving() as (source, session), session.ws_connect("/v1/stream"):
        [subscription] = await until(lambda: source.hub.subscriptions)
        for value in range(20_000):
            await source.send(NAME, Value(value=value))
        assert len(subscription._due) == 1
        async with session.ws_connect("/v1/stream") as reader:
            assert (await reader.receive_json())["values"]["price"] == 19_999


async def test_an_invalid_mqtt_input_is_refused_under_its_id(broker_port):
    async with aiomqtt.Client("127.0.0.1", broker_port) as bot:
        await bot.subscribe("tickstate/acks/#")
        async with publishing(f"mqtt://127.0.0.1:{broker_port}") as source:
            await until(lambda: source.hub.subscriptions)
            await bot.publish(f"tickstate/inputs/{NAME}", '{"type": "Fill", "id": "a"}')
            ack = json.loads((await anext(bot.messages)).payload)
    assert (ack["id"], "choose from inventory, fill" in ack["error"]) == ("a", True)


async def test_an_mqtt_input_that_could_not_be_stored_is_sent_again(broker_port):
    async def fail_once(name, message):
        source.received.append(message)
        del source.send
        raise TickstateError("the disk is full")

    url = f"mqtt://127.0.0.1:{broker_port}"
    async with publishing(url) as source, Client(url) as client:
        source.send = fail_once
        await until(lambda: source.hub.subscriptions)
        await client.asend(NAME, Value(value=7, id="a", ts_ns=time.time_ns()))
    assert [message.id for message in source.received] == ["a", "a"]


async def test_a_broker_that_has_stopped_reading_does_not_hold_up_a_stop(tmp_path):
    port = free_port()
    with mosquitto(tmp_path, port) as broker:
        async with publishing(f"mqtt://127.0.0.1:{port}") as source:
            await until(lambda: source.hub.subscriptions)
            broker.send_signal(signal.SIGSTOP)
            source.read = lambda name: "more than the socket holds" * 10**6
            source.hub.announce(NAME)
            await asyncio.sleep(0.5)
            started_s = time.monotonic()
        assert time.monotonic() - started_s < 1.5


async def test_a_retained_input_is_not_applied_and_others_are_acknowledged(broker_port):
    async with aiomqtt.Client("127.0.0.1", broker_port) as bot:
        await bot.publish(f"tickstate/inputs/{NAME}", json.dumps(VALUE), retain=True, qos=1)
        await bot.subscribe("tickstate/acks/#")
        async with publishing(f"mqtt://127.0.0.1:{broker_port}") as source:
            await until(lambda: source.hub.subscriptions)
            for name in (NAME, "nobody"):
                await bot.publish(f"tickstate/inputs/{name}", json.dumps(VALUE | {"id": "a"}))
            acks = [json.loads((await anext(bot.messages)).payload) for _ in range(2)]
    assert acks == [{"id": "a", "error": None}, {"id": "a", "error": "no signal has that name"}]
    assert [message.id for message in source.received] == ["a"]


async def test_current_values_are_published_again_to_a_restarted_broker(tmp_path):
    port = free_port()
    async with publishing(f"mqtt://127.0.0.1:{port}") as source:
        for value in (1, 2):
            await source.send(NAME, Value(value=value))
            with mosquitto(tmp_path, port):
                async with aiomqtt.Client("127.0.0.1", port) as bot:
                    await bot.subscribe("tickstate/signals/#")
                    signal = json.loads((await anext(bot.messages)).payload)
            assert signal["values"]["price"] == value
            await until(lambda: not source.hub.subscriptions)


async def test_mqtt_verifies_the_broker_and_shows_its_certificate_and_password(
    tmp_path, monkeypatch, caplog
):
    authority, port, password = trustme.CA(), free_port(), "p@ss/w:rd#%41"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "own.pem"
    )
    command = [program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "me", password]
    await asyncio.to_thread(subprocess.run, command, check=True)
    files = {
        "cafile": "ca.pem",
        "certfile": "own.pem",
        "keyfile": "own.pem",
        "password_file": "users",
    }
    lines = ["user root", f"listener {port} 127.0.0.1", "require_certificate true"]
    lines += [f"{key} {tmp_path / name}" for key, name in files.items()]
    (tmp_path / "m.conf").write_text("\n".join(lines))
    monkeypatch.setenv("SECRET", password)
    table = {"url": f"mqtts://127.0.0.1:{port}", "username": "me", "password": "${SECRET}"}
    settings = parse_settings(
        {"mqtt": table | {"ca_file": "ca.pem", "cert_file": "own.pem"}}, tmp_path
    )
    with server([program("mosquitto"), "-c", tmp_path / "m.conf"], port):
        async with publishing(settings.mqtt.url, None, settings.mqtt.cert_file):
            await until(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)
        async with publishing(
            settings.mqtt.url, settings.mqtt.ca_file, settings.mqtt.cert_file
        ) as source:
            await until(lambda: source.hub.subscriptions)
    assert "w:rd" not in caplog.text + repr(settings)
    assert "%3A" not in caplog.text + repr(settings)
