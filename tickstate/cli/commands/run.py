from pathlib import Path
from typing import Annotated

import typer

from tickstate.cli.cluster import Ray
from tickstate.cli.logs import LogJson, start_logging
from tickstate.cli.recording import Record
from tickstate.errors import InputError

_LONGEST_EXIT_S = 0.4
_DEFAULT_SETTINGS = {
    "strategies": {
        "btc-quotes": {
            "kind": "market_making",
            "instrument": "bybit:BTC/USDT",
            "leader": "binance:BTC/USDT",
        },
        "btc-spread": {"kind": "cross_exchange", "legs": ["bybit:BTC/USDT", "binance:BTC/USDT"]},
    }
}


def command(
    config: Annotated[Path | None, typer.Argument(help="A TOML settings file.")] = None,
    record: Record = None,
    ray: Ray = None,
    shards: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="How many, with --ray. Default: at least one a node."),
    ] = None,
    log_json: LogJson = False,
) -> None:
    """Stream from the real venues and serve signals. It needs no keys.

    Without a file it follows BTC/USDT on Binance and Bybit. SIGHUP reloads the file.

    Example: tickstate run tickstate.toml
    """
    import logging
    import os
    import signal
    import threading

    if shards and ray is None:
        raise InputError("--shards needs --ray")
    if record and ray is not None:
        raise InputError("--record works on one machine only, and so not with --ray")
    # Until the daemon is there to take it, a reload would end the process.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # Read as numpy loads. On a busy machine the ticks would wait for BLAS's threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from tickstate.cli.serve import run_loop, serve
    from tickstate.daemon import Daemon
    from tickstate.settings import load_settings, parse_settings, require_signals

    start_logging(log_json)
    settings = load_settings(config) if config else parse_settings(_DEFAULT_SETTINGS)
    require_signals(settings)
    if not config:
        logging.getLogger(__name__).info("no settings file was named, so following BTC/USDT")

    async def serve_alone(daemon: Daemon) -> None:
        await serve(daemon, config=config)
        # All is saved, so the exit does not wait long for threads that dial, resolve or compile.
        last_resort = threading.Timer(_LONGEST_EXIT_S, os._exit, [0])
        last_resort.daemon = True
        last_resort.start()

    if ray is None:
        run_loop(serve_alone(Daemon(settings, record=record)))
        return
    from tickstate.cluster.connection import connected
    from tickstate.cluster.front import Front

    with connected(ray) as cluster:
        run_loop(serve(Front(settings, cluster, shards), config=config))
