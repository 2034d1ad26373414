import re

import aiohttp
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.monitoring.sources import BTC, PROMETHEUS, Scripted, promtool, render
from tests.support import SECOND, until
from tickstate.daemon.input_ages import InputAges
from tickstate.engine.describe import layout
from tickstate.engine.metric_names import value_metric
from tickstate.signals import Inventory, Measure
from tickstate.strategies import all_strategies


def samples(text):
    families = text_string_to_metric_families(text.decode())
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


async def test_every_declared_value_has_a_name_of_its_own_that_promtool_accepts():
    measures = [
        Measure(value_metric(kind, key, is_counter).name, "Help", type_, (), [((), 1.0)])
        for kind, cls in all_strategies().items()
        for key, note in layout(cls.Values).values.items()
        if note.type not in ("word", "other")
        for is_counter in [note.type == "counter"]
        for type_ in ["counter" if is_counter else "gauge"]
    ]
    assert len({measure.name for measure in measures}) == len(measures)
    promtool("check", "metrics", text=await render(measures))


async def test_an_own_strategy_and_many_instruments_pass_promtool(tmp_path):
    source = Scripted(tmp_path, [f"x:C{i}/USDT" for i in range(250)])
    source.tick()
    text = await render(source.measures())
    promtool("check", "metrics", text=text)
    found = samples(text)
    assert sum(key[0] == "tickstate_market_mid" for key in found) == 251
    assert found["tickstate_mine_wait_seconds", "mine"] == 1.5
    shares = {key[1]: value for key, value in found.items() if key[0] == "tickstate_mine_shares"}
    assert shares == {"twap": 0.25, "vwap": 0.75}


@pytest.mark.parametrize("mishap", ["silence", "failure"])
async def test_a_value_that_is_not_current_leaves_a_gap_and_a_counter_does_not(tmp_path, mishap):
    source = Scripted(tmp_path)
    source.tick()
    assert samples(await render(source.measures()))["tickstate_mine_level", "mine"] == 5
    if mishap == "silence":
        source.engine.advance(source.engine.now_ns + 3600 * SECOND)
    else:
        source.mine.is_broken = True
        source.tick()
    found = samples(await render(source.measures()))
    assert ("tickstate_mine_level", "mine") not in found
    assert (("tickstate_market_mid", BTC) in found) == (mishap == "failure")
    assert found["tickstate_market_quotes_total", BTC] >= 1


async def test_a_page_is_not_counted_as_a_bot(tmp_path):
    source = Scripted(tmp_path)
    async with source.serving() as url, aiohttp.ClientSession(url) as http:

        async def counts(subscriptions):
            await until(lambda: len(source.hub.subscriptions) == subscriptions)
            found = samples(await (await http.get("/metrics")).read())
            return [found["tickstate_subscribers", role] for role in ("bot", "broker", "viewer")]

        async with http.ws_connect("/v1/stream?viewer"):
            assert await counts(1) == [0, 0, 1]
            with source.hub.subscribe(is_broker=True):
                async with http.ws_connect("/v1/stream"):
                    assert await counts(3) == [1, 1, 1]
        assert await counts(0) == [0, 0, 0]


def test_an_inventory_is_as_old_as_its_latest_statement():
    ages = InputAges()
    ages.note("pepe", 100 * SECOND, Inventory(1.0, ts_ns=90 * SECOND))
    ages.note("pepe", 101 * SECOND, Inventory(1.0, ts_ns=50 * SECOND))
    ages.note("removed", 101 * SECOND, Inventory(1.0))
    assert ages.measure(["pepe"], 110 * SECOND).samples == [(("pepe", "inventory"), 20.0)]


def test_every_alert_is_seen_to_fire():
    promtool("test", "rules", PROMETHEUS / "alerts.test.yml")
    tests = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    fired = {c["alertname"] for t in tests for c in t["alert_rule_test"] if c.get("exp_alerts")}
    assert fired == set(re.findall(r"alert: (\w+)", (PROMETHEUS / "alerts.yml").read_text()))
