import re
from urllib.parse import quote

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.monitoring.sources import BTC, MARKUP, Scripted
from tests.support import free_port, program, until
from tickstate.daemon import Daemon
from tickstate.settings import parse_settings
from tickstate.simulator.demo import demo_venues

pytestmark = pytest.mark.asyncio(loop_scope="module")
expect.set_options(timeout=60_000)
TOKEN = "a-token-of-sixteen/+="
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program("chromium"), args=OFFLINE)


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """No script may fail, break the security policy or ask for anything elsewhere."""
    page, faults = await browser.new_page(viewport={"width": 1400, "height": 1200}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    yield page
    await page.close()
    assert faults == []


def card(page, name):
    return page.locator(f'[data-name="{name}"]')


async def has_status(page, name, status):
    await expect(card(page, name)).to_have_attribute("data-status", status)


async def test_the_demo_is_charted_and_fits_a_phone(page, tmp_path):
    async with demo_venues() as table:
        settings = parse_settings(table | {"http": {"listen": "127.0.0.1:0"}}, tmp_path)
        async with Daemon(settings).running() as daemon:
            await page.goto(daemon.url)
            pepe = card(page, "pepe")
            await expect(pepe.locator('[data-value="bid"] b')).to_have_text(re.compile(r"^0\.0000"))
            for legend in (r"book\s*0\.0000\d+ to", r"fair interval\s*0\.0000", r"fee\s*10\.00"):
                await expect(pepe).to_contain_text(re.compile(legend))
            await expect(card(page, "usdc")).to_contain_text(
                re.compile(r"threshold\s*-(\S+) to \1")
            )
            await card(page, "bybit:PEPE/USDT").locator("h3").click()
            for title in ("Spread (bps)", "Volatility (bps/√s)", "Half spread and its parts (bps)"):
                await expect(page.get_by_text(title, exact=True)).to_be_visible()
            await page.set_viewport_size({"width": 360, "height": 700})
            await page.get_by_text("All values").first.click()
            await expect(pepe).to_contain_text("The mid expected after")
            assert await page.evaluate("document.documentElement.scrollWidth") <= 360


async def test_an_own_strategy_gets_charts_and_marks_and_its_text_stays_text(page, tmp_path):
    source = Scripted(tmp_path)
    async with source.serving() as url:
        await page.goto(url)
        mine = card(page, "mine")
        for text in (f"Level {MARKUP}", "4 to 6", re.compile(r"vwap\s*0\.75")):
            await expect(mine).to_contain_text(text)
        source.mine.action = "buy"
        await expect(mine).to_have_class(re.compile("acting"))
        marks = "element => element.card.track.rows.flatMap((row) => row.mark ?? [])"
        assert await mine.evaluate(marks) == ["buy"]
        source.mine.is_broken = True
        await has_status(page, "mine", "halted")
        await expect(mine.locator(".reason")).to_contain_text(MARKUP)
        await expect(page).to_have_title("1 halted · tickstate")
        assert await page.locator("#injected").count() == 0


async def test_it_judges_expiry_itself_and_shows_a_lost_connection_until_it_is_back(page, tmp_path):
    source, port = Scripted(tmp_path), free_port()
    price = card(page, BTC).locator('[data-value="price"] b')
    async with source.serving(port=port) as url:
        await page.goto(url)
        await expect(price).to_have_text("100")
        source.is_frozen = True
        await expect(card(page, BTC).locator(".reason")).to_have_text("it has expired")
        await expect(price).to_have_text("–")
        assert source.read(BTC).status == "live"
        source.is_frozen = False
        await has_status(page, BTC, "live")
    await expect(page.get_by_role("alert")).to_contain_text("No connection to the daemon")
    await has_status(page, "mine", "unknown")
    await expect(price).to_have_text("–")
    async with Scripted(tmp_path, ["x:NEW/USDT"]).serving(port=port):
        await has_status(page, "x:NEW/USDT", "live")
        await expect(page.get_by_role("alert")).to_be_hidden()


async def test_the_token_comes_from_a_prompt_or_the_address(page, tmp_path):
    async with Scripted(tmp_path).serving(TOKEN) as url:
        await page.goto(url)
        for token in ("wrong €", f" {TOKEN} "):
            await page.get_by_label("needs its token").fill(token)
            await page.keyboard.press("Enter")
            if token == "wrong €":
                await expect(page.get_by_role("alert")).to_contain_text("refuses that token")
        await has_status(page, "mine", "live")
        for spelling in (TOKEN, quote(TOKEN, safe="")):
            await page.evaluate("sessionStorage.clear()")
            await page.goto("about:blank")
            await page.goto(f"{url}/#token={spelling}")
            await has_status(page, "mine", "live")
            assert page.url == f"{url}/"


async def test_of_1000_instruments_the_one_in_trouble_comes_first(page, tmp_path):
    source = Scripted(tmp_path, [f"x:C{i}/USDT" for i in range(999)])
    source.quoted.remove("x:C900/USDT")
    async with source.serving(every_s=1.0) as url:
        await page.goto(url)
        await expect(page.locator("#venues")).to_have_text("x 999/1000 live")
        await expect(page.locator(".feed").first).to_contain_text("waiting for the first tick")
        assert await page.locator(".feed").count() == 50
        await page.get_by_role("searchbox").fill("c777")
        await expect(page.locator(".feed")).to_have_count(1)
        await page.get_by_text("x:C777/USDT").click()
        await expect(page.locator(".feed canvas").first).to_be_visible()
        await page.goto("about:blank")
        await until(lambda: not source.hub.subscriptions)


async def test_history_is_bounded_and_has_a_gap_where_a_signal_expired(page, tmp_path):
    script = """async () => {
        const { Track } = await import("./static/track.js");
        const track = new Track({}, { charts: [], values: {} }, {});
        const take = (t, action) => track.take({
            epoch: 1, ts_ns: t * 1e9, expires_ns: (t + 5) * 1e9, status: "live", values: { action },
        });
        for (let i = 0; i < 200000; i++) take(i / 10, "none");
        const quiet = track.rows.length;
        for (let i = 0; i < 20000; i++) take(20000 + i / 100, i % 2 ? "buy" : "none");
        take(20300, "none");
        return [quiet, track.rows.length, track.rows.slice(-3).map((row) => row.status)];
    }"""
    async with Scripted(tmp_path).serving() as url:
        await page.goto(url)
        quiet, busy, statuses = await page.evaluate(script)
    assert (quiet, busy) == (pytest.approx(3600, abs=2), 4000)
    assert statuses == ["live", "unknown", "live"]
