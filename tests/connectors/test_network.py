"""Certificates and proxies, for the built-in connectors and for ccxt."""

import asyncio
import os
import ssl

import pytest
import trustme

from tests.connectors.recorded_venue import recorded
from tests.connectors.venue_support import FOUR, busy_market, connected, reasons
from tests.support import until
from tickstate.connectors.network import proxy_for
from tickstate.connectors.protocol import VenueError
from tickstate.simulator.server import Simulator

SPOT, OKX_SPOT = FOUR[0], "okx:BTC/USDT"


@pytest.fixture
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def server_tls(authority, host="127.0.0.1"):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(tls)
    return tls


@pytest.fixture
def authority(monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "trusted.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
    return authority


@pytest.mark.parametrize("url", ["ws_url", "rest_url"])
@pytest.mark.parametrize("flaw", ["authority", "name"])
async def test_certificates_are_verified(authority, url, flaw):
    products = busy_market([SPOT]).products
    tls = server_tls(trustme.CA()) if flaw == "authority" else server_tls(authority, "a.invalid")
    async with Simulator(products).serving() as good, Simulator(products).serving(0, tls) as bad:
        venues = good.venue_settings()
        venues["binance"][url] = bad.venue_settings()["binance"][url]
        async with connected(venues=venues, watch=[SPOT]) as (_, sink):
            await until(lambda: "CERTIFICATE_VERIFY_FAILED" in reasons(sink))
        assert not bad.binance.requests


async def start_proxy(port, heads, is_refusing=False):
    """A CONNECT proxy that leads only to the simulator's port."""

    async def pipe(reader, writer):
        while data := await reader.read(65_536):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        heads[far_writer.get_extra_info("sockname")] = head
        writer.write(b"HTTP/1.1 %d X\r\n\r\n" % (407 if is_refusing else 200))
        pipes = pipe(reader, far_writer), pipe(far_reader, writer)
        await asyncio.gather(*pipes, return_exceptions=True)

    return await asyncio.start_server(serve, "127.0.0.1", 0)


@pytest.mark.parametrize("mode", ["asked", "not asked", "refusing"])
async def test_a_proxy_carries_rest_and_sockets(no_proxies, monkeypatch, authority, caplog, mode):
    products, heads = busy_market([SPOT]).products, {}
    async with Simulator(products).serving(0, server_tls(authority)) as simulator:
        proxy = await start_proxy(simulator.port, heads, mode == "refusing")
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter2@{address}")
        monkeypatch.setenv("NO_PROXY", "" if mode == "not asked" else "<-loopback>")
        async with connected(venues=simulator.venue_settings(), watch=[SPOT]) as (_, sink):
            await until(lambda: simulator.binance.connections or "HTTP 407" in reasons(sink))
        proxy.close()
    assert len(heads) == {"asked": 2, "not asked": 0, "refusing": 1}[mode]
    assert all(b"Proxy-Authorization: Basic" in head for head in heads.values())
    assert "hunter2" not in caplog.text + reasons(sink)


def test_the_proxy_is_chosen_by_scheme_and_host(no_proxies, monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", ".near.invalid")
    assert proxy_for("wss://venue.invalid/ws") == "http://proxy.invalid:3128"
    for url in ("ws://venue.invalid", "wss://a.near.invalid", "wss://localhost", "https://[::1]"):
        assert proxy_for(url) is None
    monkeypatch.setenv("all_proxy", "socks5://me:hunter2@proxy.invalid")
    with pytest.raises(VenueError, match="must be like http"):
        proxy_for("ws://venue.invalid")


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_ccxt_uses_the_proxy_and_verifies(no_proxies, monkeypatch, authority, is_trusted):
    tls, heads = server_tls(authority if is_trusted else trustme.CA()), {}
    async with recorded("okx_20220513", tls) as (venue, venues):
        proxy = await start_proxy(int(venues["okx"]["ws_url"].rpartition(":")[2]), heads)
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "<-loopback>")
        async with connected(venues=venues, watch=[OKX_SPOT]) as (_, sink):
            await until(lambda: venue.subscriptions or "cannot reach okx" in reasons(sink))
        proxy.close()
    assert venue.peers <= heads.keys()
    assert bool(venue.subscriptions) == bool(venue.peers) == is_trusted
