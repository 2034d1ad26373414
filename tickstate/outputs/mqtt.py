"""Publishes signals to a broker, and takes inputs from it."""

import asyncio
import contextlib
import itertools
import logging
from urllib.parse import urlsplit

import aiomqtt
import msgspec

from tickstate.broker import broker_client, broker_tls
from tickstate.errors import InputError, TickstateError
from tickstate.outputs.hub import Hub
from tickstate.outputs.inputs import decode_input, id_of
from tickstate.signals import (
    ACKS_TOPIC,
    INPUTS_TOPIC,
    OFFLINE,
    ONLINE,
    SIGNALS_TOPIC,
    STATUS_TOPIC,
    Ack,
)
from tickstate.waiting import is_cancelled

_RETRY_S = 1.0
_GOODBYE_S = 0.3
_MOST_PENDING_CALLS = 100
_MOST_WAITING_INPUTS = 10_000

log = logging.getLogger(__name__)


async def publish_mqtt(
    hub: Hub,
    url: str,
    ca_file: str | None = None,
    cert_file: str | None = None,
    key_file: str | None = None,
) -> None:
    """Run until cancelled, reconnecting whenever the broker is lost."""
    tls = broker_tls(ca_file, cert_file, key_file)
    will = aiomqtt.Will(STATUS_TOPIC, OFFLINE, qos=1, retain=True)
    options = {"will": will, "max_queued_incoming_messages": _MOST_WAITING_INPUTS}
    last_problem = ""
    while not is_cancelled():
        try:
            async with broker_client(url, tls, **options) as client:
                last_problem = ""
                await _serve(client, hub)
        except* aiomqtt.MqttError as errors:
            if (problem := str(errors.exceptions[0])) != last_problem and not is_cancelled():
                log.warning("MQTT broker %s: %s; still trying", urlsplit(url).hostname, problem)
            last_problem = problem
        await asyncio.sleep(0 if is_cancelled() else _RETRY_S)


async def _serve(client: aiomqtt.Client, hub: Hub) -> None:
    async def publish(name: str, payload: bytes) -> None:
        await client.publish(SIGNALS_TOPIC + name, payload, retain=True)

    client.pending_calls_threshold = _MOST_PENDING_CALLS
    await client.subscribe(INPUTS_TOPIC + "#", qos=1)
    await client.publish(STATUS_TOPIC, ONLINE, qos=1, retain=True)
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_take_inputs(client, hub))
            with hub.subscribe(is_broker=True) as subscription:
                async for parcel in subscription:
                    # Together, since each takes turns of the loop, which are long in a burst.
                    await asyncio.gather(*itertools.starmap(publish, parcel.items()))
    except asyncio.CancelledError:
        # It also bounds the disconnect, which a broker that has stopped reading would hold up.
        client.timeout = _GOODBYE_S
        # A clean disconnect sends no will.
        with contextlib.suppress(aiomqtt.MqttError):
            await client.publish(STATUS_TOPIC, OFFLINE, qos=1, retain=True)
        raise


async def _take_inputs(client: aiomqtt.Client, hub: Hub) -> None:
    last_error = None
    async for message in client.messages:
        # A retained input is an old one, and clearing it sends an empty one.
        if message.retain or not message.payload:
            continue
        while not hub.input_rate.admits():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        name = message.topic.value.removeprefix(INPUTS_TOPIC)
        if not (ack := await _apply(hub, name, message.payload)):
            continue
        if ack.error and ack.error != last_error:
            log.warning("an MQTT input for %.100r was refused: %r", name, ack.error)
            last_error = ack.error
        await client.publish(ACKS_TOPIC + name, msgspec.json.encode(ack))


async def _apply(hub: Hub, name: str, payload: bytes) -> Ack | None:
    """No answer has the bot send it again, as HTTP's 503 does."""
    try:
        message = decode_input(payload)
    except InputError as error:
        return Ack(id_of(payload), str(error))
    try:
        if name not in hub.source.names():
            raise InputError("no signal has that name")
        await hub.source.send(name, message)
    except TickstateError as error:
        may_pass = message.id and not isinstance(error, InputError)
        return None if may_pass else Ack(message.id, str(error))
    return Ack(message.id)
