"""Runs the engine over recordings."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from tickstate.connectors.files import Recording
from tickstate.engine import Engine
from tickstate.errors import InputError
from tickstate.research.merge import merge_by_time
from tickstate.research.paper import Paper, find_paper
from tickstate.settings import Settings
from tickstate.signals import STATUSES, Signal, Status
from tickstate.ticks import SECOND_NS, TIME_NS, TickBatch


class Summary(msgspec.Struct):
    """How one signal fared."""

    last: Signal
    changes: int
    seconds_in: dict[Status, float]


class Replay:
    """`engine` is there before `run`, for listeners, and after it, for what was learned."""

    def __init__(self, settings: Settings, recordings: Sequence[Recording]) -> None:
        recorded = [name for recording in recordings for name in recording.instruments]
        for name, entry in settings.strategies.items():
            if missing := [leg for leg in entry.required_legs() if leg not in recorded]:
                raise InputError(f"no file has {missing[0]}, which strategy {name} needs")
        watching = msgspec.structs.replace(settings, watch=[*settings.watch, *recorded])
        self.engine = Engine(watching, repeats=False)
        self._recordings = recordings
        self._papers: list[Paper] = []

    def trade_on_paper(self, name: str) -> Paper | None:
        """Have the run trade a strategy's signal, if its kind can be traded."""
        cls = find_paper(self.engine.channels[name].strategy.kind)
        if cls is None:
            return None
        self._papers.append(cls(self.engine, name))
        return self._papers[-1]

    @property
    def progress(self) -> float:
        return float(np.mean([recording.progress for recording in self._recordings]))

    def run(
        self,
        every_s: float | None = None,
        on_sample: Callable[[Engine], None] = lambda engine: None,
        on_batch: Callable[[], None] = lambda: None,
    ) -> list[Summary]:
        """Play it all. `on_sample` sees the engine at each multiple of `every_s`."""
        engine, step_ns, sample_ns = self.engine, round((every_s or 0) * SECOND_NS), 0
        for batch in merge_by_time(r.batches(engine.slot) for r in self._recordings):
            times_ns, start = np.ascontiguousarray(batch.keys[:, TIME_NS]), 0
            if step_ns and not sample_ns:
                sample_ns = -(-int(times_ns[0]) // step_ns) * step_ns
            while step_ns and sample_ns < times_ns[-1]:
                stop = int(times_ns.searchsorted(sample_ns, "right"))
                self._play(batch, start, stop)
                engine.advance(sample_ns)
                on_sample(engine)
                start, sample_ns = stop, sample_ns + step_ns
            self._play(batch, start, len(times_ns))
            on_batch()
        engine.advance(engine.now_ns)
        if step_ns and sample_ns == engine.now_ns:
            on_sample(engine)
        return [self._summarise(name) for name in engine.channels]

    def _play(self, batch: TickBatch, start: int, stop: int) -> None:
        if not self._papers:
            self.engine.play(batch, start, stop)
            return
        names = list(self.engine.markets)
        for row, (_, slot, kind, _) in enumerate(batch.keys[start:stop].tolist(), start):
            self.engine.play(batch, row, row + 1)
            for paper in self._papers:
                paper.on_tick(names[slot], kind, self.engine.now_ns)

    def _summarise(self, name: str) -> Summary:
        node = self.engine.channels[name].node
        spent_ns = node.ns_in_status.tolist()
        spent_ns[node.status] += self.engine.now_ns - node.status_since_ns
        seconds = {status: ns / SECOND_NS for status, ns in zip(STATUSES, spent_ns, strict=True)}
        return Summary(self.engine.signal(name), node.changes, seconds)
