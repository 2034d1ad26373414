"""What `halt`, `resume`, `reset` and `journal` share."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tickstate.errors import InputError, SettingsError

if TYPE_CHECKING:
    from tickstate.store.desk import Desk, Verb

Config = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        help="The daemon's settings file or state folder. Default: ./tickstate.toml, or ./state",
    ),
]


def open_desk(config: Path | None) -> "Desk":
    from tickstate.store.desk import Desk

    if config is None and Path("tickstate.toml").is_file():
        config = Path("tickstate.toml")
    if config is None or config.is_dir():
        return Desk(config or Path("state"))
    from tickstate.settings import load_settings, state_folder_of

    # A halt cannot wait for the daemon's secrets, or for an edit to be finished.
    with contextlib.suppress(SettingsError):
        settings = load_settings(config)
        instruments = [instrument.id for instrument in settings.all_instruments()]
        return Desk(Path(settings.state_dir), [*instruments, *settings.strategies])
    try:
        return Desk(state_folder_of(config))
    except SettingsError as error:
        raise SettingsError(f"{error}; --config also takes the state folder") from None


def ask(
    verb: "Verb", name: str | None, is_all: bool, config: Path | None, reason: str = ""
) -> None:
    from tickstate.cli.table import printable
    from tickstate.store.desk import ALL

    if (name is None) != is_all or name == ALL:
        raise InputError(f"give the name of a signal to {verb}" + ", or --all" * (verb != "reset"))
    desk = open_desk(config)
    is_done = desk.ask(verb, ALL if name is None else name, printable(reason))
    past = {"halt": "halted", "resume": "resumed", "reset": "reset"}[verb]
    when = "" if is_done else f"; no daemon runs on {desk.folder}, so it holds from the next start"
    print(f"{past} {name or 'all signals'}{when}")
