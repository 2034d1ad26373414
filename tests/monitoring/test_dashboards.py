import asyncio
import contextlib
import itertools
import json
import re
import runpy
import shutil
import subprocess
import time

import aiohttp
import pytest
import yaml

from tests.monitoring.sources import PROMETHEUS, promtool
from tests.support import ROOT, free_port, program, server, unavailable
from tickstate.daemon import Daemon
from tickstate.settings import parse_settings
from tickstate.signals import Fill, Inventory, Reward
from tickstate.simulator.demo import demo_venues

GRAFANA = ROOT / "deploy" / "grafana"
TOKEN = "a-token-of-sixteen"
# With the demo's own, one strategy of each kind.
MORE_STRATEGIES = {
    "algos": {"kind": "algo_selection", "arms": ["twap", "vwap"], "minimize": True},
    "mean": {
        "kind": "estimator",
        "estimator": "Moments",
        "instrument": "binance:BTC/USDT",
        "field": "mid",
    },
    "pair": {
        "kind": "pairs",
        "legs": ["bybit:BTC/USDT:USDT", "binance:BTC/USDT"],
        "bar_s": 0.05,
        "warm_up_bars": 20,
        "halt_on_break": False,
    },
    "drift": {"kind": "trend", "instrument": "binance:BTC/USDT", "bar_s": 0.05},
}


def boards():
    return {path.stem: json.loads(path.read_text()) for path in GRAFANA.glob("dashboards/*.json")}


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_files_are_what_the_generator_writes():
    wanted = runpy.run_path(GRAFANA / "generate.py")["dashboards"]()
    written = {path.name: path.read_text() for path in GRAFANA.glob("dashboards/*")}
    stale = [name for name in wanted | written if wanted.get(name) != written.get(name)]
    assert stale == [], "run: python deploy/grafana/generate.py"


def test_panels_do_not_overlap_and_use_the_provisioned_source():
    provisioned = (GRAFANA / "provisioning/datasources/prometheus.yaml").read_text()
    uid = yaml.safe_load(provisioned)["datasources"][0]["uid"]
    for board in boards().values():
        assert {panel["datasource"]["uid"] for panel in board["panels"]} == {uid}
        cells = [
            (at["x"] + x, at["y"] + y)
            for at in (panel["gridPos"] for panel in board["panels"])
            for x, y in itertools.product(range(at["w"]), range(at["h"]))
        ]
        assert (len(set(cells)), max(cells)[0]) == (len(cells), 23)


def test_they_are_valid_against_grafanas_schema(tmp_path):
    modules = ROOT / ".tools/grafana/node_modules"
    if not modules.exists():
        unavailable("run .ci/setup/grafana.sh")
    (tmp_path / "node_modules").symlink_to(modules)
    lines = [
        'import type { Dashboard as Model } from "@grafana/schema";',
        # JSON has an enum's text in place of its member.
        "type Json<T> = T extends string ? `${T}` : T extends object ? Fields<T> : T;",
        "type Fields<T> = { [K in keyof T]: Json<T[K]> };",
        "type Dashboard = Json<Model>;",
    ]
    lines += [f"const {name}_: Dashboard = {json.dumps(b)};" for name, b in boards().items()]
    # A check that lets this through checks nothing.
    lines += ["// @ts-expect-error", "const bad: Dashboard = {schemaVersion: 1, panels: [{a: 1}]};"]
    (tmp_path / "boards.ts").write_text("\n".join(lines))
    flags = "--noEmit --strict --skipLibCheck --moduleResolution bundler --module esnext"
    command = [modules / ".bin/tsc", *flags.split(), "boards.ts"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[:3000]


@contextlib.contextmanager
def prometheus_scraping(daemon, folder):
    """With the deployed settings, but for the target, the token's file and the pace."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [daemon.url.removeprefix("http://")]}]
    job["authorization"]["credentials_file"], job["scrape_interval"] = "token", "1s"
    (folder / "token").write_text(TOKEN)
    (folder / "prometheus.yml").write_text(json.dumps(config))
    shutil.copy(PROMETHEUS / "alerts.yml", folder)
    port = free_port()
    flags = {"config.file": folder / "prometheus.yml", "storage.tsdb.path": folder / "tsdb"}
    flags["web.listen-address"] = f"127.0.0.1:{port}"
    with server([program("prometheus"), *(f"--{k}={v}" for k, v in flags.items())], port):
        yield f"http://127.0.0.1:{port}"


def queries(daemon):
    """Those of every panel and variable, and every metric that an alert reads."""
    chosen = {signal.kind: signal.name for signal in map(daemon.read, daemon.names())}
    chosen |= {"market": "bybit:PEPE/USDT", "overview": ""}
    assert boards().keys() <= chosen.keys(), "add a strategy of the new kind to MORE_STRATEGIES"
    for kind, board in boards().items():
        for target in (target for panel in board["panels"] for target in panel["targets"]):
            expr = target["expr"].replace("$__rate_interval", "20s")
            yield re.sub(r"\$(strategy|instrument)\b", chosen[kind], expr)
        for variable in board["templating"].get("list", []):
            yield re.fullmatch(r"label_values\((.+), signal\)", variable["query"])[1]
    # Only a daemon on Ray has shards, and its own tests read that metric.
    rules = (PROMETHEUS / "alerts.yml").read_text()
    yield from re.findall(r"tickstate_(?!shard_)\w+(?:\{.*?\})?", rules)


async def play_bot(daemon):
    for cost, arm in enumerate(["twap", "vwap"] * 3):
        await daemon.send("algos", Reward(float(cost), arm))
    await daemon.send("pepe", Inventory(1e6))
    await daemon.send("usdc", Inventory(0.0))
    if bid := daemon.read("pepe").values["bid"]:
        await daemon.send("pepe", Fill("buy", bid, 1e5))


async def test_every_query_returns_data_from_a_real_prometheus(tmp_path):
    async with demo_venues() as table:
        table |= {"http": {"listen": "127.0.0.1:0", "token": TOKEN}}
        table["strategies"] = table["strategies"] | MORE_STRATEGIES
        async with Daemon(parse_settings(table, tmp_path)).running() as daemon:
            empty, start_s = set(queries(daemon)), time.time()
            with prometheus_scraping(daemon, tmp_path) as url:
                async with aiohttp.ClientSession(url) as http:
                    while empty := {q for q in empty if not await has_data(http, q, start_s)}:
                        assert time.time() < start_s + 150, empty
                        await play_bot(daemon)
                        await asyncio.sleep(2)
            headers = {"Authorization": f"Bearer {TOKEN}"}
            async with aiohttp.ClientSession(daemon.url, headers=headers) as http:
                promtool("check", "metrics", text=await (await http.get("/metrics")).read())


async def has_data(http, query, start_s):
    span = {"query": query, "start": start_s, "end": time.time(), "step": 1}
    async with http.get("/api/v1/query_range", params=span) as reply:
        assert reply.status in (200, 503), (query, await reply.text())
        return reply.ok and (await reply.json())["data"]["result"]
