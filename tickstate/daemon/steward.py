"""Changes what the engine runs: at start, on a reload or a command, and after a failure."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection

from tickstate.daemon.clock import SteadyClock
from tickstate.daemon.halts import Halts
from tickstate.daemon.keeper import Keeper
from tickstate.engine import Engine
from tickstate.engine.memory import Checkpoint
from tickstate.settings import Settings
from tickstate.store import StoreError
from tickstate.store.desk import ALL, Request
from tickstate.ticks import MILLISECOND_NS, SECOND_NS

_POLL_S = 0.1
_MOST_AHEAD_NS = 26 * 3600 * SECOND_NS
# A signal that fails again within this time is not given the same checkpoint again.
_RELAPSE_NS = 600 * SECOND_NS
_HEAL_EVERY_NS = 10 * SECOND_NS


class Steward:
    def __init__(self, engine: Engine, keeper: Keeper, clock: SteadyClock) -> None:
        self._engine, self._keeper, self._clock = engine, keeper, clock
        self._writer, self._store = keeper.writer, keeper.writer.store
        self._halts = Halts(self._store.fact("halts", {}))
        self._rewiring = asyncio.Lock()
        self._is_stopping = False
        self._healed_ns: dict[str, int] = {}

    async def start(self) -> None:
        """Take up the stored state. Nothing has been served yet."""
        engine, keeper, store = self._engine, self._keeper, self._store
        requests = store.requests()
        resets = {request.name for request in requests if request.verb == "reset"}
        stored = store.checkpoints(engine.channels.keys() - resets)
        times_ns = [found[0].saved_ns for found in stored.values()]
        ahead_ns = self._keep_time_rising(max(times_ns, default=0))
        # The wall clock keeps the epoch rising even if the store is lost.
        engine.epoch = max(store.fact("epoch", 0) + 1, time.time_ns() // MILLISECOND_NS)
        engine.input_keys.update(dict.fromkeys(store.input_keys()))
        engine.on_change(keeper.journal.on_change)
        now_ns = self._clock.now_ns()
        engine.adopt(engine.wiring, now_ns, lambda name: self._set_up(name, stored.get(name, [])))
        for note in store.notes:
            keeper.tell("", note, logging.ERROR)
        if ahead_ns > SECOND_NS:
            text = (
                f"the state is {ahead_ns // SECOND_NS} s ahead of the wall clock, so ts_ns is too"
            )
            keeper.tell("", text, logging.WARNING)
        restored = f"{len(stored)} of {len(engine.channels)} signals"
        keeper.tell("", f"started epoch {engine.epoch}; restored {restored} from {store.folder}")
        keeper.set_fact("epoch", engine.epoch)
        keeper.set_fact("halts", dict(self._halts.reasons))
        for request in requests:
            await self._carry_out(request)
        await keeper.save_all()

    async def run(self) -> None:
        """Carry out commands and mend what has failed, until cancelled."""
        failures = 0
        while True:
            await asyncio.sleep(_POLL_S)
            try:
                for request in await self._writer.call(self._store.requests):
                    if request.id > self._writer.done_request:
                        await self._carry_out(request)
                        await self._writer.flush()
                if self._engine.failed:
                    await self._heal()
                failures = 0
            except StoreError as error:
                self._writer.report("taking commands", error)
                failures += 1
                await asyncio.sleep(min(failures * _POLL_S, 2.0))

    async def rewire(
        self,
        settings: Settings | None = None,
        on_ready: Callable[[], None] = lambda: None,
        forgotten: Collection[str] = (),
        rolled_back: Collection[str] = (),
        renewed: Collection[str] = (),
    ) -> tuple[list[str], list[str]]:
        """Make anew the signals named, and those whose settings differ. Gives (made, removed).

        They keep what they have learned, unless `forgotten` or `rolled_back` to their checkpoint.
        If it or `on_ready` raises, nothing has changed.
        """
        engine, keeper = self._engine, self._keeper
        async with self._rewiring:
            anew = {*forgotten, *rolled_back, *renewed}
            wiring = await asyncio.to_thread(engine.prepare, settings or engine.settings, anew)
            await asyncio.to_thread(wiring.warm_up)
            made = [channel.name for channel in wiring.made]
            stored = await self._writer.call(lambda: self._store.checkpoints(made))
            on_ready()
            now_ns = self._clock.now_ns()
            engine.advance(now_ns)
            removed = [name for name in engine.channels if name not in wiring.channels]
            for name in [*made, *removed]:
                if name in engine.channels and name not in {*forgotten, *rolled_back}:
                    keeper.save(name)
                stored[name] = (
                    [] if name in forgotten else keeper.latest(name, stored.get(name, []))
                )
            for name in forgotten:
                keeper.forget(name)
            engine.adopt(wiring, now_ns, lambda name: self._set_up(name, stored[name]))
            for name in made:
                keeper.save_if_sound(name)
            for name in removed:
                keeper.journal.unfollow(name)
        return made, removed

    def stop(self) -> None:
        """Halt every signal for good."""
        self._is_stopping = True
        for name in list(self._engine.channels):
            self._keeper.journal.unfollow(name)
            self._engine.hold(name, self._clock.now_ns(), self._halt_reason(name))

    def _set_up(self, name: str, candidates: list[Checkpoint]) -> None:
        self._keeper.journal.follow(name)
        self._keeper.restore(name, candidates, self._engine.now_ns)
        self._engine.channels[name].hold(self._halt_reason(name))

    def _halt_reason(self, name: str) -> str | None:
        if self._is_stopping:
            return "the daemon is stopping"
        legs = (leg.feed.instrument.id for leg in self._engine.channels[name].legs)
        return self._halts.reason(name, (leg for leg in legs if leg != name))

    async def _carry_out(self, request: Request) -> None:
        engine, name, now_ns = self._engine, request.name, self._clock.now_ns()
        engine.advance(now_ns)
        self._note(request)
        if request.verb == "reset":
            await self.rewire(forgotten=[name])
        else:
            self._halts.obey(request)
            if request.verb == "resume" and name in engine.channels:
                engine.resume(name, now_ns)
                self._keeper.save_if_sound(name)
            for each, channel in engine.channels.items():
                if (reason := self._halt_reason(each)) != channel.hold_reason:
                    engine.hold(each, now_ns, reason)
            self._keeper.set_fact("halts", dict(self._halts.reasons))
        self._writer.done_request = self._writer.batch.done_request = request.id

    def _note(self, request: Request) -> None:
        self._keeper.tell("" if request.name == ALL else request.name, f"`{request.command}`")

    async def _heal(self) -> None:
        """Restart a signal whose filter has diverged, and a market, on which others rest."""
        engine, now_ns = self._engine, self._clock.now_ns()
        rolled_back: list[str] = []
        renewed: list[str] = []
        for name in list(engine.failed):
            channel, since_ns = engine.channels[name], now_ns - self._healed_ns.get(name, 0)
            if since_ns > _HEAL_EVERY_NS and (channel.has_diverged or name in engine.markets):
                (renewed if since_ns < _RELAPSE_NS else rolled_back).append(name)
                self._healed_ns[name] = now_ns
        for name in rolled_back:
            self._keeper.tell(name, "going back to its last good checkpoint", logging.WARNING)
        if rolled_back or renewed:
            await self.rewire(rolled_back=rolled_back, renewed=renewed)

    def _keep_time_rising(self, saved_ns: int) -> int:
        """Estimators learn nothing until time passes their last sample. Gives the time skipped."""
        ahead_ns = saved_ns - self._clock.now_ns()
        if ahead_ns > _MOST_AHEAD_NS:
            when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(saved_ns // SECOND_NS))
            raise StoreError(
                f"the state in {self._store.folder} is from the future, {when} UTC; "
                "set this machine's clock right, or move that folder away"
            )
        self._clock.skip_to(saved_ns)
        return ahead_ns
