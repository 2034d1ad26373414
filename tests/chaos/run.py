"""A seeded chaos run: `python -m tests.chaos.run --faults 1000 --kills 200 --daemons 5`.

Each daemon is a process with venues and a Mosquitto of its own. In a round, faults strike several
instruments at once, while the daemon may be killed, stopped or reloaded and the broker restarted.
The round ends when every signal is live again.
"""

import argparse
import asyncio
import contextlib
import logging
import math
import random
import re
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp
import uvloop

from tests.chaos.bot import Bot
from tests.chaos.venues import FOUR, VISITOR, WitnessedVenues
from tests.chaos.witness import HELD, LEDGERS, MOST_AGE_S, Witness
from tests.store.running import Process, ask
from tests.support import free_port, program
from tickstate.simulator.faults import FAULTS

BACK_WITHIN_S = 5.0
_FAULTS_A_ROUND, _GIVE_UP_S = 3.0, 60.0
SPOT, PERP, BYBIT_SPOT, BYBIT_PERP = FOUR
_TALLY = f"{Path(__file__).with_name('tally.py')}:Tally"
STRATEGIES = {
    "quotes": {"kind": "market_making", "instrument": BYBIT_SPOT, "leader": SPOT},
    "spread": {"kind": "cross_exchange", "legs": [BYBIT_PERP, PERP], "size": 0.001},
    "by-http": {"kind": _TALLY, "instrument": SPOT},
    "by-mqtt": {"kind": _TALLY, "instrument": BYBIT_PERP},
    HELD: {"kind": _TALLY, "instrument": PERP},
}
LEGS = {name: [name] for name in (*FOUR, VISITOR)} | {
    name: table.get("legs") or [table[key] for key in ("instrument", "leader") if key in table]
    for name, table in STRATEGIES.items()
}


