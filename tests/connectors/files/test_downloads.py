"""Files as venues publish them, and as users join them."""

import json
from pathlib import Path

import pytest

from tickstate.cli.output_files import replacing
from tickstate.connectors.dex.protocols.uniswap_v3 import SWAP
from tickstate.connectors.files import open_recording
from tickstate.errors import InputError
from tickstate.ticks import BUY, NOTICE, SECOND_NS, SELL

START_S = 1_735_689_600
KLINE_HEADER = "open_time,open,high,low,close,volume,close_time,quote_volume,count,a,b,ignore"


@pytest.fixture
def read(tmp_path):
    def read(lines, instrument="x:BTC/USDT", name="file"):
        """Each tick's instrument, seconds from the start, and first three numbers."""
        (path := tmp_path / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        recording = open_recording(path, instrument)
        names = recording.instruments
        return [
            (names[slot], time_ns / SECOND_NS - START_S, *numbers[:3])
            for batch in recording.batches(names.index)
            for (time_ns, slot, kind, _), numbers in zip(
                batch.keys.tolist(), batch.numbers.tolist(), strict=True
            )
            if kind != NOTICE
        ]

    return read


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("bare", [0, 5, 150])
def test_klines_from_before_and_after_binance_added_a_header(read, bare, mark):
    opens_ms = [(START_S + 60 * i) * 1000 for i in range(160)]
    rows = [f"{ms},10,12,9,11,1234567890123,{ms + 59_999},55.5,3,1,1,0" for ms in opens_ms]
    ticks = read(
        [*rows[:bare], mark + KLINE_HEADER, *rows[bare:-2], mark + KLINE_HEADER, *rows[-2:]]
    )
    assert [tick[1:4] for tick in ticks] == [(60 * i + 60, 11, 1234567890123) for i in range(160)]


def test_bybit_files_from_before_and_after_it_added_a_column(read):
    header = "id,timestamp,price,volume,side"
    rows = [header, f"1,{START_S}000,5,2,buy", header + ",rpi", f"1,{START_S + 1}000,6,3,sell,0"]
    assert [tick[1:] for tick in read(rows)] == [(0, 5, 2, BUY), (1, 6, 3, SELL)]


def test_a_later_header_in_another_order_is_refused(read):
    with pytest.raises(InputError, match="line 3"):
        read(["time,price,size", f"{START_S},100,2", "time,size,price", f"{START_S + 1},2,100"])


def test_signed_sizes_give_the_side(read):
    rows = [f"{i},{START_S + i}000,{size},100" for i, size in enumerate([-0.5, 2, -3])]
    ticks = read(["ID,MTS,AMOUNT,PRICE", *rows])
    assert [tick[1:] for tick in ticks] == [
        (0, 100, 0.5, SELL),
        (1, 100, 2, BUY),
        (2, 100, 3, SELL),
    ]


def test_a_lone_negative_size_gives_no_sides_and_is_named(read, caplog):
    ticks = read(["time,price,size", *(f"{i},100,{size}" for i, size in enumerate([2, -3, 4]))])
    assert [tick[3:] for tick in ticks] == [(2, 0), (-3, 0), (4, 0)]
    assert "line 3: rows with a negative size" in caplog.text


def test_an_empty_side_of_the_book_is_passed_on_and_named(read, caplog):
    ticks = read(["time,bid,ask,bid_size,ask_size", "1,99,101,1,1", "2,,101,,1"])
    assert ticks[1][2:] == (0, 101, 0)
    assert "line 3: rows with a bid or an ask but not both" in caplog.text


def bybit_book(second, bid):
    data = {"s": "BTCUSDT", "b": [[str(bid), "1"]], "a": [[str(bid + 1), "1"]], "u": 9, "seq": 9}
    time_ms = (START_S + second) * 1000
    return json.dumps(
        {"topic": "orderbook.500.BTCUSDT", "type": "snapshot", "ts": time_ms, "data": data}
    )


def test_bybits_archive_of_books_has_a_bare_frame_a_line(read):
    ticks = read([bybit_book(0, 100), bybit_book(1, 102)], "bybit:BTC/USDT:USDT")
    assert [tick[1:4] for tick in ticks] == [(0, 100, 101), (1, 102, 103)]


def test_joined_logs_keep_spot_and_perpetual_apart(read):
    lines = []
    for market, bid in ("linear", 100), ("spot", 200):
        lines.append(f"wss://stream.bybit.com/v5/public/{market} <-> {START_S}.0")
        lines += [f"{START_S + i}.0: {bybit_book(i, bid + i)}" for i in (0, 5)]
    spot, perp = "bybit:BTC/USDT", "bybit:BTC/USDT:USDT"
    expected = [(perp, 0, 100), (spot, 0, 200), (perp, 5, 105), (spot, 5, 205)]
    assert [tick[:3] for tick in read(lines, None)] == expected


def test_binance_frames_that_would_be_lost_or_mixed_are_refused(read):
    spot = '{"stream":"btcusdt@bookTicker","data":{"u":1,"b":"1","B":"1","a":"2","A":"1"}}'
    perp = spot.replace('"u"', f'"e":"bookTicker","E":{START_S}000,"u"')
    with pytest.raises(InputError, match="receipt time"):
        read([f"[{perp},{spot}]"])
    with pytest.raises(InputError, match="mixes Binance's spot and futures"):
        read([f"{START_S} {spot}", f"{START_S} {perp}"])


def test_logs_of_two_pools_are_refused(read):
    data = "0x" + "".join(f"{word:064x}" for word in (5, 2**256 - 5, 2**96, 10**9, 0))
    rows = [f"{i},{START_S + i},0,{pool},{SWAP},{data}" for i, pool in enumerate(["0xa", "0xb"])]
    with pytest.raises(InputError, match="line 3: address '0xb' is a second pool"):
        read(["block_number,block_timestamp,log_index,address,topics,data", *rows], "pool:p")


def test_a_replaced_output_stays_private(tmp_path):
    (path := tmp_path / "signals.jsonl").touch(0o600)
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_an_output_that_fails_is_named_and_leaves_the_other_as_it_was(tmp_path):
    if not (full := Path("/dev/full")).exists():
        pytest.skip("no device that is always full")
    (path := tmp_path / "signals.jsonl").write_text("old")
    with (
        pytest.raises(InputError, match=r"^/dev/full: No space"),
        replacing(full) as page,
        replacing(path),
    ):
        page.write(b"page")
    assert (path.read_text(), len(list(tmp_path.iterdir()))) == ("old", 1)


def test_a_download_that_stopped_inside_its_last_price_is_refused(tmp_path):
    text = "time,price\n" + "".join(f"{i},371.{i}\n" for i in range(30))
    (path := tmp_path / "file").write_text(text + "30,372")
    assert next(open_recording(path, "x:A").batches(lambda name: 0)).numbers[-1, 0] == 372
    path.write_text(text + "30,37")
    with pytest.raises(InputError, match="cut short"):
        list(open_recording(path, "x:A").batches(lambda name: 0))
