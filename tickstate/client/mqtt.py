"""Signals and inputs through an MQTT broker."""

import asyncio
import contextlib
import ssl
from collections.abc import Sequence

import aiomqtt
import msgspec

from tickstate.broker import broker_client
from tickstate.client.board import Board
from tickstate.client.link import Link
from tickstate.errors import InputError
from tickstate.signals import (
    ACKS_TOPIC,
    INPUTS_TOPIC,
    OFFLINE,
    SIGNALS_TOPIC,
    STATUS_TOPIC,
    Ack,
    AnyInput,
    Signal,
)

_ACK_TIMEOUT_S = 2.0


class MqttLink(Link):
    def __init__(self, url: str, names: Sequence[str], tls: ssl.SSLContext | None) -> None:
        self._url, self._tls = url, tls
        signals = [SIGNALS_TOPIC + _plain(name) for name in names] or [SIGNALS_TOPIC + "#"]
        self._topics = [(topic, 0) for topic in (STATUS_TOPIC, ACKS_TOPIC + "#", *signals)]
        self._broker: aiomqtt.Client | None = None
        self._awaited: dict[str | None, asyncio.Future[Ack]] = {}

    async def follow(self, board: Board) -> None:
        try:
            async with broker_client(self._url, self._tls) as broker:
                await broker.subscribe(self._topics)
                self._broker, board.problem = broker, "no signal has come through the broker yet"
                async for message in broker.messages:
                    with contextlib.suppress(msgspec.DecodeError):
                        self._receive(message, board)
        except aiomqtt.MqttError as error:
            raise ConnectionError(str(error)) from None
        finally:
            self._broker = None

    async def deliver(self, name: str, message: AnyInput) -> None:
        if self._broker is None:
            raise ConnectionError("the broker is not connected")
        answer = self._awaited[message.id] = asyncio.get_running_loop().create_future()
        try:
            await self._broker.publish(INPUTS_TOPIC + _plain(name), msgspec.json.encode(message))
            async with asyncio.timeout(_ACK_TIMEOUT_S):
                ack = await answer
        except aiomqtt.MqttError as error:
            raise ConnectionError(str(error)) from None
        finally:
            del self._awaited[message.id]
        if ack.error:
            raise InputError(ack.error)

    def _receive(self, message: aiomqtt.Message, board: Board) -> None:
        topic, payload = message.topic.value, message.payload
        if topic.startswith(SIGNALS_TOPIC):
            board.put(msgspec.json.decode(payload, type=Signal), is_retained=message.retain)
        elif topic.startswith(ACKS_TOPIC):
            ack = msgspec.json.decode(payload, type=Ack)
            if (answer := self._awaited.get(ack.id)) and not answer.done():
                answer.set_result(ack)
        elif payload == OFFLINE:
            board.withdraw_all("the daemon is offline")


def _plain(name: str) -> str:
    if "+" in name or "#" in name:
        raise InputError(f"no signal can be named {name!r}")
    return name
