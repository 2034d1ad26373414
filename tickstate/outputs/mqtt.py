"""Publishes signals to a broker, and takes inputs from it."""

import asyncio
import contextlib
import logging
import ssl
from urllib.parse import unquote, urlsplit

import aiomqtt
import msgspec

from tickstate.outputs.hub import Hub
from tickstate.signals import AnyInput

SIGNALS, INPUTS, STATUS = "tickstate/signals/", "tickstate/inputs/", "tickstate/status"
_ONLINE, _OFFLINE = b"online", b"offline"
_RETRY_S = 1.0
_KEEPALIVE_S = 5

log = logging.getLogger(__name__)


async def publish_mqtt(hub: Hub, url: str) -> None:
    """Run until cancelled, reconnecting whenever the broker is lost."""
    last_problem = ""
    while True:
        try:
            async with _client(url) as client:
                last_problem = ""
                await _serve(client, hub)
        except* aiomqtt.MqttError as errors:
            if (problem := str(errors.exceptions[0])) != last_problem:
                log.warning("MQTT broker %s: %s; still trying", urlsplit(url).hostname, problem)
            last_problem = problem
        await asyncio.sleep(_RETRY_S)


def _client(url: str) -> aiomqtt.Client:
    parts = urlsplit(url)
    is_secure = parts.scheme == "mqtts"
    return aiomqtt.Client(
        parts.hostname or "",
        parts.port or (8883 if is_secure else 1883),
        username=unquote(parts.username) if parts.username else None,
        password=unquote(parts.password) if parts.password else None,
        tls_context=ssl.create_default_context() if is_secure else None,
        keepalive=_KEEPALIVE_S,
        will=aiomqtt.Will(STATUS, _OFFLINE, qos=1, retain=True),
    )


async def _serve(client: aiomqtt.Client, hub: Hub) -> None:
    await client.subscribe(INPUTS + "#", qos=1)
    await client.publish(STATUS, _ONLINE, qos=1, retain=True)
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_take_inputs(client, hub))
            with hub.subscribe() as subscription:
                async for signal in subscription:
                    payload = msgspec.json.encode(signal)
                    await client.publish(SIGNALS + signal.name, payload, retain=True)
    except asyncio.CancelledError:
        # A clean disconnect sends no will.
        with contextlib.suppress(aiomqtt.MqttError):
            await client.publish(STATUS, _OFFLINE, qos=1, retain=True, timeout=0.5)
        raise


async def _take_inputs(client: aiomqtt.Client, hub: Hub) -> None:
    async for message in client.messages:
        # A retained input is an old one.
        if message.retain:
            continue
        name = message.topic.value.removeprefix(INPUTS)
        try:
            await hub.source.send(name, msgspec.json.decode(message.payload, type=AnyInput))
        except (KeyError, ValueError) as error:
            log.warning("an MQTT input for %r was refused: %r", name, error)
