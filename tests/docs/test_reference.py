import json
import runpy
import tomllib

import jsonschema
import msgspec
import pytest

from tests.support import ROOT, feed_engine
from tickstate import Engine
from tickstate.signals import Fill, Inventory, Reward, Value
from tickstate.simulator.demo import STRATEGIES, demo_market

REFERENCE = ROOT / "docs" / "reference"


def validator(name):
    schema = json.loads((REFERENCE / f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def as_sent(message):
    return json.loads(msgspec.json.encode(message))


def test_the_files_are_what_the_code_gives():
    wanted = runpy.run_path(REFERENCE / "generate.py")["files"]()
    stale = [name for name, text in wanted.items() if (REFERENCE / name).read_text() != text]
    assert stale == [], "run: python docs/reference/generate.py"


def test_real_signals_fit_their_schema():
    multiplied = {"binance:1000PEPE/USDT:USDT": {"multiplier": 1000}}
    engine = Engine({"strategies": STRATEGIES, "instruments": multiplied})
    signals, schema = engine.signals(), validator("signal")
    for _ in feed_engine(engine, demo_market(), 30):
        pass
    for signal in signals + engine.signals():
        schema.validate(as_sent(signal))
    quotes = as_sent(engine.signal("pepe"))
    assert not schema.is_valid(quotes | {"values": quotes["values"] | {"bid": "1"}})


def test_inputs_fit_their_schema():
    fill, schema = Fill(side="buy", price=1, size=2, id="a"), validator("input")
    for message in (fill, Inventory(position=-1), Reward(value=1, arm="a"), Value(value=2)):
        schema.validate(as_sent(message))
    assert not schema.is_valid(as_sent(fill) | {"size": 0})


@pytest.mark.parametrize(
    "path",
    [*sorted(ROOT.glob("tickstate/cli/templates/*")), ROOT / "deploy/settings/tickstate.toml"],
)
def test_settings_fit_their_schema(path):
    table, schema = tomllib.loads(path.read_text()), validator("settings")
    schema.validate(table)
    next(iter(table["strategies"].values()))["mistyped"] = 1
    assert not schema.is_valid(table)
