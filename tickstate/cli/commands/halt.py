from typing import Annotated

import typer

from tickstate.cli.state_folder import Config, ask


def command(
    name: Annotated[str | None, typer.Argument(help="A strategy or an instrument.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every signal, now or added later.")] = False,
    reason: Annotated[str, typer.Option(help="A note that the signal will carry.")] = "",
    config: Config = None,
) -> None:
    """Halt a signal until `resume`, through restarts. It goes on learning.

    An instrument's halt also halts the strategies that use it.

    Example: tickstate halt pepe --config bot.toml
    """
    ask("halt", name, every, config, reason[:200])
