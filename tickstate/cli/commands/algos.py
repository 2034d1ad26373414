from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    file: Annotated[Path, typer.Argument(help="Past orders, one a row: CSV or Parquet.")],
    benchmark: Annotated[
        Literal["arrival", "twap"] | None,
        typer.Option(case_sensitive=False, help="By default arrival, if the file has it."),
    ] = None,
    by: Annotated[str | None, typer.Option(help="The column to compare, such as broker.")] = None,
    symbol: Annotated[str | None, typer.Option(help="Advise on an order in this symbol.")] = None,
    size: Annotated[
        float | None, typer.Option(help="Advise on an order of this quantity times price.")
    ] = None,
    volatility: Annotated[
        float | None, typer.Option(help="Advise at this volatility, in the file's unit.")
    ] = None,
    half_life_days: Annotated[
        float | None, typer.Option(min=1e-6, help="The age at which an order counts half.")
    ] = None,
    risk_aversion: Annotated[
        float, typer.Option(min=0, help="Basis points of penalty for each squared bp of variance.")
    ] = 0.0,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page with charts.")] = None,
    desk: Annotated[str | None, typer.Option(help="This desk's name, for pooling.")] = None,
    export: Annotated[Path | None, typer.Option(help="Write means for other desks.")] = None,
    merge: Annotated[
        list[Path] | None, typer.Option(help="Pool another desk's export. May be repeated.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Compare execution algorithms on past orders, and say which should get the next.

    The file needs algo, side, avg_price and arrival_price (or twap); or algo and cost_bps. It may
    have time, symbol, quantity, filled, limit_price, end_price, volatility and duration.

    Example: tickstate algos examples/orders.csv --report algos.html
    """
    import json

    from tickstate.cli.advising import merge_file, print_advice
    from tickstate.cli.output_files import refuse_overwriting, replacing
    from tickstate.errors import InputError
    from tickstate.research.algos.blotter import Blotter
    from tickstate.research.algos.scoring import score
    from tickstate.research.algos.study import Study

    if (export or merge) and not desk:
        raise InputError("pooling needs --desk NAME, so that this desk's orders count only once")
    refuse_overwriting([file, *(merge or [])], [report, export])
    scored = score(Blotter(file, by), benchmark)
    context = {k: v for k, v in {"size": size, "volatility": volatility}.items() if v is not None}
    if unknown := sorted(context.keys() - scored.context):
        raise InputError(f"{file} does not give the orders' {unknown[0]}; leave out --{unknown[0]}")
    half_life_s = half_life_days and half_life_days * 86_400
    try:
        study = Study(
            scored, bool(report), half_life_s=half_life_s, risk_aversion=risk_aversion, desk=desk
        )
        for path in merge or []:
            merge_file(study.selector, path)
        advice = study.advice(symbol and symbol.strip().upper(), context)
    except ValueError as error:
        raise InputError(str(error)) from None
    with replacing(report) as page, replacing(export) as summary:
        if page:
            from tickstate.research.algos.report import report as make_page

            page.write(make_page(study, advice).html().encode(errors="replace"))
        if summary:
            summary.write(json.dumps(study.selector.export()).encode())
    print_advice(advice, as_json)
