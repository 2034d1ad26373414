"""A bot that listens on both routes, and sends fills on both until each is acknowledged."""

import asyncio
import contextlib
import itertools
import json
import time

import aiohttp
from paho.mqtt import client as mqtt

_LOST = aiohttp.ClientError, OSError
_RETRY_S, _FILL_EVERY_S, _PATIENCE_S = 0.1, 0.2, 1.0


class Bot:
    def __init__(self, witness, http, broker_port):
        self._witness, self._http, self._broker_port = witness, http, broker_port
        self._broker, self._acks = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), asyncio.Queue()

    def jobs(self):
        return [
            _for_ever(self._hear_stream),
            self._hear_broker(),
            self._send_fills("by-http", self._post),
            self._send_fills("by-mqtt", self._publish),
        ]

    async def _hear_stream(self):
        async with self._http.ws_connect("/v1/stream") as socket:
            async for message in socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    self._witness.hear("stream", json.loads(message.data))

    async def _hear_broker(self):
        """On a thread, since a busy loop would read one message a turn and fall behind."""
        broker, soon = self._broker, asyncio.get_running_loop().call_soon_threadsafe
        topics = [("tickstate/signals/#", 0), ("tickstate/acks/#", 0)]
        broker.on_connect = lambda *_: broker.subscribe(topics)
        broker.on_disconnect = lambda *_: soon(self._witness.latest["broker"].clear)
        broker.on_message = lambda _, __, message: soon(self._take, message)
        broker.reconnect_delay_set(_RETRY_S, _RETRY_S)
        broker.connect_async("127.0.0.1", self._broker_port)
        broker.loop_start()
        try:
            await asyncio.Event().wait()
        finally:
            broker.disconnect()
            broker.loop_stop()

    def _take(self, message):
        if message.topic.startswith("tickstate/acks/"):
            self._acks.put_nowait(json.loads(message.payload))
        elif message.payload:
            self._witness.hear("broker", json.loads(message.payload))

    async def _send_fills(self, name, send):
        for number in itertools.count():
            self._witness.sent_s[name].append(time.time())
            while not await _is_acknowledged(send, name, number):  # noqa: ASYNC110
                await asyncio.sleep(_RETRY_S)
            self._witness.acknowledged_s[name].append(time.time())
            self._witness.counts["fills acknowledged"] += 1
            if number % 5 == 0:
                await _is_acknowledged(send, name, number // 2)  # which must not count again
            await asyncio.sleep(_FILL_EVERY_S)

    async def _post(self, name, fill):
        async with self._http.post(f"/v1/inputs/{name}", json=fill) as reply:
            return reply.status == 200

    async def _publish(self, name, fill):
        self._broker.publish(f"tickstate/inputs/{name}", json.dumps(fill))
        while (ack := await self._acks.get())["id"] != fill["id"]:
            pass
        return ack["error"] is None


async def _is_acknowledged(send, name, number):
    fill = {"type": "fill", "id": str(number), "side": "buy", "price": 1, "size": 1}
    with contextlib.suppress(*_LOST):
        async with asyncio.timeout(_PATIENCE_S):
            return await send(name, fill)
    return False


async def _for_ever(job):
    while True:
        with contextlib.suppress(*_LOST):
            await job()
        await asyncio.sleep(_RETRY_S)
