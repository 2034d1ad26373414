"""The command line. Each module of `commands` has a `command`, and imports its work lazily."""

import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from tickstate import __version__
from tickstate.cli import commands
from tickstate.cli.logs import discard_output
from tickstate.errors import InputError, SettingsError, TickstateError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"tickstate {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Live market ticks in, online estimates and trading signals out.

    Try it with no network or settings: tickstate demo
    """


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(
        importlib.import_module(f"{commands.__name__}.{_module.name}").command
    )


def main() -> None:
    try:
        try:
            app()
        finally:
            print(end="", flush=True)
    except* (TickstateError, OSError) as raised:
        error: BaseException = raised
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, OSError):
            discard_output()
        if not isinstance(error, BrokenPipeError):
            print(f"tickstate: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingsError | InputError) else 1)
