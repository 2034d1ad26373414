"""Keeps the store up to date with the engine: checkpoints, inputs, and the last good copy."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable, Iterator, Sequence

from tickstate.daemon.journal import Journal
from tickstate.daemon.writer import Writer
from tickstate.engine import Engine
from tickstate.engine.inputs import input_key
from tickstate.engine.memory import Checkpoint
from tickstate.outputs.turns import sliced
from tickstate.signals import AnyInput, Measure, Value
from tickstate.store import Store, StoreError
from tickstate.ticks import SECOND_NS
from tickstate.waiting import wait_at_most

# With the time that a round takes, a kill loses under 5 s.
CHECKPOINT_EVERY_S = 2.5
# Long enough for a round to end in time in a flood too.
_MOST_SLICE_S = 0.006
# An idle signal is saved now and then, so that its downtime is not overstated.
_IDLE_NS = 60 * SECOND_NS
_GOOD_COPY_EVERY_S = 60.0

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, engine: Engine, store: Store) -> None:
        self._engine = engine
        self.writer = Writer(store, self._start_over)
        self.journal = Journal(engine, lambda entry: self.writer.batch.journal.append(entry))
        self.facts: dict[str, object] = {}
        # Each signal's last checkpoint, and its count of steps then.
        self._steps: dict[str, int] = {}
        self._latest: dict[str, Checkpoint] = {}
        self._round_ns = 0
        self._round_s = 0.0
        self._copy_is_due = asyncio.Event()

    def restore(self, name: str, candidates: Sequence[Checkpoint], now_ns: int) -> None:
        """Give a new signal the checkpoint that is about the same thing, and say what it lost."""
        subjects = self._engine.channels[name].subjects
        fitting = [c for subject in subjects for c in candidates if c.subject == subject]
        for checkpoint in [*fitting, *candidates][:1]:
            if resets := self._engine.restore(checkpoint, now_ns):
                self.tell(name, f"reset {'; '.join(resets)}", logging.WARNING)

    def tell(self, name: str, text: str, level: int = logging.INFO) -> None:
        """Say something in the log and in the journal."""
        log.log(level, "%s", f"{name}: {text}" if name else text)
        self.journal.note(name, "event", text)

    def set_fact(self, key: str, value: object) -> None:
        self.facts[key] = self.writer.batch.facts[key] = value
        self._copy_is_due.set()

    def save(self, name: str) -> bool:
        """Put a signal's state into the next write. One that cannot be saved is halted."""
        channel = self._engine.channels[name]
        try:
            checkpoint = self._engine.checkpoint(name)
        except Exception as error:
            channel.fail(error)
            return False
        self.writer.batch.add(checkpoint)
        self._steps[name], self._latest[name] = channel.node.steps, checkpoint
        return True

    def latest(self, name: str, stored: Sequence[Checkpoint]) -> list[Checkpoint]:
        """A signal's checkpoints, newest first; the newest may not have reached the disk."""
        return [*filter(None, [self._latest.get(name)]), *stored]

    def forget(self, name: str) -> None:
        self.writer.batch.forget(name)
        self._latest.pop(name, None)
        self._steps.pop(name, None)
        self._copy_is_due.set()

    def save_if_sound(self, name: str) -> None:
        """A signal that has failed keeps its last good checkpoint."""
        channel = self._engine.channels[name]
        channel.audit()
        if not channel.node.has_failed:
            self.save(name)

    async def take_input(self, name: str, now_ns: int, message: AnyInput) -> None:
        """Apply an input, and return once its id and its effect are on the disk together."""
        engine, touched = self._engine, [name]
        if engine.send(name, now_ns, message):
            if isinstance(message, Value) and name in engine.markets:
                touched = engine.resting_on(name)
            if key := input_key(engine.channels[name], message):
                self.writer.batch.input_keys.append(key)
            self.journal.note_json(
                name, "value" if isinstance(message, Value) else "input", message
            )
            for other in touched[1:]:
                self.save_if_sound(other)
            if not self.save(name):
                raise StoreError(f"the input was applied, but the state of {name} cannot be saved")
        try:
            await self.writer.flush()
        except StoreError as error:
            advice = "send it again with the same id" if message.id else "do not send it again"
            raise StoreError(f"the input was applied but is not saved: {error}; {advice}") from None

    async def save_all(self, is_last: bool = False) -> None:
        """One round of checkpoints, in slices between which ticks go on."""
        engine, started_ns, started_s = self._engine, self._engine.now_ns, time.perf_counter()
        async for name in sliced(list(engine.channels), _MOST_SLICE_S):
            if name in engine.channels and (is_last or self._is_due(name)):
                self.save_if_sound(name)
        await self.writer.flush()
        self._round_ns, self._round_s = started_ns, time.perf_counter() - started_s

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(max(CHECKPOINT_EVERY_S - self._round_s, 0.2))
            with contextlib.suppress(StoreError):  # the writer has said it
                await self.save_all()

    async def keep_copying(self) -> None:
        """The last good copy is renewed each minute, and at once when a halt changes."""
        store = self.writer.store
        while True:
            self._copy_is_due.clear()
            try:
                await self.writer.flush()
                await self.writer.call(store.trim)
                await asyncio.to_thread(store.keep_good_copy)
                self.writer.report("copying the state", None)
            except StoreError as error:
                self.writer.report("copying the state", error)
            await wait_at_most(self._copy_is_due.wait(), _GOOD_COPY_EVERY_S)

    def measures(self) -> Iterator[Measure]:
        yield from self.writer.measures()
        age_s = (self._engine.now_ns - self._round_ns) / SECOND_NS
        for stem, description, seconds in [
            ("age", "Learning that a kill would lose now", age_s),
            ("duration", "How long the last round of checkpoints took", self._round_s),
        ]:
            name = f"tickstate_checkpoint_{stem}_seconds"
            yield Measure(name, description, "gauge", (), [((), seconds)])

    def _is_due(self, name: str) -> bool:
        has_changed = self._engine.channels[name].node.steps != self._steps.get(name)
        return has_changed or self._engine.now_ns - self._latest[name].saved_ns > _IDLE_NS

    def _start_over(self, notes: Iterable[str]) -> None:
        """The database has been replaced by an older one, so all that is known is written again."""
        for note in notes:
            self.tell("", note, logging.ERROR)
        self._copy_is_due.set()
        self.writer.batch.facts |= self.facts
        self.writer.batch.input_keys.extend(self._engine.input_keys)
        for name in self._engine.channels:
            self.save_if_sound(name)
