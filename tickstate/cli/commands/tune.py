from pathlib import Path
from typing import Annotated

import typer

from tickstate.cli.cluster import Ray, cluster_map


def command(
    config: Annotated[Path, typer.Argument(help="A TOML settings file; it is never changed.")],
    files: Annotated[list[str], typer.Argument(metavar="[ID=]FILE...", help="Recordings.")],
    vary: Annotated[
        list[str],
        typer.Option(metavar="NAME=LOW:HIGH[:STEP|:log]", help="A setting to search; repeat it."),
    ],
    strategy: Annotated[str | None, typer.Option(help="Which one, if there are several.")] = None,
    method: Annotated[str, typer.Option(help="global, ascent, grid or random.")] = "global",
    budget: Annotated[
        int | None, typer.Option(help="Points in each search: 95 a setting, or the whole grid.")
    ] = None,
    score: Annotated[
        str | None, typer.Option(help="profit or sharpe. Default: sharpe for trend, else profit.")
    ] = None,
    folds: Annotated[int, typer.Option(help="Walk-forward tests; 0 for none.")] = 4,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.")] = 0,
    workers: Annotated[int | None, typer.Option(min=1, help="Default: all cores.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write settings that are ready to run.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page of the search.")] = None,
    resume: Annotated[
        Path | None,
        typer.Option(
            help="Keep the evaluations in this file, and reuse those in it. Without it, a run "
            "that was interrupted still goes on when it is started again."
        ),
    ] = None,
    ray: Ray = None,
) -> None:
    """Search a strategy's settings over recordings, and test them on later data.

    Example: tickstate tune bot.toml us:SPY=SPY.csv --vary fast_bars=2:50 --vary slow_bars=51:250
    """
    from tickstate.cli.logs import start_logging
    from tickstate.cli.tuning import run_tune

    start_logging()
    with cluster_map(ray) as map_jobs:
        run_tune(
            config,
            files,
            vary,
            strategy,
            out,
            report,
            resume,
            method=method,
            budget=budget,
            score=score,
            folds=folds,
            seed=seed,
            workers=workers,
            map=map_jobs,
        )
