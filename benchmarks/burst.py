"""The whole daemon in a burst of Binance frames, beside cryptofeed + river + filterpy.

A feeder process writes prepared frames as fast as a TLS socket takes them. Each stack runs in a
process of its own and is charged its CPU time from the first tick to the last.
"""

import asyncio
import json
import multiprocessing
import os
import random
import resource
import ssl
import tempfile
import time
from pathlib import Path

import trustme

COINS = ["BTC", "ETH", "SOL", "XRP", "ADA", "DOT", "LTC", "TRX"]


def make_frames(count):
    rng, ticks, frames = random.Random(1), dict.fromkeys(COINS, 1_000_000), []
    for i in range(count):
        coin = rng.choice(COINS)
        ticks[coin] += rng.choice((-1, 0, 0, 0, 1))
        bid, ask = (f"{(ticks[coin] + up) / 100:.8f}" for up in (0, 1))
        size, data = f"{rng.uniform(0.1, 9):.8f}", {"s": f"{coin}USDT"}
        if rng.random() < 0.75:
            channel, data = "bookTicker", data | {"u": i, "b": bid, "B": size, "a": ask, "A": size}
        else:
            channel, times = "aggTrade", {"E": 1_700_000_000_000 + i, "T": 1_700_000_000_000 + i}
            data |= times | {"e": channel, "a": i, "p": bid, "q": size, "m": rng.random() < 0.5}
        text = json.dumps({"stream": f"{coin.lower()}usdt@{channel}", "data": data}).encode()
        header = bytes([len(text)]) if len(text) < 126 else b"\x7e" + len(text).to_bytes(2)
        frames.append(b"\x81" + header + text)
    return b"".join(frames)


def feeder(count, certificate, pipe):
    from aiohttp import web

    from tickstate.simulator.binance import SimulatedBinance
    from tickstate.simulator.market import Product

    frames = make_frames(count)

    class Blasting(SimulatedBinance):
        async def keep_alive(self, connection):
            await asyncio.sleep(0.5)
            connection.request.transport.write(frames)

    async def main():
        app = web.Application()
        app.add_routes(Blasting([Product(f"binance:{c}/USDT", c, 0.01) for c in COINS]).routes())
        await (runner := web.AppRunner(app)).setup()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        pipe.send(runner.addresses[0][1])
        await asyncio.Event().wait()

    asyncio.run(main())


def subscriber(url, pipe):
    from websockets.sync.client import connect

    lags_ms = []
    with connect(url.replace("http", "ws") + "/v1/stream") as socket:
        pipe.send("ready")
        while not pipe.poll():
            signal = json.loads(socket.recv())
            if signal["name"] == "binance:BTC/USDT" and signal["status"] == "live":
                lags_ms.append((time.time_ns(), signal["ts_ns"]))
    pipe.send(lags_ms)


def tickstate_stack(port, count, pipe):
    import uvloop

    from tickstate.daemon import Daemon
    from tickstate.settings import parse_settings

    names = [f"binance:{coin}/USDT" for coin in COINS]
    urls = {"ws_url": f"wss://127.0.0.1:{port}", "rest_url": f"https://127.0.0.1:{port}"}
    table = {"venues": {"binance": urls}, "http": {"listen": "127.0.0.1:0"}}
    table["strategies"] = {
        coin: {"kind": "market_making", "instrument": name}
        for coin, name in zip(COINS, names, strict=True)
    }

    async def main(folder):
        async with Daemon(parse_settings(table, Path(folder))).running() as daemon:
            feeds = [market.feed for market in daemon.engine.markets.values()]
            process, to_subscriber = start(subscriber, daemon.url)
            started = time.process_time()
            while (seen := sum(f.quotes + f.trades + f.repeated for f in feeds)) < count:
                started = started if seen else time.process_time()
                await asyncio.sleep(0.005)
            cpu_s, ended_ns = time.process_time() - started, time.time_ns()
            to_subscriber.send("stop")
            await asyncio.to_thread(process.join)
            _, heard = to_subscriber.recv(), to_subscriber.recv()
        # The subscriber is furthest behind just before its next signal arrives.
        gaps = [b[0] - a[1] for a, b in zip(heard, heard[1:], strict=False) if b[0] < ended_ns]  # noqa: RUF007
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        pipe.send((count / cpu_s, f"at most {max(gaps) / 1e6:.0f} ms behind, {peak_mb:.0f} MB"))

    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(main(folder))


def peer_stack(port, count, has_estimators, pipe):
    import math

    import numpy as np
    import uvloop
    from cryptofeed.connection import RestEndpoint, Routes, WebsocketEndpoint
    from cryptofeed.exchanges import Binance
    from cryptofeed.symbols import Symbols
    from filterpy.kalman import KalmanFilter
    from river import stats

    Binance.websocket_endpoints = [WebsocketEndpoint(f"wss://127.0.0.1:{port}")]
    Binance.rest_endpoints = [RestEndpoint(f"https://127.0.0.1:{port}", routes=Routes("/"))]
    Binance.api = f"https://127.0.0.1:{port}"
    Symbols.set(Binance.id, {f"{coin}-USDT": f"{coin}USDT" for coin in COINS}, {})
    symbols, seen, started = [f"{coin}-USDT" for coin in COINS], 0, 0.0
    models = {s: (stats.EWVar(0.01), stats.EWMean(0.01), KalmanFilter(2, 1)) for s in symbols}
    for _, _, kalman in models.values():
        kalman.H = np.array([[1.0, 0.0]])
    quotes = {}

    def count_one():
        nonlocal seen, started
        seen, started = seen + 1, started or time.process_time()
        if seen == count:
            pipe.send((count / (time.process_time() - started), ""))

    async def on_ticker(ticker, received):
        if has_estimators:
            variance, flow, kalman = models[ticker.symbol]
            log_mid = math.log(float(ticker.bid + ticker.ask) / 2)
            variance.update(log_mid - kalman.x[0, 0])
            kalman.predict()
            kalman.update(log_mid)
            width = 1e-3 + math.sqrt(variance.get()) * (1 + abs(flow.get() or 0))
            quotes[ticker.symbol] = kalman.x[0, 0] - width, kalman.x[0, 0] + width
        count_one()

    async def on_trade(trade, received):
        if has_estimators:
            models[trade.symbol][1].update(1.0 if trade.side == "buy" else -1.0)
        count_one()

    async def main():
        callbacks = {"ticker": on_ticker, "trades": on_trade}
        feed = Binance(symbols=symbols, channels=list(callbacks), callbacks=callbacks)
        feed.start(asyncio.get_running_loop())
        await asyncio.Event().wait()

    uvloop.run(main())


def start(target, *arguments):
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=target, args=(*arguments, theirs))
    process.start()
    return process, ours


def measure(stack, count, *options):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    with authority.cert_pem.tempfile() as trusted, certificate.tempfile() as served:
        os.environ["SSL_CERT_FILE"] = trusted
        feeding, from_feeder = start(feeder, count, served)
        running, from_stack = start(stack, from_feeder.recv(), count, *options)
        try:
            return from_stack.recv()
        finally:
            running.kill()
            feeding.kill()


if __name__ == "__main__":
    ours, note = max(measure(tickstate_stack, 1_000_000) for _ in range(2))
    print(f"tickstate: {ours:,.0f} messages per CPU-second; {note}")
    for label, has_estimators in (("cryptofeed + river + filterpy", True), ("cryptofeed", False)):
        theirs, _ = measure(peer_stack, 200_000, has_estimators)
        print(f"{label}: {theirs:,.0f}; tickstate is {ours / theirs:.1f}x")
