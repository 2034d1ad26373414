from tests.chaos.soak import soak


async def test_reconnects_in_a_flood_leave_no_task_or_descriptor_behind(tmp_path):
    reconnects, medians = await soak(tmp_path, 3_000_000, None, socket_ticks=500_000)
    assert reconnects >= 5
    # The subscriber comes and goes, with a socket and two tasks.
    for key in ("tasks", "descriptors"):
        assert medians[key][-1] <= max(medians[key][:4]) + 2
