from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[Path, typer.Argument(help="A TOML settings file.")],
    files: Annotated[
        list[str],
        typer.Argument(metavar="[ID=]FILE...", help="Recordings, or the folder of `run --record`."),
    ],
    out: Annotated[Path | None, typer.Option(help="Write signals as JSON lines.")] = None,
    every: Annotated[
        float | None, typer.Option(min=1e-3, help="Write every signal each this many seconds.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Write an HTML page of charts and paper results.")
    ] = None,
    save_state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Store what was learned, for a live run to start from."),
    ] = None,
) -> None:
    """Run the engine over recordings, merged by time.

    Example: tickstate replay bot.toml binance:BTC/USDT=quotes.csv --out signals.jsonl
    """
    from tickstate.cli.logs import start_logging
    from tickstate.cli.replaying import run_replay

    start_logging()
    run_replay(config, files, out, every, report, save_state)
