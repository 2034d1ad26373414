"""A tuning with a progress bar, its output files and a summary."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import platformdirs
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from tickstate.cli.output_files import refuse_overwriting, replacing
from tickstate.cli.recording_files import open_recordings, recording_paths
from tickstate.errors import InputError
from tickstate.research.tuning import Backtest, Range, Tuning, findings, tune
from tickstate.research.tuning.report import tuning_page
from tickstate.research.tuning.rewrite import tuned_settings
from tickstate.settings import load_settings

_RANGE = re.compile(r"([\w-]+)=([^:]+?)(?::|\.\.)([^:]+)(?::([^:]+))?")


def run_tune(
    config: Path,
    files: Sequence[str],
    vary: Sequence[str],
    strategy: str | None,
    out: Path | None,
    report: Path | None,
    resume: Path | None,
    **options: Any,
) -> None:
    """`options` are those of `tune`."""
    ranges = dict(map(parse_range, vary))
    if len(ranges) < len(vary):
        raise InputError("--vary names a setting twice")
    refuse_overwriting([config, *recording_paths(files)], [out, report, resume])
    settings, text = load_settings(config), config.read_text("utf-8-sig")
    backtest = Backtest(settings, open_recordings(files), strategy)
    if backtest.unrecorded:
        print(f"warning: no file has {', '.join(backtest.unrecorded)}", file=sys.stderr)
    # Opened first, so that a wrong path is known before hours of work.
    with replacing(out) as out_file, replacing(report) as page_file:
        with _progress_file(resume, f"{backtest.digest()[:32]}-{options['folds']}") as path:
            tuning = _tune_with_progress(backtest, ranges, resume=path, **options)
        if out_file:
            if os.path.isfile(out_file.name):
                os.chmod(out_file.name, config.stat().st_mode & 0o666 | 0o200)
            out_file.write(tuned_settings(text, backtest.name, tuning).encode())
        if page_file:
            page_file.write(tuning_page(tuning, backtest).html().encode(errors="replace"))
    _summarise(tuning, backtest)
    if out:
        is_tuned = tuning.recommended == tuning.best
        print(f"Wrote {out}, with {'the tuned settings' if is_tuned else 'nothing changed'}.")
        if out.resolve().parent != config.resolve().parent:
            print("It is in another folder, so check its relative paths, such as state_dir.")


def parse_range(argument: str) -> tuple[str, Range]:
    try:
        if not (match := _RANGE.fullmatch("".join(argument.lower().split()))):
            raise ValueError
        name, low, high, third = match.groups()
        step = None if third in (None, "log") else float(third)
        return name.replace("-", "_"), Range(float(low), float(high), step, third == "log")
    except ValueError as error:
        why = error if isinstance(error, InputError) else "write NAME=LOW:HIGH, as in size=0.5:2"
        raise InputError(f"--vary {argument}: {why}") from None


@contextlib.contextmanager
def _progress_file(named: Path | None, problem: str) -> Iterator[Path | None]:
    """One that the user has not named lasts only until the search has finished."""
    if named:
        yield named
        return
    folder = Path(os.environ.get("TICKSTATE_CACHE_DIR") or platformdirs.user_cache_dir("tickstate"))
    path = folder / f"{problem}.tune"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.touch()
    except OSError:
        print(f"warning: cannot write in {folder}; use --resume to keep progress", file=sys.stderr)
        yield None
        return
    yield path
    path.unlink(missing_ok=True)


def _tune_with_progress(backtest: Backtest, ranges: dict[str, Range], **options: Any) -> Tuning:
    errors, tenths = Console(stderr=True), {0}
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bars = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    task = bars.add_task("tuning", total=None)

    def show(done: int, total: int) -> None:
        bars.update(task, completed=done, total=total)
        if not errors.is_terminal and (tenth := 10 * done // total) not in tenths:
            tenths.add(tenth)
            print(f"tuning: {done:,} of {total:,} points", file=sys.stderr)

    with bars:
        return tune(backtest, ranges, on_progress=show, **options)


def _summarise(tuning: Tuning, backtest: Backtest) -> None:
    resumed = f" Resumed with {tuning.resumed:,} evaluations." if tuning.resumed else ""
    print(f"The {tuning.method} search tried {len(tuning.search.points):,} points.{resumed}\n")
    _print_table(*findings.comparison(tuning))
    if tuning.validation:
        edges_ns = backtest.edges_ns(tuning.validation.folds[-1].stop)
        _print_table(*findings.fold_table(tuning, edges_ns))
    print(f"Fill assumptions: {backtest.assumptions()}\n")
    print(findings.verdict(tuning), *findings.cautions(tuning), sep="\n")


def _print_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading, cell in zip(headings, rows[0], strict=True):
        table.add_column(heading, justify="left" if isinstance(cell, str) else "right")
    for row in rows:
        table.add_row(*(Text(f"{c:.4g}" if isinstance(c, float) else c or "–") for c in row))
    Console().print(table, "")
