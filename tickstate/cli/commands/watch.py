from typing import Annotated

import typer


def command(
    names: Annotated[list[str] | None, typer.Argument(help="Only these signals.")] = None,
    url: Annotated[
        str, typer.Option(help="The daemon, or its broker as mqtt://HOST.")
    ] = "http://127.0.0.1:9464",
    duration: Annotated[float | None, typer.Option(min=0, help="Seconds to watch.")] = None,
) -> None:
    """Follow a running daemon: a table in a terminal, a JSON line for each change in a pipe.

    A daemon's token is taken from TICKSTATE_TOKEN.

    Example: tickstate watch pepe | jq .values.bid
    """
    from tickstate.cli.watching import watch

    watch(url, names or [], duration)
