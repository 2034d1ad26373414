from typing import Annotated, Literal

import typer

from tickstate.cli.state_folder import Config, open_desk


def command(
    name: Annotated[str | None, typer.Argument(help="Only this signal.")] = None,
    kind: Annotated[
        Literal["status", "action", "input", "value", "event"] | None,
        typer.Option(help="Only this kind."),
    ] = None,
    last: Annotated[int, typer.Option(min=1, max=10**6, help="How many entries.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    config: Config = None,
) -> None:
    """Show past actions, inputs, changes of status, commands and restarts. Times are UTC.

    Example: tickstate journal pepe --kind status --config bot.toml
    """
    import json
    from datetime import UTC, datetime

    from tickstate.cli.table import printable

    for entry in open_desk(config).journal(name, kind, last):
        when = datetime.fromtimestamp(entry.ts_ns / 1e9, UTC).isoformat(" ", "milliseconds")[:23]
        line = f"{when}  {entry.kind:6}  {entry.name or '-'}  {entry.text}"
        print(json.dumps(entry._asdict()) if as_json else printable(line))
