"""Does to a replay's engine what the daemon did to its own in a recorded run."""

import contextlib
from collections.abc import Callable, Collection
from typing import Any

from tickstate.connectors.files.runs import Opened, RecordedRun
from tickstate.engine import Engine
from tickstate.engine.memory import Checkpoint
from tickstate.errors import InputError
from tickstate.run_format import Heading, Held, Paused, Resumed, Sent, Wired, decode_notice
from tickstate.settings import Settings
from tickstate.settings.recorded import from_recorded, give_same_signals


def settings_of_run(run: RecordedRun, given: Settings) -> dict[tuple[int, int], Settings]:
    """The run's settings in each file, if `given` is among them; otherwise nothing."""
    by_file: dict[tuple[int, int], Settings] = {}
    last: tuple[dict[str, Any], Settings] | None = None
    is_among = False
    for heading in run.headings:
        if last is None or last[0] != heading.settings:
            if (settings := from_recorded(heading.settings, given)) is None:
                return {}
            last = heading.settings, settings
            is_among = is_among or give_same_signals(settings, given)
        by_file[heading.epoch, heading.part] = last[1]
    return by_file if is_among else {}


class Rerun:
    """With `settings` it follows the run through its reloads and restarts, to the same signals.

    Without, the engine keeps its own settings. It takes the run's first state, and its inputs and
    halts, unless it `is_on_paper`. `before_replacing` is told of signals about to be made anew.
    """

    def __init__(
        self,
        engine: Engine,
        settings: dict[tuple[int, int], Settings],
        before_replacing: Callable[[Collection[str]], None],
    ) -> None:
        self._engine, self._settings, self._before_replacing = engine, settings, before_replacing
        self.is_exact, self.is_on_paper = bool(settings), False
        self._has_begun = False

    def apply(self, now_ns: int, event: object) -> None:
        engine = self._engine
        if isinstance(event, Opened) and not event.follows:
            self._begin(now_ns, event.heading, event.wired)
            return
        engine.advance(now_ns)
        if isinstance(event, Paused):
            engine.expect_backlog(event.backlog_until_ns)
        elif self.is_on_paper:
            pass
        elif isinstance(event, Opened) and self.is_exact:
            settings = self._settings[event.heading.epoch, event.heading.part]
            if event.wired.made or settings is not engine.settings:
                self._rewire(now_ns, settings, event.wired)
        elif isinstance(event, Wired) and self.is_exact:
            self._rewire(now_ns, engine.settings, event)
        elif isinstance(event, Sent | Held | Resumed) and event.name in engine.channels:
            if isinstance(event, Held):
                engine.hold(event.name, now_ns, event.reason)
            elif isinstance(event, Resumed):
                engine.resume(event.name, now_ns)
            else:
                with contextlib.suppress(InputError):  # as it was refused in the run
                    engine.send(event.name, now_ns, event.message)

    def _begin(self, now_ns: int, heading: Heading, wired: Wired) -> None:
        """At a start, or where files are missing."""
        engine = self._engine
        if self.is_exact:
            engine.advance(engine.now_ns)
            self._before_replacing(engine.channels if self._has_begun else ())
            engine.start_over(self._settings[heading.epoch, heading.part], heading.epoch)
            engine.adopt(engine.wiring, now_ns, lambda name: self._set_up(name, wired))
        elif not self.is_on_paper:
            for name, channel in engine.channels.items():
                if not self._has_begun:
                    self._restore(name, wired, now_ns)
                channel.hold(wired.holds.get(name))
        self._has_begun = True
        for packed in wired.notices:
            engine.notice(now_ns, decode_notice(packed))

    def _rewire(self, now_ns: int, settings: Settings, wired: Wired) -> None:
        engine = self._engine
        wiring = engine.prepare(settings, wired.made)
        self._before_replacing(
            [name for name, old in engine.channels.items() if wiring.channels.get(name) is not old]
        )
        engine.adopt(wiring, now_ns, lambda name: self._set_up(name, wired))

    def _set_up(self, name: str, wired: Wired) -> None:
        self._restore(name, wired, self._engine.now_ns)
        self._engine.channels[name].hold(wired.holds.get(name))

    def _restore(self, name: str, wired: Wired, now_ns: int) -> None:
        if saved := wired.states.get(name):
            # It fitted in the run, even if a pool's table has changed since.
            subject = self._engine.channels[name].subjects[0] if self.is_exact else saved.subject
            self._engine.restore(Checkpoint(name, subject, saved.saved_ns, saved.state), now_ns)
