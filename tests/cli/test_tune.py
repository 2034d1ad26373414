import os
import tomllib

import pytest

from tests.research.tuning.prices import RANGES, daily, settings, swinging
from tests.support import tickstate
from tickstate.cli.tuning import parse_range, run_tune
from tickstate.errors import InputError
from tickstate.research.tuning import Backtest, Range, tune
from tickstate.research.tuning.rewrite import tuned_settings

CONFIG = """# My bot
[http]
token = "${TUNE_TOKEN}"

[strategies.t]  # the market
kind = "trend"
instrument = "x:A"
slow_bars = 150  # a guess

[instruments."x:A"]
taker_fee_bps = 2
"""
VARY = ["--vary", "fast_bars=2:20", "--vary", "slow_bars=21:120"]


def test_tuned_settings_keep_comments_and_variables_and_run(tmp_path):
    config, out, page = tmp_path / "bot.toml", tmp_path / "tuned.toml", tmp_path / "tune.html"
    config.write_text(CONFIG)
    config.chmod(0o600)
    daily(tmp_path / "a.csv", swinging(2000))
    file, env = f"x:A={tmp_path / 'a.csv'}", os.environ | {"TUNE_TOKEN": "s" * 20}
    outputs = "--out", out, "--report", page, "--workers", 1
    done = tickstate("tune", config, file, *VARY, *outputs, env=env)
    assert done.returncode == 0, done.stderr
    assert "Tuning helped" in done.stdout
    assert "950 of 950" in done.stderr
    tuned = tomllib.loads(out.read_text())["strategies"]["t"]
    assert f"fast_bars = {tuned['fast_bars']}, slow_bars = {tuned['slow_bars']}" in done.stdout
    assert all(kept in out.read_text() for kept in ("# My bot", "${TUNE_TOKEN}", "# a guess"))
    assert (config.read_text(), out.stat().st_mode & 0o777) == (CONFIG, 0o600)
    assert "<polyline" in page.read_text()
    assert tickstate("replay", out, file, env=env).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        '[strategies]\nt = { kind = "trend", instrument = "x:A" }\n',
        'strategies.t.kind = "trend"\nstrategies.t.instrument = "x:A"\n\n[http]\n',
        '[strategies.t]\r\nkind = "trend"\r\n[http]\r\n[strategies.u]\r\nkind = "trend"',
    ],
)
def test_any_way_of_writing_the_table_is_kept(tmp_path, text):
    backtest = Backtest(settings(), [daily(tmp_path / "a.csv", swinging(300))])
    tuning, expected = tune(backtest, RANGES, budget=5, folds=0), tomllib.loads(text)
    expected["strategies"]["t"] |= tuning.best
    once = tuned_settings(text, "t", tuning)
    assert tomllib.loads(once) == expected
    assert tuned_settings(once, "t", tuning) == once


def test_the_input_is_never_overwritten(tmp_path):
    config, link = tmp_path / "bot.toml", tmp_path / "link.toml"
    config.write_text(CONFIG)
    link.symlink_to(config)
    for outputs in (link, None, None), (None, config, None), (None, None, config):
        with pytest.raises(InputError, match="would overwrite"):
            run_tune(config, ["x:A=a.csv"], ["fast_bars=2:9"], None, *outputs)
    assert config.read_text() == CONFIG


def test_ranges_as_people_type_them():
    assert parse_range(" Fast-Bars = 2 .. 50") == ("fast_bars", Range(2, 50))
    assert parse_range("x=-1.5:1_000:0.5") == ("x", Range(-1.5, 1000, 0.5))
    assert parse_range("x=1e-4:0.1:LOG") == ("x", Range(1e-4, 0.1, log=True))
    for wrong in "x", "x=3", "x=5:2", "x=0:1:log", "x=0:inf", "x=0:1:0", "x=0,5:2", "x=1:2:3:4":
        with pytest.raises(InputError, match="--vary"):
            parse_range(wrong)
