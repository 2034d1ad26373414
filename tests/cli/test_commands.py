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


def test_a_report_has_a_paper_result_and_leaves_the_signals_alone(tmp_path):
    settings = '[strategies.mm]\nkind = "market_making"\ninstrument = "binance:BTC/USDT:USDT"\n'
    (tmp_path / "bot.toml").write_text(settings)
    name = "trades/tardis_binance-futures_{}_2020-02-22_BTCUSDT.csv.gz"
    command = "replay", "bot.toml", *(data_file(name.format(k)) for k in ("quotes", "trades"))
    tickstate(*command, "--out", "a.jsonl", cwd=tmp_path)
    done = tickstate(*command, "--out", "b.jsonl", "--report", "r.html", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "a.jsonl").read_bytes() == (tmp_path / "b.jsonl").read_bytes()
    assert "Fill assumptions" in (tmp_path / "r.html").read_text("utf-8")


def test_replay_starts_at_time_0_warns_of_no_overlap_and_spares_its_inputs(tmp_path):
    (tmp_path / "bot.toml").write_text("")
    for day in range(10):
        (tmp_path / f"{day}.csv").write_text(f"t,price\n{2 * day},5\n{2 * day + 1},0\n")
    command = "replay", "bot.toml", *(f"x:A/B={day}.csv" for day in range(9)), "y:A/B=9.csv"
    done = tickstate(*command, "--out", "s.jsonl", "--every", 1, cwd=tmp_path)
    assert "9 ticks accepted" in done.stdout
    assert "9 invalid" in done.stdout
    assert "do not overlap" in done.stderr
    lines = (tmp_path / "s.jsonl").read_text().splitlines()
    assert (len(lines), json.loads(lines[0])["status"]) == (40, "live")
    assert tickstate(*command, "--report", "./9.csv", cwd=tmp_path).returncode == 2
    assert (tmp_path / "9.csv").read_text().startswith("t,price")
