"""Every format that has been released still opens, with nothing reset."""

import json
import shutil
import time

import pytest

from tests.store.fixture import FIXTURES
from tests.store.running import daemon_in, fill, ledger, settings_in
from tickstate import Engine
from tickstate.store import Store
from tickstate.store.database import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def about(request, tmp_path):
    folder = shutil.copytree(FIXTURES / f"format-{request.param}", tmp_path / "state")
    return json.loads((folder / "about.json").read_text())


async def test_a_daemon_takes_up_the_state_the_halt_and_the_input_ids(tmp_path, about, monkeypatch):
    # As on the day when it was made, whatever this machine's clock says.
    ahead_ns, wall_ns = about["epoch"] * 10**6 - time.time_ns(), time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: wall_ns() + ahead_ns)
    async with daemon_in(tmp_path, {"a": ledger()}) as daemon:
        await daemon.send("a", fill("first"))
        signal = daemon.read("a")
    assert signal.epoch > about["epoch"]
    assert signal.reason == "halted by `tickstate halt a`: fixture"
    assert [signal.values[key] for key in ("ticks", "fills", "recent")] == [4, 1, [2, 3, 6]]


def test_nothing_is_reset(tmp_path, about):
    engine = Engine(settings_in(tmp_path, **about["settings"]))
    with Store(tmp_path / "state") as store:
        stored = store.checkpoints(engine.channels)
        assert (store.notes, stored.keys()) == ([], engine.channels.keys())
    for [checkpoint] in stored.values():
        assert engine.restore(checkpoint, checkpoint.saved_ns) == [], checkpoint.name
    assert not engine.failed
