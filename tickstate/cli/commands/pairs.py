from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tickstate.cli.cluster import Ray, cluster_map

_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m", "%Y"]


def _date(name: str, help_text: str) -> object:
    return typer.Option(name, formats=_DATES, metavar="DATE", help=help_text)


def command(
    prices: Annotated[
        Path,
        typer.Argument(help="A folder with a file a ticker, or a table with a column a ticker."),
    ],
    start: Annotated[
        datetime | None, _date("--from", "The first day, as 2006-01-01 or 2006.")
    ] = None,
    test_from: Annotated[
        datetime | None, _date("--test-from", "Select and train before this; trade from it.")
    ] = None,
    stop: Annotated[datetime | None, _date("--before", "Leave out this day and all later.")] = None,
    p_value: Annotated[float, typer.Option(help="Select the pairs below this.")] = 0.005,
    raw_prices: Annotated[
        bool, typer.Option("--raw-prices", help="Test prices, and not their logarithms.")
    ] = False,
    fee_bps: Annotated[float, typer.Option(help="Cost of each fill, slippage included.")] = 5.0,
    seed: Annotated[int, typer.Option(min=0, help="Of the allocator and the chance control.")] = 0,
    top: Annotated[int, typer.Option(min=1, help="Pairs to show, and to write settings for.")] = 10,
    csv: Annotated[Path | None, typer.Option(help="Write every selected pair.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write settings and fitted state into this new folder.")
    ] = None,
    instrument: Annotated[
        str, typer.Option(help="A leg's name in the settings, such as 'binance:{}/USDT'.")
    ] = "series:{}",
    ray: Ray = None,
) -> None:
    """Find cointegrated pairs, test trading them, and write settings.

    Example: tickstate pairs prices/ --test-from 2018 --report pairs.html --out live/
    """
    from tickstate.cli.logs import start_logging
    from tickstate.cli.pairing import Outputs, Study, run_study

    start_logging()
    study = Study(prices, start, test_from, stop, p_value, not raw_prices, fee_bps, seed)
    with cluster_map(ray) as map_jobs:
        run_study(study, Outputs(top, csv, report, out, instrument), map_jobs or map)
