import json

import pytest

from tests.support import data_file, tickstate


def test_the_demo_shows_quotes():
    done = tickstate("demo", "--duration", 5, "--listen", "127.0.0.1:0")
    assert done.returncode == 0, done.stderr
    assert " bid=" in done.stdout


def test_replay_merges_files_by_time_and_samples_them(tmp_path):
    (tmp_path / "bot.toml").write_text("")
    (tmp_path / "a.csv").write_text("timestamp,bid,ask\n1700000000,9,11\n1700000002,9,11.02\n")
    (tmp_path / "b.csv").write_text("timestamp,price,size,side\n1700000001000,5,1,buy\n")
    files = "x:A/B=a.csv", "y:A/B=b.csv"
    done = tickstate("replay", "bot.toml", *files, "--out", "s.jsonl", "--every", 1, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    signals = map(json.loads, (tmp_path / "s.jsonl").read_text().splitlines())
    assert [s["values"]["price"] for s in signals] == [10, None, 10, 5, pytest.approx(10.01), 5]
    assert "x:A/B" in done.stdout


def test_replay_finds_the_instruments_of_a_capture(tmp_path):
    (tmp_path / "bot.toml").write_text("")
    done = tickstate("replay", tmp_path / "bot.toml", data_file("ws/bybit_v5_20260809.jsonl.gz"))
    assert "bybit:DOGE/USDT:USDT" in done.stdout


@pytest.mark.parametrize("arguments", [("run", "no.toml"), ("replay", "bot.toml", "x:A/B=no.csv")])
def test_a_users_mistake_is_one_line_and_status_2(tmp_path, arguments):
    (tmp_path / "bot.toml").write_text("")
    done = tickstate(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No such file" in done.stderr
