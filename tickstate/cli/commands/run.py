from pathlib import Path
from typing import Annotated

import typer

from tickstate.cli.logs import LogJson, start_logging
from tickstate.cli.recording import Record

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
    log_json: LogJson = False,
) -> None:
    """Stream from the real venues and serve signals. It needs no keys.

    Without a file it follows BTC/USDT on Binance and Bybit. SIGHUP reloads the file.

    Example: tickstate run tickstate.toml
    """
    import signal

    # Until the daemon is there to take it, a reload would end the process.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)

    from tickstate.cli.serve import run_loop, serve
    from tickstate.daemon import Daemon
    from tickstate.settings import load_settings, parse_settings, require_signals

    start_logging(log_json)
    settings = load_settings(config) if config else parse_settings(_DEFAULT_SETTINGS)
    run_loop(serve(Daemon(require_signals(settings), record=record), config=config))
