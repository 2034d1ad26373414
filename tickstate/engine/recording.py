"""An engine that tells a log of everything that is done to it."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from tickstate.engine.engine import Engine
from tickstate.engine.inputs import input_key
from tickstate.engine.memory import Checkpoint
from tickstate.engine.tape import Tape
from tickstate.engine.wiring import Wiring
from tickstate.run_format import Flushed, Heading, Held, Paused, Resumed, Saved, Sent, Wired, encode
from tickstate.settings import Settings
from tickstate.settings.recorded import to_recorded
from tickstate.signals import AnyInput, Value
from tickstate.ticks import NOTICE, UNKNOWN_TIME, VALUE, Notice, TickBatch


class RunLog(Protocol):
    def begin(self, heading: Heading) -> None:
        """Start the next file."""

    def write(self, batch: TickBatch) -> None: ...


class RecordingEngine(Engine):
    """Ticks must come through `sink`. The first file begins with the first `adopt`."""

    def __init__(self, settings: Settings, log: RunLog) -> None:
        self._log, self._part = log, 0
        self._events: list[Any] = []
        self._states: dict[str, Saved] = {}
        self._is_adopting = False
        super().__init__(settings)
        self.sink()

    def drain(self) -> None:
        """Hand the log what has been noted."""
        tape, events = self._tape, self._events
        if count := tape.count:
            tape.count, self._events = 0, []
            batch = TickBatch(tape.keys[:count].copy(), tape.numbers[:count].copy(), events)
            self._log.write(batch)

    def end_part(self) -> None:
        self._note(self.now_ns, Flushed())
        self.drain()

    def next_part(self) -> None:
        self.end_part()
        self._begin_part([])

    def notice(self, now_ns: int, notice: Notice) -> None:
        self._note(now_ns, notice, self.slot(notice.instrument))
        super().notice(now_ns, notice)

    def send(self, name: str, now_ns: int, message: AnyInput) -> bool:
        if isinstance(message, Value) and name.startswith("series:"):
            if is_new := super().send(name, now_ns, message):
                self._tape.add(now_ns, self.slot(name), VALUE, UNKNOWN_TIME, message.value)
                self._tape.flush()
            return is_new
        # Even an input that is refused may halt its strategy.
        if input_key(self.channels[name], message) not in self.input_keys:
            self._note(now_ns, Sent(name, message))
        return super().send(name, now_ns, message)

    def hold(self, name: str, now_ns: int, reason: str | None) -> None:
        if not self._is_adopting:
            self._note(now_ns, Held(name, reason))
        super().hold(name, now_ns, reason)

    def resume(self, name: str, now_ns: int) -> None:
        self._note(now_ns, Resumed(name))
        super().resume(name, now_ns)

    def expect_backlog(self, until_ns: int) -> None:
        self._note(self.now_ns, Paused(until_ns))
        super().expect_backlog(until_ns)

    def checkpoint(self, name: str) -> Checkpoint:
        checkpoint = super().checkpoint(name)
        self._keep(checkpoint)
        return checkpoint

    def restore(self, checkpoint: Checkpoint, now_ns: int) -> list[str]:
        if checkpoint.subject in self.channels[checkpoint.name].subjects:
            self._keep(checkpoint)
        return super().restore(checkpoint, now_ns)

    def adopt(self, wiring: Wiring, now_ns: int, on_made: Callable[[str], None]) -> None:
        made, is_same = [c.name for c in wiring.made], wiring.settings is self.settings
        if self._part:
            self.end_part()
        kept = wiring.channels.keys() - made
        self._states = {name: saved for name, saved in self._states.items() if name in kept}
        self._is_adopting = True
        try:
            super().adopt(wiring, now_ns, on_made)
        finally:
            self._is_adopting = False
        if self._part and is_same:
            self._note(self.now_ns, self._wired(made, made, []))
        else:
            self._begin_part(made)

    def _entrance(self) -> Tape:
        self._tape = Tape(self._router, lambda count: self.drain())
        return self._tape

    def _begin_part(self, made: list[str]) -> None:
        self._part += 1
        settings = to_recorded(self.settings)
        self._log.begin(Heading(self.epoch, self._part, list(self._slots), settings))
        notices = [encode(n) for latest in self._notices.values() for _, n in latest.values()]
        self._note(self.now_ns, self._wired(made, self.channels, notices))
        self.drain()

    def _wired(self, made: list[str], names: Iterable[str], notices: list[bytes]) -> Wired:
        states = {name: self._states[name] for name in names if name in self._states}
        holds = {name: c.hold_reason for name, c in self.channels.items() if c.hold_reason}
        return Wired(made, states, holds, notices)

    def _keep(self, checkpoint: Checkpoint) -> None:
        saved = Saved(checkpoint.subject, checkpoint.saved_ns, checkpoint.state)
        self._states[checkpoint.name] = saved

    def _note(self, now_ns: int, event: object, slot: int = 0) -> None:
        row = self._tape.add(now_ns, slot, NOTICE, UNKNOWN_TIME, 0.0)
        # Only now is the index known, since making room for the row may have drained the events.
        self._tape.numbers[row, 0] = len(self._events)
        self._events.append(event)
