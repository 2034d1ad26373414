"""The steps of `tickstate pairs`, and what it prints."""

import csv
import io
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tickstate.cli.output_files import refuse_overwriting, replacing
from tickstate.cli.table import printable
from tickstate.errors import InputError
from tickstate.research.pairs import findings, read_prices, run_experiment, scan_pairs
from tickstate.research.pairs.deployment import check_deployment, write_deployment
from tickstate.research.pairs.jobs import Map
from tickstate.research.pairs.report import pairs_report
from tickstate.strategies.base import BPS
from tickstate.ticks import SECOND_NS


class Study(NamedTuple):
    prices: Path
    start: datetime | None
    test_from: datetime | None
    stop: datetime | None
    p_value: float
    use_logs: bool
    fee_bps: float
    seed: int


class Outputs(NamedTuple):
    top: int
    csv: Path | None
    report: Path | None
    folder: Path | None
    instrument: str


def run_study(study: Study, outputs: Outputs, map_jobs: Map = map) -> None:
    _check(study, outputs)
    console, status = Console(markup=False, highlight=False), Console(stderr=True).status
    with status("reading prices"):
        whole = read_prices(study.prices)
    prices, split_ns = whole.between(_ns(study.start), _ns(study.stop)), _ns(study.test_from)
    training, test = prices.between(None, split_ns), prices.between(split_ns, None)
    if min(len(training.times_ns), len(test.times_ns)) < 2:
        raise InputError(f"the dates leave nothing to scan or test; prices cover {whole.period()}")
    with status("testing pairs"):
        scan = scan_pairs(training, study.p_value, study.use_logs, study.seed, map_jobs)
    console.print(*map(printable, findings.scan_notes(training, scan)), sep="\n", soft_wrap=True)
    pairs, experiment = scan.selected, None
    if len(pairs):
        console.print(_table(findings.pair_table(scan, None, outputs.top)))
    if len(pairs) and split_ns is not None:
        with status("training and trading"):
            fee = study.fee_bps * BPS
            experiment = run_experiment(
                prices, pairs, split_ns, fee, seed=study.seed, map_jobs=map_jobs
            )
        notes = findings.experiment_notes(test, experiment, study.fee_bps)
        console.print("", *notes, sep="\n", soft_wrap=True)
        console.print(_table(findings.result_table(experiment)))
        pairs = pairs[~experiment.is_halted]

    with replacing(outputs.csv) as csv_file, replacing(outputs.report) as page_file:
        if csv_file:
            text = _csv(findings.pair_table(scan, experiment, None))
            csv_file.write(text.encode(errors="replace"))
        if page_file:
            page = pairs_report(prices, training, scan, experiment, study.fee_bps)
            page_file.write(page.encode(errors="replace"))
    try:
        if outputs.folder and len(pairs):
            legs = outputs.instrument, study.fee_bps
            path = write_deployment(outputs.folder, prices, pairs[: outputs.top], experiment, *legs)
            console.print(f"\nStart with: tickstate run {path}", soft_wrap=True)
        elif outputs.folder:
            console.print("\nNo settings were written: no pair was selected and stayed whole.")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def _check(study: Study, outputs: Outputs) -> None:
    if not 0.0 < study.p_value <= 1.0:
        raise InputError("--p-value must be above 0 and at most 1; 0.5% is 0.005")
    if not 0.0 <= study.fee_bps <= 1000.0:
        raise InputError("--fee-bps must be from 0 to 1000")
    for path in filter(None, (outputs.csv, outputs.report)):
        if not path.parent.is_dir():
            raise InputError(f"{path}: there is no folder {path.parent}")
        # It would replace prices, or be read as prices next time.
        if path is outputs.csv and path.resolve().is_relative_to(study.prices.resolve()):
            raise InputError(f"{path} is among the prices; write it somewhere else")
    inputs = [study.prices, *study.prices.rglob("*")]
    # A report from an earlier run may lie among the prices.
    refuse_overwriting([p for p in inputs if p.suffix != ".html"], [outputs.csv, outputs.report])
    if outputs.folder:
        check_deployment(outputs.folder, outputs.instrument)


def _ns(date: datetime | None) -> int | None:
    """Within the years that 64 bits of nanoseconds hold."""
    if date is None:
        return None
    return max(min(int(date.replace(tzinfo=UTC).timestamp()) * SECOND_NS, 2**62), -(2**62))


def _table(found: findings.Findings) -> Table:
    table = Table(*found.headings, box=None, header_style="dim", pad_edge=False)
    for row in found.rows:
        table.add_row(
            *(Text(f"{c:.4g}" if isinstance(c, float) else printable(str(c))) for c in row)
        )
    return table


def _csv(found: findings.Findings) -> str:
    def as_text(cell: object) -> object:
        """A spreadsheet would run it as a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell[:1] in "=+-@\t\r" else cell

    text = io.StringIO()
    csv.writer(text).writerows([found.headings, *(map(as_text, row) for row in found.rows)])
    return text.getvalue()
