from typing import Annotated

import typer

from tickstate.cli.state_folder import Config, ask


def command(
    name: Annotated[str, typer.Argument(help="A strategy or an instrument.")],
    config: Config = None,
) -> None:
    """Discard what one signal has learned and has been told. A `tickstate halt` stays.

    Example: tickstate reset pepe --config bot.toml
    """
    ask("reset", name, False, config)
