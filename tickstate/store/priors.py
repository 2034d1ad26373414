"""Turns what a replay has learned into the starting point of a live run."""

from pathlib import Path

from tickstate.engine import Engine
from tickstate.engine.memory import Checkpoint
from tickstate.store.desk import Entry
from tickstate.store.store import Batch, Store


def save_state(engine: Engine, folder: str | Path) -> list[str]:
    """Store what each signal has learned, in place of what the folder held for it.

    Gives the names of those stored: all that have had ticks and have not failed. The folder's
    other signals, halts and journal stay. Raises StoreError if a daemon is running on it.
    """
    batch, names = Batch(), []
    for name, channel in engine.channels.items():
        channel.audit()
        has_ticks = all(feed.pace.last_ns for feed in channel.node.required)
        if channel.node.steps and has_ticks and not channel.node.has_failed:
            # The pace of a recording, perhaps of bars, says nothing about the live stream.
            state = channel.memory.save(with_pace=False)
            batch.forget(name)
            batch.add(Checkpoint(name, channel.subjects[0], engine.now_ns, state))
            batch.journal.append(Entry(engine.now_ns, name, "event", "state saved from a replay"))
            names.append(name)
    with Store(folder) as store:
        store.cancel_resets(names)
        store.write(batch)
        store.keep_good_copy()
    return names
