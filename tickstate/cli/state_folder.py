"""What `halt`, `resume`, `reset` and `journal` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tickstate.errors import InputError

if TYPE_CHECKING:
    from tickstate.store.desk import Desk, Verb

Config = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", help="The daemon's settings file, or its state folder. Default: ./state"
    ),
]


def open_desk(config: Path | None) -> "Desk":
    from tickstate.store.desk import Desk

    if config is None or config.is_dir():
        return Desk(config or Path("state"))
    from tickstate.settings import load_settings

    settings = load_settings(config)
    instruments = [instrument.id for instrument in settings.all_instruments()]
    return Desk(Path(settings.state_dir), [*instruments, *settings.strategies])


def ask(
    verb: "Verb", name: str | None, is_all: bool, config: Path | None, reason: str = ""
) -> None:
    from tickstate.store.desk import ALL

    if (name is None) != is_all or name == ALL:
        raise InputError(f"give the name of a signal to {verb}" + ", or --all" * (verb != "reset"))
    is_done = open_desk(config).ask(verb, ALL if name is None else name, reason)
    past = {"halt": "halted", "resume": "resumed", "reset": "reset"}[verb]
    when = "" if is_done else "; no daemon is running, so this holds from its next start"
    print(f"{past} {name or 'all signals'}{when}")
