"""A replay with a progress bar, its output files and a summary."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

import msgspec
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from tickstate.cli.output_files import refuse_overwriting, replacing
from tickstate.cli.recording_files import open_named, recording_paths
from tickstate.cli.table import describe
from tickstate.connectors.files.runs import RecordedRun
from tickstate.engine import Engine
from tickstate.errors import InputError, SettingsError
from tickstate.research.replay import Replay, Summary, clock_text
from tickstate.research.report.replay_report import ReplayReport
from tickstate.settings import load_settings
from tickstate.signals import STATUSES, Signal
from tickstate.store import Store, save_state
from tickstate.strategies.stablecoin import Stablecoin

_MOST_PENDING = 1024


def run_replay(
    config: Path,
    files: Sequence[str],
    out: Path | None,
    every_s: float | None,
    report: Path | None,
    state_dir: Path | None = None,
) -> None:
    if every_s is not None and not (out and every_s < 1e9):
        raise InputError("--every takes a number of seconds, and needs --out to write to")
    refuse_overwriting([config, *recording_paths(files)], [out, report])
    settings, named = load_settings(config), open_named(files)
    names, recordings = [name for name, _ in named], [recording for _, recording in named]
    replay, errors = Replay(settings, recordings, as_run=True), Console(stderr=True)
    reporter = report and ReplayReport(Replay(settings, recordings), names)
    if state_dir:
        with Store(state_dir):  # refuses now, and not after the replay, if a daemon has it
            pass
    bars = Progress(console=errors, transient=True, disable=not errors.is_terminal)

    def bar(label: str, of: Replay) -> Callable[[], None]:
        task = bars.add_task(label, total=1.0)

        def on_batch() -> None:
            bars.update(task, completed=of.progress)
            _refuse_mistakes(of)

        return on_batch

    with bars, replacing(report) as page_file, replacing(out) as file:
        summaries = _write_signals(replay, file, every_s, bar("replaying", replay))
        if reporter and page_file:
            page = reporter.run(bar("trading on paper", reporter.replay))
            page_file.write(page.html().encode(errors="replace"))
    first_ns, last_ns = min(s[0] for s in replay.spans_ns), replay.engine.now_ns
    print(f"Replayed {clock_text(first_ns)} to {clock_text(last_ns)} UTC")
    if replay.is_as_run:
        print("as it ran, through its reloads and restarts")
    elif any(isinstance(recording, RecordedRun) for recording in recordings):
        print(f"with {config} throughout, so the signals may differ from those of the run")
    Console().print(_summary_table(summaries))
    for warning in replay.warnings():
        errors.print(Text(f"warning: {warning}", "yellow"), soft_wrap=True)
    if state_dir:
        saved = save_state(replay.engine, state_dir)
        print(f"Saved {len(saved)} of {len(replay.engine.channels)} signals in {state_dir}")


def _refuse_mistakes(replay: Replay) -> None:
    """Some show only once a pool has described itself. A recorded run went on, halted."""
    for name, channel in () if replay.is_as_run else replay.engine.channels.items():
        if isinstance(channel.strategy, Stablecoin) and (why := channel.strategy.markets.mistake()):
            raise SettingsError(f"strategies.{name}: {why}")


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
