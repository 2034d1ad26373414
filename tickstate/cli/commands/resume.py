from typing import Annotated

import typer

from tickstate.cli.state_folder import Config, ask


def command(
    name: Annotated[str | None, typer.Argument(help="A strategy or an instrument.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Lift every `tickstate halt`.")] = False,
    config: Config = None,
) -> None:
    """Lift a signal's halt.

    A halt that a strategy set itself, as on a depeg, is lifted only by its name.

    Example: tickstate resume pepe --config bot.toml
    """
    ask("resume", name, every, config)
