"""Tries settings out without serving anything or touching what was learned."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import aiomqtt
from yarl import URL

from tickstate.broker import broker_client, broker_tls
from tickstate.daemon.clock import SteadyClock
from tickstate.daemon.connect import Connectors
from tickstate.engine import Engine
from tickstate.outputs.access import require_token
from tickstate.settings import MqttSettings, Settings, require_signals


class Finding(NamedTuple):
    is_good: bool
    text: str


class Trial:
    """Making one raises the SettingsError that starting a daemon would."""

    def __init__(self, settings: Settings) -> None:
        require_signals(settings)
        require_token(settings.http.host, settings.http.token)
        self._settings, self._clock = settings, SteadyClock().now_ns
        self._engine = Engine(settings)
        self._connectors = Connectors(settings, self._engine.sink(), self._clock)
        mqtt = settings.mqtt
        self._tls = broker_tls(mqtt.ca_file, mqtt.cert_file, mqtt.key_file) if mqtt else None

    def describe(self) -> Iterator[str]:
        for name, entry in self._settings.strategies.items():
            yield f"{name}: {entry.cls.kind} on {', '.join(entry.legs()) or 'inputs alone'}"
        for name, market in self._engine.markets.items():
            maker, taker = market.feed.terms.maker_fee_bps, market.feed.terms.taker_fee_bps
            fees = [
                f"{role} {bps:g} bp"
                for role, bps in (("maker", maker), ("taker", taker))
                if bps is not None
            ]
            yield f"{name}: {', '.join(fees) or 'no fees stated'}"

    async def connect(self, timeout_s: float) -> list[Finding]:
        """Stream until every instrument has ticked, or the time is up."""
        engine = self._engine
        waiting = {name for name in engine.markets if not name.startswith("series:")}
        findings = []
        engine.advance(self._clock())
        streaming = asyncio.create_task(self._connectors.run())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while waiting:
                    await asyncio.sleep(0.05)
                    for signal in map(engine.signal, sorted(waiting)):
                        if signal.status == "live":
                            waiting.remove(signal.name)
                            findings.append(
                                Finding(True, f"{signal.name} at {signal.values['price']:.8g}")
                            )
        findings += [Finding(False, str(engine.signal(name).reason)) for name in sorted(waiting)]
        for name in self._settings.strategies:
            if (signal := engine.signal(name)).status == "halted":
                findings.append(Finding(False, f"{name} is halted: {signal.reason}"))
        streaming.cancel()
        await asyncio.wait([streaming])
        if self._settings.mqtt:
            findings.append(await self._try_broker(self._settings.mqtt))
        return findings

    async def _try_broker(self, mqtt: MqttSettings) -> Finding:
        label = f"MQTT broker {URL(mqtt.url).host}"
        try:
            async with broker_client(mqtt.url, self._tls):
                return Finding(True, label)
        except aiomqtt.MqttError as error:
            return Finding(False, f"{label}: {error}")
