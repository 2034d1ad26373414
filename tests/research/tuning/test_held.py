import asyncio

from tests.recording.fixture import BTC, settings
from tests.support import SECOND, T0
from tickstate.connectors.files import open_recording
from tickstate.daemon.recorder import Recorder
from tickstate.research.tuning.held import read_ticks
from tickstate.ticks import KIND, NOTICE, QUOTE, Details


async def test_a_later_file_of_a_run_brings_the_tick_size_with_it(tmp_path):
    recorder = Recorder(settings(tmp_path), tmp_path)
    engine = recorder.engine
    engine.adopt(engine.wiring, T0, lambda name: None)
    writing = asyncio.create_task(recorder.run())
    await asyncio.sleep(0)
    engine.sink().notice(T0 + 1, Details(BTC, tick_size=0.5))
    engine.next_part()
    engine.sink().quote(0, T0 + SECOND, 99.0, 101.0, 1.0, 2.0, 0)
    writing.cancel()
    await asyncio.wait([writing])
    _, later = sorted(tmp_path.iterdir())
    ticks = read_ticks([open_recording(later)], [BTC])
    assert ticks.keys[:, KIND].tolist() == [NOTICE, QUOTE]
    assert ticks.notices == [Details(BTC, tick_size=0.5)]
