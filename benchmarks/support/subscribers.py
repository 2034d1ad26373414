"""Bots and a Prometheus, as the daemon meets them."""

import threading
import time
import urllib.request

import msgspec
from websockets.sync.client import connect


def stream(url, query=""):
    return connect(f"{url.replace('http', 'ws')}/v1/stream{query}", proxy=None, compression=None)


def keep_scraping(url):
    """Get /metrics each second, on a thread, until the daemon has gone."""

    def scrape():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while True:
            started_s = time.monotonic()
            try:
                opener.open(f"{url}/metrics").read()
            except OSError:
                return
            times_s.append(time.monotonic() - started_s)
            time.sleep(max(1.0 - times_s[-1], 0))

    times_s = []
    threading.Thread(target=scrape, daemon=True).start()
    return times_s


def listen(url, pipe):
    """Take every signal until asked, then answer (when it came, the signal) for each."""
    heard = []
    with stream(url) as socket:
        pipe.send("ready")
        while not pipe.poll():
            try:
                payload = socket.recv(0.05, decode=False)
            except TimeoutError:
                continue
            heard.append((time.time_ns(), payload))
        pipe.send([(at_ns, msgspec.json.decode(payload)) for at_ns, payload in heard])
