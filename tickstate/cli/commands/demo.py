from typing import Annotated

import typer

from tickstate.cli.logs import LogJson, start_logging
from tickstate.cli.recording import Record


def command(
    duration: Annotated[float | None, typer.Option(min=0, help="Seconds to run.")] = None,
    listen: Annotated[str, typer.Option(help="Where to serve signals.")] = "127.0.0.1:9464",
    record: Record = None,
    log_json: LogJson = False,
) -> None:
    """Run the whole daemon against simulated venues on this machine.

    Example: tickstate demo --duration 30
    """
    import tempfile

    from tickstate.cli.serve import run_loop, serve
    from tickstate.daemon import Daemon
    from tickstate.settings import parse_settings
    from tickstate.simulator.demo import demo_venues

    async def run(state_dir: str) -> None:
        async with demo_venues() as table:
            settings = parse_settings(table | {"http": {"listen": listen}, "state_dir": state_dir})
            await serve(Daemon(settings, record=record), duration, always_show=True)

    start_logging(log_json)
    with tempfile.TemporaryDirectory() as state_dir:
        run_loop(run(state_dir))
