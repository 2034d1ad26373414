import shutil

import msgspec
import pytest

from tests.support import ROOT, SECOND, T0
from tickstate import Engine
from tickstate.engine.measures import measures
from tickstate.errors import SettingsError

BTC = "binance:BTC/USDT"


def settings_in(folder, kind):
    path = folder / "bot.toml"
    path.write_text(f'[strategies.mine]\nkind = "{kind}"\ninstrument = "{BTC}"\n')
    return path


def test_a_users_class_gets_status_expiry_and_metrics(tmp_path):
    shutil.copy(ROOT / "examples" / "buy_pressure.py", tmp_path)
    engine = Engine(settings_in(tmp_path, "buy_pressure.py:BuyPressure"))
    for i in range(20):
        assert engine.signal("mine").status == "warming"
        engine.trade(BTC, T0, 100.0, 1.0, "buy" if i % 4 else "sell")
    signal = engine.signal("mine")
    assert (signal.kind, signal.status) == ("buy_pressure", "live")
    assert signal.values == {"buy_share": pytest.approx(0.75), "action": "buy"}
    assert "tickstate_buy_pressure_buy_share" in {measure.name for measure in measures(engine)}
    engine.advance(T0 + 30 * 86_400 * SECOND)
    assert (engine.signal("mine").status, engine.signal("mine").values["action"]) == (
        "stale",
        "none",
    )


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        ("", "missing.py:A", "missing.py: No such file"),
        ("", "mine.py", "name the class too"),
        ("A = 1", "mine.py:A", "no subclass"),
        ("\nundefined", "mine.py:A", "mine.py, line 2: NameError"),
        ("def (", "mine.py:A", "SyntaxError"),
        ("from tickstate.strategies import *\nclass A(Strategy): pass", "mine.py:A", "`values`"),
    ],
)
def test_a_mistake_in_it_is_named(tmp_path, source, kind, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(SettingsError, match=message):
        Engine(settings_in(tmp_path, kind))


def edited_example(folder, old, new):
    source = (ROOT / "examples" / "buy_pressure.py").read_text()
    assert old in source
    (folder / "mine.py").write_text(source.replace(old, new) + "import numpy as np\n")
    return settings_in(folder, "mine.py:BuyPressure")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("self.trades = 0", "1 / 0", r"strategies.mine: .*mine.py, line \d+: ZeroDivisionError"),
        ("settings, markets)", "settings)", "mine.py: TypeError: .* 2 positional arguments"),
        ("[self.instrument]", "[self.leg]", r"mine.py, line \d+: AttributeError"),
        ("Values(Struct)", "Values", "Values must be a subclass of Struct"),
        ("(StrategySettings, frozen=True)", "", "Settings must be a subclass of StrategySettings"),
        ("from typing", "raise SystemExit\nfrom typing", "mine.py, line 3: SystemExit"),
    ],
)
def test_a_mistake_that_shows_as_it_is_made_is_named(tmp_path, old, new, message):
    with pytest.raises(SettingsError, match=message):
        Engine(edited_example(tmp_path, old, new))


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("np.mean([0.25, 0.75])", 0.5),
        ("np.float32('nan')", None),
        ("np.int64(3)", 3),
        ("{'a': np.arange(2)}", {"a": [0, 1]}),
    ],
)
def test_numpy_values_go_out_as_plain_ones(tmp_path, given, sent):
    signal = Engine(edited_example(tmp_path, "Values(share,", f"Values({given},")).signal("mine")
    assert signal.status == "warming"
    assert msgspec.json.decode(msgspec.json.encode(signal))["values"]["buy_share"] == sent


def test_a_value_that_cannot_be_sent_halts_its_strategy(tmp_path):
    signal = Engine(edited_example(tmp_path, "Values(share,", "Values(object(),")).signal("mine")
    assert (signal.status, signal.values["buy_share"]) == ("halted", None)
    assert "cannot carry a value of type object" in signal.reason
