"""`tickstate run --ray`, seen from outside."""

import asyncio
import re

from tests.store.running import Process
from tests.support import tickstate


class Clustered(Process):
    def on(self, address, *options):
        """Without an address it runs as one process."""
        self.options = ["--ray", address, *options] if address else []
        return self.running()

    async def command(self, *arguments):
        done = await asyncio.to_thread(tickstate, *arguments, "-c", self.config.with_name("state"))
        assert done.returncode == 0, done.stderr
        return done.stdout

    async def text(self, path):
        async with self.http.get(path) as reply:
            return await reply.text()

    async def fill(self, name, id):
        return await self.post(name, type="fill", id=id, side="buy", price=1, size=1)

    async def push(self, series, value, id=None):
        status, answer = await self.post(series, type="value", value=value, id=id)
        assert status == 200, answer

    def pids(self):
        """Each shard's latest process."""
        found = re.findall(r"shard (\d+) runs epoch .* process (\d+)", self.log.read_text())
        return {int(shard): int(pid) for shard, pid in found}


def parent_of(pid):
    with open(f"/proc/{pid}/stat") as file:
        return int(file.read().rpartition(")")[2].split()[1])