class Chaos:
    def __init__(self, folder, seed, back_within_s=BACK_WITHIN_S, most_age_s=MOST_AGE_S):
        self.witness, self.back_s, self.start_s = Witness(LEGS, most_age_s), [], []
        self._folder, self._random, self._back_within_s = folder, random.Random(seed), back_within_s
        self._venues, self._process = WitnessedVenues(self.witness, seed), Process(folder)
        self._broker_port, self._children = free_port(), {}
        self._expected = {*FOUR, VISITOR, *LEDGERS, "quotes"}
        self._daemon_turn = asyncio.Lock()

    async def run(self, faults, kills):
        async with (
            self._venues.serving(),
            aiohttp.ClientSession(self._process.url) as self._http,
            asyncio.TaskGroup() as group,
        ):
            bot = Bot(self.witness, self._http, self._broker_port)
            tasks = [group.create_task(job) for job in (self._venues.keep_playing(), *bot.jobs())]
            try:
                await self._begin()
                for actions in self._plan(faults, kills):
                    await self._round(actions)
            finally:
                for task in tasks:
                    task.cancel()
                for name in list(self._children):
                    await self._end(name)
        for venue in self._venues.venues.values():
            for offence in venue.offences:
                self.witness.accuse("offence", offence)
        if re.search('File ".*tickstate/|damaged', self._process.log.read_text()):
            self.witness.accuse("log", str(self._process.log))
        return self

    def _plan(self, faults, kills):
        """Each round's actions, as (start, method, arguments)."""
        rng, rounds = self._random, max(math.ceil(faults / _FAULTS_A_ROUND), kills)
        plan = [[] for _ in range(rounds)]
        places = rng.sample([(r, name) for r in range(rounds) for name in FOUR], faults)
        deck = [fault for _ in range(faults) for fault in rng.sample(list(FAULTS), len(FAULTS))]
        for (index, name), fault in zip(places, deck, strict=False):
            # Only Binance announces a shutdown.
            name = SPOT if fault == "server_shutdown" and "bybit" in name else name
            duration_s = 4.0 if fault == "late_data" else rng.uniform(0.5, 3.5)
            plan[index].append((rng.uniform(0, 1), self._fault, fault, name, duration_s))
        rest = max(rounds // 6, 1)
        for action, count in [
            (self._kill, kills),
            (self._suspend, rest),
            (self._reload, rest),
            (self._restart_broker, rest),
        ]:
            for actions in rng.sample(plan, count):
                # A lag that is there from a daemon's first tick cannot be seen, as the docs say.
                is_first = action == self._kill and any("late_data" in a for a in actions)
                actions.append((6.0 if is_first else rng.uniform(0, 3), action, rng.random()))
        return plan

    async def _begin(self):
        self._write_settings(has_visitor=True)
        await self._start_broker()
        await self._start_daemon()
        await ask(self._folder, "halt", HELD)
        self.witness.halted_s = time.time()
        # A stream is known to be busy once it has been so for 10 s.
        await asyncio.sleep(11.0)
        await self._wait_until_back(time.time())
        # Until then its pace was not known, and its signals were given longer lives.
        self.witness.counts.clear()
        self.witness.wrongs.clear()
        self.witness.oldest_s = 0.0

    async def _round(self, actions):
        async def act(start_s, action, *arguments):
            await asyncio.sleep(start_s)
            await action(*arguments)

        await asyncio.gather(*(act(*action) for action in actions))
        told = ", ".join(
            f"{' '.join(names) or action.__name__} at {start_s:.1f} ({number:.1f})"
            for start_s, action, *names, number in actions
        )
        with (self._folder / "rounds").open("a") as file:
            print(f"{time.time():.2f}", told, file=file)
        back_s, waited_for = await self._wait_until_back(time.time())
        self.back_s.append(back_s)
        if back_s > self._back_within_s:
            self.witness.accuse("slow", f"{back_s:.1f} s for {waited_for} after {told}")

    async def _wait_until_back(self, since_s):
        waited_for = {}
        if self.witness.latest["stream"].get("spread", {}).get("status") == "live":
            self._expected.add("spread")  # it warms up for longer than the others
        while time.time() - since_s < _GIVE_UP_S and (
            missing := self.witness.not_back(self._expected, since_s)
        ):
            waited_for = missing
            await asyncio.sleep(0.05)
        return time.time() - since_s, waited_for

    async def _fault(self, fault, name, duration_s):
        self.witness.counts["faults"] += 1
        await self._venues.inject(fault, name, duration_s)
        if fault.startswith("http_"):
            await asyncio.sleep(1.0)  # Retry-After is in whole seconds, rounded up

    async def _kill(self, chance):
        async with self._daemon_turn:
            self.witness.counts["kills"] += 1
            await self._end("daemon")
            self.witness.killed()
            if chance < 0.1:  # and once more, as it starts
                await self._spawn_daemon()
                await asyncio.sleep(10 * chance * self.start_s[-1])
                await self._end("daemon")
            for venue in self._venues.venues.values():
                if venue.refusal:
                    venue.refusal.first_told = math.inf  # a new process has not been told
            await self._start_daemon()

    async def _suspend(self, chance):
        async with self._daemon_turn:
            self.witness.counts["suspensions"] += 1
            self._children["daemon"].send_signal(signal.SIGSTOP)
            await asyncio.sleep(for_s := 0.5 + 3.5 * chance)
            self.witness.was_suspended(for_s)
            self._children["daemon"].send_signal(signal.SIGCONT)

    async def _reload(self, chance):
        async with self._daemon_turn:
            self.witness.counts["reloads"] += 1
            self._expected ^= {VISITOR}
            if VISITOR in self._expected:
                self.witness.feed_is_new(VISITOR)
            self._write_settings(has_visitor=VISITOR in self._expected)
            self._children["daemon"].send_signal(signal.SIGHUP)

    async def _restart_broker(self, chance):
        self.witness.counts["broker restarts"] += 1
        await self._end("broker")
        await asyncio.sleep(2.0 * chance)
        await self._start_broker()

    def _write_settings(self, has_visitor):
        self._process.write(
            watch=[VISITOR] * has_visitor,
            venues=self._venues.venue_settings(),
            mqtt={"url": f"mqtt://127.0.0.1:{self._broker_port}"},
            strategies=STRATEGIES,
        )

    async def _start_broker(self):
        config = self._folder / "mosquitto.conf"
        config.write_text(f"listener {self._broker_port} 127.0.0.1\nallow_anonymous true\n")
        await self._spawn("broker", self._folder / "broker.log", program("mosquitto"), "-c", config)

    async def _spawn_daemon(self):
        # The venues and the witness must keep time on a busy machine.
        command = "nice", "-n", "3", sys.executable, "-m", "tickstate", "run", self._process.config
        await self._spawn("daemon", self._process.log, *command)

    async def _start_daemon(self):
        started_s = time.time()
        await self._spawn_daemon()
        # By now the venues have stopped writing to the last one's sockets, and this has none yet.
        await asyncio.sleep(0.1)
        for leg in (*FOUR, VISITOR):
            self.witness.feed_is_new(leg)
        while True:
            assert self._children["daemon"].returncode is None, self._process.log.read_text()[-999:]
            with contextlib.suppress(aiohttp.ClientError):
                async with self._http.get("/healthz"):
                    return self.start_s.append(time.time() - started_s)
            await asyncio.sleep(0.05)

    async def _spawn(self, name, log, *command):
        with log.open("a") as file:
            self._children[name] = await asyncio.create_subprocess_exec(*command, stderr=file)

    async def _end(self, name):
        child = self._children.pop(name)
        with contextlib.suppress(ProcessLookupError):
            child.kill()
        await child.wait()


async def main(options):
    folder, daemons = Path(tempfile.mkdtemp(prefix="chaos-")), options.daemons
    print(f"logs are in {folder}", flush=True)
    runs = []
    for index in range(daemons):
        (folder / str(index)).mkdir()
        runs.append(Chaos(folder / str(index), options.seed * 1000 + index))
    faults, kills = options.faults // daemons, options.kills // daemons
    playing = asyncio.gather(*(run.run(faults, kills) for run in runs))
    while not playing.done():
        await asyncio.wait([playing], timeout=30)
        print(dict(sum((run.witness.counts for run in runs), Counter())), flush=True)
        for index, run in enumerate(runs):
            (folder / str(index) / "wrongs").write_text("\n".join([*run.witness.wrongs, ""]))
    await playing
    for label, seconds in [
        ("from good data to every signal live", [s for run in runs for s in run.back_s]),
        ("from a start to serving", [s for run in runs for s in run.start_s]),
    ]:
        print(f"{label}: median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s")
    print(f"oldest data of a live signal: {max(run.witness.oldest_s for run in runs):.1f} s")
    wrongs = [wrong for run in runs for wrong in run.witness.wrongs]
    return "\n".join(wrongs) or None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"faults": 1000, "kills": 200, "daemons": 5, "seed": 1}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    logging.disable(logging.WARNING)
    sys.exit(uvloop.run(main(parser.parse_args())))
