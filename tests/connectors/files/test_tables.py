import gzip
import io
import random
import zipfile

import numpy as np
import polars as pl
import pytest

from tests.support import SECOND, data_file
from tickstate.connectors.files import delimited, open_recording, order
from tickstate.errors import InputError
from tickstate.ticks import NOTICE, QUOTE, TRADE

CLEAN = "timestamp,bid,ask\n1706745599,1234.5,1235\n1706745600,1236,1236.25\n"


def ticks(path, instrument="x:A/B"):
    batches = list(open_recording(path, instrument).batches(lambda name: 0))
    keys = np.concatenate([batch.keys for batch in batches]).tolist()
    numbers = np.concatenate([batch.numbers for batch in batches]).tolist()
    return [(key[0], key[2], *row) for key, row in zip(keys, numbers, strict=True)]


def ns(text):
    return int(np.datetime64(text, "ns").astype(np.int64))


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", data)
    return buffer.getvalue()


def parquet(data):
    pl.read_csv(data).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data, name="a.csv", instrument="x:A/B"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return ticks(tmp_path / name, instrument)

    return read


@pytest.mark.parametrize(
    "data",
    [
        "\ufeff" + CLEAN.upper().replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").replace("\n", "\n\n"),
        CLEAN.replace(",", " , ").rstrip(),
        CLEAN.replace(",", ";").replace(".", ",").replace("123", "1.23"),
        "Quotes, by time\n\n" + CLEAN + ",,\nTotal,1,2\n",
        'Time,Ask,Bid\n1706745600000,"1,236.25",1236\n1706745599000000,$1235,1234.5\n',
        "Date,Time,Bid,Ask\n1/31/2024,11:59:59 PM,1234.5,1235\n2/1/2024,12:00 AM,1236,1236.25\n",
        "date,bid,ask\n01.02.2024 00:59:59+01:00,1234.5,1235\n1 Feb 2024,1236,1236.25\n",
        *(pack(CLEAN.encode()) for pack in (gzip.compress, zipped, parquet)),
    ],
    ids=range(12),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, data):
    assert read(data) == [
        (1706745599 * SECOND, QUOTE, 1234.5, 1235, 0, 0),
        (1706745600 * SECOND, QUOTE, 1236, 1236.25, 0, 0),
    ]


@pytest.mark.parametrize(
    ("cell", "name", "expected"),
    [
        ("728265600", "a.csv", "1993-01-29"),
        ("728265600000", "a.csv", "1993-01-29"),
        ("19930129", "a.csv", "1993-01-29"),
        ("1696982287.4922", "a.csv", "2023-10-10T23:58:07.4922"),
        ("1730130143833000001", "a.csv", "2024-10-28T15:42:23.833000001"),
        ("2024-01-31T18:00:00.5-0530", "a.csv", "2024-01-31T23:30:00.5"),
        ("2", "a.csv", "1970-01-01T00:00:02"),
        ("09:30:00", "a_20221213.csv", "2022-12-13T09:30"),
    ],
)
def test_times(read, cell, name, expected):
    assert read(f"t,price\n{cell},5\n", name)[0][0] == ns(expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("date,price\n01/02/2024,5\n", "line 2: date '01/02/2024' may have the day or the month"),
        ('t,price\n1,"1,234"\n', "line 2: price '1,234' may have a decimal comma"),
        ("t,price\n1,5\n\n2,five\n", "line 4: price 'five' is not a number"),
        ("t,price\n1,5\n2,5,5\n", "line 3: 3 cells under 2 headings"),
        ("t,price\n1.70675E+12,5\n", "lost digits"),
        ("t,price,side\n1,5,bid\n", "line 2: side 'bid' must be buy or sell"),
        ("t,price,symbol\n1,5,C\n2,6,D\n", "holds 'C', 'D'"),
        ("t,price\n1,5\n#VALUE!,6\n", "line 3: t '#VALUE!' is not a time"),
        ("t,price\n", "no rows"),
        ("", "is empty"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (zipped(CLEAN)[:-9], "cut short"),
        (parquet(CLEAN.encode())[:-9], "cut short"),
    ],
    ids=range(13),
)
def test_what_is_unclear_is_refused_with_its_cause(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_a_bar_is_known_at_its_close_and_needs_volume(read):
    bars = "0,5,7,4,6,1\n60000,6,6,6,6,0\n180000,6,9,6,8,2\n\n"
    first, idle, last = read(bars, "20221213_trade.csv")
    assert first == (ns("2022-12-13T00:01"), TRADE, 6, 1, 0, 0)
    assert idle[:2] == (ns("2022-12-13T00:02"), NOTICE)
    assert last == (ns("2022-12-13T00:04"), TRADE, 8, 2, 0, 0)
    daily = read("Date,Open,Close,Adj Close,Volume\n1993-01-29,4,5,2.5,9\n")
    assert daily == [(ns("1993-01-30"), TRADE, 2.5, 9, 0, 0)]


@pytest.mark.parametrize("disorder", ["jitter", "reversed", "shuffled", "late"])
def test_long_files_are_put_in_order(read, monkeypatch, disorder):
    monkeypatch.setattr(order, "WINDOW_ROWS", 400)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2000)
    rng, times = random.Random(1), list(range(1, 2001))
    spread = {"jitter": 20, "shuffled": 1e6}.get(disorder, 0)
    times.sort(key=lambda t: t + rng.uniform(0, spread), reverse=disorder == "reversed")
    text = "t,price\n" + "".join(f"{t},{t}\n" for t in times)
    if disorder == "late":
        with pytest.raises(InputError, match=r"line 2002.*sort the file"):
            read(text + "3,3\n")
    else:
        assert [(t[0], t[2]) for t in read(text)] == [(t * SECOND, t) for t in sorted(times)]


