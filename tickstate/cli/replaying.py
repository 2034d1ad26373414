"""A replay with a progress bar and a summary."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from tickstate.cli.table import describe
from tickstate.connectors.files import Recording, open_recording
from tickstate.engine import Engine
from tickstate.errors import InputError
from tickstate.research.replay import Replay, Summary


def open_recordings(arguments: Sequence[str]) -> list[Recording]:
    """Each argument is `ID=FILE`, or a bare `FILE` that names its own instruments."""
    recordings = []
    for argument in arguments:
        instrument, _, path = argument.partition("=")
        if path and not Path(argument).exists():
            recordings.append(open_recording(Path(path).expanduser(), instrument))
        else:
            recordings.append(open_recording(Path(argument)))
    return recordings


def run_replay(replay: Replay, out: Path | None, every_s: float | None) -> None:
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(out.open("wb")) if out else None
        except OSError as error:
            raise InputError(f"{out}: {error.strerror}") from None
        encode_lines = msgspec.json.Encoder().encode_lines

        def write_all(engine: Engine) -> None:
            if file:
                file.write(encode_lines(engine.signals()))

        if file and not every_s:
            replay.engine.on_signal(lambda signal: file.writelines([encode_lines([signal])]))
        progress = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
        task = progress.add_task("replaying", total=1.0)
        summaries = replay.run(
            every_s, write_all, lambda: progress.update(task, completed=replay.progress)
        )
    Console().print(_summary_table(summaries))


def _summary_table(summaries: Sequence[Summary]) -> Table:
    table = Table("signal", "changes", "time", "last", box=None, header_style="dim")
    for summary in summaries:
        total_s = sum(summary.seconds_in.values())
        shares = [f"{s / total_s:.1%} {status}" for status, s in summary.seconds_in.items() if s]
        name = Text(summary.last.name, "bold")
        table.add_row(name, f"{summary.changes:,}", "\n".join(shares), describe(summary.last))
    return table
