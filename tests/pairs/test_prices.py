import pandas as pd
import polars as pl
import pytest

from tickstate.errors import InputError
from tickstate.research.pairs import read_prices

DAYS = pd.date_range("2024-03-28", periods=5, name="Date")
CLOSES = pd.DataFrame({"DT": [1.5, 2, 3, 4, 5], "T": [6.5, 7, 8, 9, 10]}, DAYS)
FIELDS = {"Adj Close": CLOSES, "Close": 2 * CLOSES, "Volume": 100 * CLOSES}
YAHOO = pd.concat(FIELDS, axis=1, names=["Price", "Ticker"])


def assert_closes(prices):
    assert prices.tickers == ["DT", "T"]
    assert prices.values.tolist() == CLOSES.T.to_numpy().tolist()
    assert prices.times_ns.tolist() == [day.value for day in DAYS]


@pytest.mark.parametrize(
    "table",
    [
        CLOSES,
        CLOSES.rename_axis(None),
        CLOSES.assign(Remarks="checked", **{"Unnamed: 0": range(5)}),
        CLOSES.tz_localize("Asia/Tokyo"),
        YAHOO,
        YAHOO.swaplevel(axis=1).sort_index(axis=1),
        YAHOO.set_axis([f"{ticker}.{field}" for field, ticker in YAHOO], axis=1),
        YAHOO.stack(future_stack=True),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("separator", ",;")
def test_one_table_in_the_shapes_that_pandas_gives(tmp_path, table, separator):
    table.to_csv(tmp_path / "prices.csv", sep=separator)
    assert_closes(read_prices(tmp_path / "prices.csv"))


def test_days_in_different_zones_line_up(tmp_path):
    CLOSES["DT"].rename("Close").tz_localize("Europe/London").to_csv(tmp_path / "DT.csv")
    days = pl.Series(DAYS.to_numpy()).dt.replace_time_zone("America/New_York")
    pl.DataFrame({"Date": days, "Close": CLOSES["T"].tolist()}).write_parquet(
        tmp_path / "T.parquet"
    )
    assert_closes(read_prices(tmp_path))


def test_an_empty_table_is_refused(tmp_path):
    (tmp_path / "prices.csv").touch()
    with pytest.raises(InputError, match="is empty"):
        read_prices(tmp_path / "prices.csv")


def test_a_ticker_in_two_columns_is_refused(tmp_path):
    CLOSES.set_axis(["A", "A"], axis=1).to_csv(tmp_path / "prices.csv")
    with pytest.raises(InputError, match="two columns named 'A'"):
        read_prices(tmp_path / "prices.csv")