def test_damaged_files_give_ticks_or_an_input_error(read):
    rng, trades = (
        random.Random(2),
        b"date,price,side\n2024-01-31 10:00:00,5,buy\n2024-02-01,6,sell\n",
    )
    frame = b'1723161254087891268 {"stream":"ab@bookTicker","data":{"b":1,"B":1,"a":2,"A":1}}\n'
    samples = CLEAN.encode(), trades, b"0,5,7,4,6,1\n60000,6,6,6,6,0\n", frame * 2, zipped(CLEAN)
    for _ in range(300):
        data = bytearray(rng.choice(samples))
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 3)] = rng.choices(b'0199,,;."\n\r -:e\xff{', k=2)
        try:
            times = [tick[0] for tick in read(bytes(data), instrument="x:A/B")]
        except InputError:
            continue
        assert times == sorted(times), data


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("trades/binance_spot_BTCUSDT-aggTrades-2026-01-01.csv.gz", 5000, (87648.21, 0.08185, -1)),
        ("trades/bybit_spot_1INCHUSDT_2025-05-19.csv.gz", 6682, (0.2271, 220.16, 1)),
        ("trades/bybit_linear_FXSUSDT_2023-10-10.csv", 15, (5.239, 0.86, -1)),
        ("trades/binance_spot_BTCUSDT_2026-04-24.parquet", 17226, (77925.99, 0.00861, -1)),
        ("crossvenue/minute_bybit_inverse_BTCUSD_quote_20221213.csv.gz", 464, (17210, 17210.5)),
        ("crossvenue/minute_binanceus_BTCUSDC_202303.parquet", 30240, (23152.65,)),
        ("equities/etf/EWA.csv.gz", 6241, (3.6926372051239014, 35200)),
    ],
)
def test_recorded_tables(name, count, first):
    rows = ticks(data_file(name))
    assert (len(rows), rows[0][2 : 2 + len(first)]) == (count, first)


@pytest.mark.parametrize(
    ("name", "instrument"),
    [
        ("trades/tardis_binance-futures_quotes_2020-02-22_BTCUSDT.csv.gz", "binance:BTC/USDT:USDT"),
        ("ws/binance_usdm_ethusdt_20240718.txt.gz", "binance:ETH/USDT:USDT"),
        ("ws/binance_spot_multi_20211012.jsonl.gz", "binance:NKN/USDT"),
        ("ws/bybit_spot_orderbook1_20250613.txt", "bybit:OP/USDC"),
        ("ws/bybit_linear_btcusdt_orderbook1_20241108.json.gz", "bybit:BTC/USDT:USDT"),
    ],
)
def test_files_that_name_their_instruments(name, instrument):
    assert instrument in open_recording(data_file(name)).instruments
    times = [tick[0] for tick in ticks(data_file(name), None) if tick[1] == QUOTE]
    assert len(times) > 50
    assert times == sorted(times)


def test_price_windows():
    path = data_file("crossvenue/btc_11venues_50ms_windows_20260419.json.gz")
    first = ticks(path, "bybit:BTC/USDT:USDT")[0]
    assert first[:3] == (ns("2026-04-19T00:01:25"), TRADE, 75150.8)


@pytest.mark.parametrize(
    ("dates", "first_known"),
    [
        # Yahoo ends weeks and months with a row for the latest day.
        (["2024-01-01", "2024-01-08", "2024-01-15", "2024-01-19"], "2024-01-08"),
        (["2024-01-01", "2024-02-01", "2024-03-01", "2024-03-04"], "2024-02-01"),
        (["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-15"], "2024-01-02"),
    ],
)
@pytest.mark.parametrize("heading", ["close", "price"])
def test_a_dated_price_is_known_only_when_its_period_ends(read, dates, first_known, heading):
    rows = read(f"date,{heading}\n" + "".join(f"{date},5\n" for date in dates))
    assert rows[0][0] == ns(first_known)


@pytest.mark.parametrize(
    "text",
    [
        "date,price,size\n2024-01-02 09:30:00,1.5,1200\n",
        "trade_date,time,price,size\n2024-01-02,09:30:00,1.5,1.2K\n",
        "time,price,size\n20240102-09:30:00.000,1.5,1200\n",
        "time,price,size (%),size\n20240102;093000,1.5,7,1200\n",
        "symbol,time,price,size\nSUM,2024-01-02 09:30,1.5,1200\n",
    ],
)
def test_trades_as_brokers_write_them(read, text):
    assert read(text, "x_2024-01-03.csv") == [(ns("2024-01-02T09:30"), TRADE, 1.5, 1200, 0, 0)]


@pytest.mark.parametrize("clock", ["930", "93000", "0.395833"])
def test_a_number_beside_a_date_is_not_taken_for_the_whole_time(read, clock):
    with pytest.raises(InputError, match="write them like 09:30:00"):
        read(f"Date,Time,Close\n20240102,{clock},1.5\n")


def test_sides_of_only_0_and_1_are_ambiguous(read):
    text = "time,price,side\n" + "".join(f"{i},5,{i % 2}\n" for i in range(60))
    with pytest.raises(InputError, match="line 2: side '0' may be either side"):
        read(text)
    assert [row[4] for row in read(text + "60,5,-1\n")[-3:]] == [0, 1, -1]
