"""A replay with a progress bar, its output files and a summary."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

import msgspec
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from tickstate.cli.table import describe
from tickstate.connectors.files import Recording, open_recording
from tickstate.engine import Engine
from tickstate.errors import InputError
from tickstate.research.replay import Replay, Summary, clock_text
from tickstate.research.report.replay_report import ReplayReport
from tickstate.settings import load_settings
from tickstate.signals import STATUSES, Signal

_MOST_PENDING = 1024


def open_recordings(arguments: Sequence[str]) -> list[Recording]:
    """Each argument is `ID=FILE`, or a bare `FILE` that names its own instruments."""
    return [open_recording(*_parse(argument)) for argument in arguments]


def _parse(argument: str) -> tuple[Path, str | None]:
    instrument, _, path = argument.partition("=")
    if path and not os.path.exists(argument):
        return Path(path).expanduser(), instrument
    return Path(argument), None


def run_replay(
    config: Path, files: Sequence[str], out: Path | None, every_s: float | None, report: Path | None
) -> None:
    if every_s is not None and not (out and every_s < 1e9):
        raise InputError("--every takes a number of seconds, and needs --out to write to")
    paths = [_parse(argument)[0] for argument in files]
    _refuse_overwriting([config, *paths], [path for path in (out, report) if path])
    settings, recordings = load_settings(config), open_recordings(files)
    replay, errors = Replay(settings, recordings), Console(stderr=True)
    reporter = report and ReplayReport(Replay(settings, recordings), [p.name for p in paths])
    bars = Progress(console=errors, transient=True, disable=not errors.is_terminal)

    def bar(label: str, of: Replay) -> Callable[[], None]:
        task = bars.add_task(label, total=1.0)
        return lambda: bars.update(task, completed=of.progress)

    with bars, _replacing(report) as page_file:
        with _replacing(out) as file:
            summaries = _write_signals(replay, file, every_s, bar("replaying", replay))
        if reporter and page_file:
            page = reporter.run(bar("trading on paper", reporter.replay))
            page_file.write(page.html().encode(errors="replace"))
    first_ns, last_ns = min(s[0] for s in replay.spans_ns), replay.engine.now_ns
    print(f"Replayed {clock_text(first_ns)} to {clock_text(last_ns)} UTC")
    Console().print(_summary_table(summaries))
    for warning in replay.warnings():
        errors.print(Text(f"warning: {warning}", "yellow"), soft_wrap=True)


def _refuse_overwriting(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    for index, output in enumerate(outputs):
        for other in [*inputs, *outputs[:index]]:
            is_same = os.path.realpath(output) == os.path.realpath(other)
            with contextlib.suppress(OSError):
                is_same |= output.samefile(other)
            if is_same:
                raise InputError(f"writing {output} would overwrite {other}; choose another name")


@contextlib.contextmanager
def _replacing(path: Path | None) -> Iterator[IO[bytes] | None]:
    """A file that takes the place of `path` only once it is whole."""
    if path is None:
        yield None
        return
    is_direct = os.path.exists(path) and not os.path.isfile(path)
    target = Path(os.path.realpath(path))
    draft = path if is_direct else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        if not is_direct:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    finally:
        if not is_direct:
            with contextlib.suppress(OSError):
                draft.unlink()


def _write_signals(
    replay: Replay, file: IO[bytes] | None, every_s: float | None, on_batch: Callable[[], None]
) -> list[Summary]:
    if file is None:
        return replay.run(on_batch=on_batch)
    pending: list[Signal] = []
    encode_lines = msgspec.json.Encoder().encode_lines

    # Not in the listener, where the engine would swallow the error of a full disk.
    def write() -> None:
        file.write(encode_lines(pending))
        pending.clear()
        on_batch()

    def sample(engine: Engine) -> None:
        pending.extend(engine.signals())
        if len(pending) >= _MOST_PENDING:
            write()

    if not every_s:
        replay.engine.on_signal(pending.append)
    summaries = replay.run(every_s, sample, write)
    write()
    return summaries


def _summary_table(summaries: Sequence[Summary]) -> Table:
    table = Table(box=None, header_style="dim", padding=(0, 1, 1, 0))
    table.add_column("signal", overflow="fold", min_width=26)
    table.add_column("last values")
    for summary in summaries:
        lines = [f"{summary.share(s):.1%} {s}" for s in STATUSES if summary.share(s)]
        lines.append(f"{summary.changes:,} changes")
        if summary.accepted is not None:
            lines.append(f"{summary.accepted:,} ticks accepted")
            lines.append(f"rejected: {summary.rejected_text() or 'none'}")
        facts = Text.assemble((summary.last.name, "bold"), "\n", "\n".join(lines))
        table.add_row(facts, describe(summary.last))
    return table
