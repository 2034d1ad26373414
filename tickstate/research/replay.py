"""Runs the engine over recordings."""

from collections.abc import Callable, Collection, Iterator, Sequence

import msgspec
import numpy as np

from tickstate.connectors.files import Recording
from tickstate.connectors.files.runs import RecordedRun
from tickstate.engine import Engine
from tickstate.errors import InputError
from tickstate.research.merge import merge_by_time
from tickstate.research.paper import Paper, find_paper
from tickstate.research.rerun import Rerun, settings_of_run
from tickstate.research.summary import Summary, summarise
from tickstate.settings import Settings
from tickstate.ticks import KIND, SECOND_NS, SLOT, TIME_NS, VALUE, TickBatch

__all__ = ["Replay", "Summary", "clock_text"]

# Past this many files, each is kept open only while it plays.
_MOST_OPEN = 8


def clock_text(time_ns: int) -> str:
    return str(np.datetime64(time_ns // SECOND_NS, "s")).replace("T", " ")


class Replay:
    """`engine` is there before `run`, for listeners, and after it, for what was learned.

    With `as_run`, a recorded run that had these settings is played through its reloads and
    restarts, and with its repeats; `is_as_run` tells whether it is. That allows no paper trading.
    """

    def __init__(
        self, settings: Settings, recordings: Sequence[Recording], as_run: bool = False
    ) -> None:
        recorded = [name for recording in recordings for name in recording.instruments]
        for name, entry in settings.strategies.items():
            if missing := [leg for leg in entry.required_legs() if leg not in recorded]:
                raise InputError(f"no file has {missing[0]}, which strategy {name} needs")
        watching = msgspec.structs.replace(settings, watch=[*settings.watch, *recorded])
        runs = [r for r in recordings if isinstance(r, RecordedRun) and r.is_whole]
        # The events of several runs would contradict each other.
        self._run = runs[0] if len(runs) == 1 else None
        is_alone = as_run and len(recordings) == 1
        run_settings = settings_of_run(self._run, settings) if self._run and is_alone else {}
        self.is_as_run = bool(run_settings)
        self.engine = Engine(watching, repeats=self.is_as_run)
        self._rerun = Rerun(self.engine, run_settings, self._put_by)
        self._earlier: dict[str, Summary] = {}
        self._recordings = recordings
        self._papers: list[Paper] = []
        # The first and last time of each recording, as far as it has been read.
        self.spans_ns = [[0, 0] for _ in recordings]
        self._shares = [0.0] * len(recordings)
        self._copies = 0
        self._values = np.zeros(len(self.engine.markets), np.int64)

    def trade_on_paper(self, name: str) -> Paper | None:
        """Have the run trade a strategy's signal, if its kind can be traded."""
        cls = find_paper(self.engine.channels[name].strategy.kind)
        if cls is None:
            return None
        self._rerun.is_on_paper = True
        self._papers.append(cls(self.engine, name))
        return self._papers[-1]

    @property
    def progress(self) -> float:
        return float(np.mean(self._shares))

    def run(
        self,
        every_s: float | None = None,
        on_sample: Callable[[Engine], None] = lambda engine: None,
        on_batch: Callable[[], None] = lambda: None,
    ) -> list[Summary]:
        """Play it all. `on_sample` sees the engine at each multiple of `every_s`."""
        engine, step_ns, sample_ns = self.engine, round((every_s or 0) * SECOND_NS), -1
        read = self._read_in_turn if len(self._recordings) > _MOST_OPEN else self._read
        has_series = any(name.startswith("series:") for name in engine.markets)
        for batch in merge_by_time(map(read, range(len(self._recordings))), self._add_copies):
            times_ns, start = np.ascontiguousarray(batch.keys[:, TIME_NS]), 0
            if step_ns and sample_ns < 0:
                sample_ns = -(-int(times_ns[0]) // step_ns) * step_ns
            while step_ns and sample_ns < times_ns[-1]:
                stop = int(times_ns.searchsorted(sample_ns, "right"))
                self._play(batch, start, stop)
                engine.advance(max(sample_ns, 1))
                on_sample(engine)
                start, sample_ns = stop, sample_ns + step_ns
            self._play(batch, start, len(times_ns))
            if has_series:
                np.add.at(self._values, batch.keys[batch.keys[:, KIND] == VALUE, SLOT], 1)
            on_batch()
        engine.advance(engine.now_ns)
        if step_ns and max(sample_ns, 1) == engine.now_ns:
            on_sample(engine)
        return self._summaries()

    def warnings(self) -> list[str]:
        """After the run."""
        copies = f"{self._copies:,} ticks were left out as copies of those in another file"
        return [copies] * bool(self._copies) + self._times_apart()

    def _add_copies(self, count: int) -> None:
        self._copies += count

    def _times_apart(self) -> list[str]:
        """Instruments whose files share no time with those of another."""
        spans: dict[str, list[list[int]]] = {}
        for recording, span in zip(self._recordings, self.spans_ns, strict=True):
            for name in recording.instruments:
                spans.setdefault(name, []).append(span)
        if not spans:
            return []
        early = min(spans, key=lambda name: max(last for _, last in spans[name]))
        late = max(spans, key=lambda name: min(first for first, _ in spans[name]))
        end_ns, start_ns = max(s[1] for s in spans[early]), min(s[0] for s in spans[late])
        if end_ns >= start_ns:
            return []
        return [
            f"the files do not overlap in time: {early} ends at {clock_text(end_ns)}, "
            f"and {late} starts at {clock_text(start_ns)} UTC"
        ]

    def _read(self, index: int) -> Iterator[TickBatch]:
        recording, span_ns, is_first = self._recordings[index], self.spans_ns[index], True
        read = self._run.with_events if self._run and recording is self._run else recording.batches
        for batch in read(self.engine.slot):
            if len(batch.keys):
                span_ns[0] = int(batch.keys[0, TIME_NS]) if is_first else span_ns[0]
                span_ns[1], is_first = int(batch.keys[-1, TIME_NS]), False
                self._shares[index] = recording.progress
                yield batch
        self._shares[index] = 1.0

    def _read_in_turn(self, index: int) -> Iterator[TickBatch]:
        """Give the first row and let go of the file, until the merge asks for more."""
        first = next(self._read(index), None)
        if first is None:
            return
        first = TickBatch(first.keys[:1].copy(), first.numbers[:1].copy(), first.notices)
        self._shares[index] = 0.0
        yield first
        for number, batch in enumerate(self._read(index)):
            skipped = int(number == 0)
            yield TickBatch(batch.keys[skipped:], batch.numbers[skipped:], batch.notices)

    def _play(self, batch: TickBatch, start: int, stop: int) -> None:
        if self._run:
            rows = start + np.flatnonzero(batch.keys[start:stop, SLOT] < 0)
            for row in rows.tolist():
                self._play_ticks(batch, start, row)
                event = batch.notices[int(batch.numbers[row, 0])]
                self._rerun.apply(int(batch.keys[row, TIME_NS]), event)
                start = row + 1
        self._play_ticks(batch, start, stop)

    def _play_ticks(self, batch: TickBatch, start: int, stop: int) -> None:
        if start < stop and not self.engine.now_ns:
            # To the engine time 0 is not yet started, so such ticks come a nanosecond late.
            self.engine.advance(max(int(batch.keys[start, TIME_NS]), 1))
        if not self._papers:
            self.engine.play(batch, start, stop)
            return
        names = list(self.engine.markets)
        for row, (_, slot, kind, _) in enumerate(batch.keys[start:stop].tolist(), start):
            self.engine.play(batch, row, row + 1)
            for paper in self._papers:
                paper.on_tick(names[slot], kind, self.engine.now_ns)

    def _put_by(self, names: Collection[str]) -> None:
        for name in names:
            self._earlier[name] = summarise(self.engine, name, self._earlier.get(name))

    def _summaries(self) -> list[Summary]:
        self._put_by(self.engine.channels)
        summaries, self._earlier = self._earlier, {}
        for name, summary in summaries.items():
            if summary.accepted is not None and (values := self._values[self.engine.slot(name)]):
                summary.accepted += int(values) - sum(summary.rejected.values())
        return list(summaries.values())
