"""Runs a daemon in the foreground, for `run` and `demo`."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

import uvloop
from rich.console import Console
from rich.live import Live

from tickstate.cli.table import signal_table, troubled_first
from tickstate.daemon import Daemon
from tickstate.daemon.daemon import some
from tickstate.errors import TickstateError
from tickstate.outputs.turns import sliced
from tickstate.settings import load_settings, require_signals
from tickstate.ticks import Instrument
from tickstate.waiting import wait_at_most

_T = TypeVar("_T")
_REDRAW_S = 0.25
_MOST_READS_PER_S = 2000
_PRINT_EVERY_S = 2.0
# After each system call the loop waits this long for a busy thread, such as a reload's.
_THREAD_TURN_S = 0.0001
_START_UP_S = 15

log = logging.getLogger(__name__)


def run_loop(main: Coroutine[Any, Any, _T]) -> _T:
    return uvloop.run(main)


async def serve(
    daemon: Daemon,
    duration_s: float | None = None,
    always_show: bool = False,
    config: Path | None = None,
) -> None:
    """Until a signal to stop. Signals are shown in a terminal, or if asked also in a pipe.

    SIGHUP reloads `config`.
    """
    stop, reload, console = asyncio.Event(), asyncio.Event(), Console()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, (reload if config else stop).set)
    async with daemon.running():
        _log_fees(daemon)
        log.info(
            "serving signals at %s/v1/signals and the live page at %s/", daemon.url, daemon.url
        )
        sys.setswitchinterval(_THREAD_TURN_S)
        tasks = [asyncio.create_task(_freeze_start_up())]
        if config:
            tasks.append(asyncio.create_task(_reload_on(reload, config, daemon)))
        if console.is_terminal or always_show:
            tasks.append(asyncio.create_task(_show(daemon, console)))
        await wait_at_most(stop.wait(), duration_s)
        for task in tasks:
            task.cancel()
            await asyncio.wait([task])


async def _freeze_start_up() -> None:
    """A full collection would otherwise walk all that the engine and the connectors have made."""
    for _ in range(4 * _START_UP_S):
        gc.freeze()
        await asyncio.sleep(0.25)


async def _reload_on(asked: asyncio.Event, config: Path, daemon: Daemon) -> None:
    while await asked.wait():
        asked.clear()
        try:
            await daemon.reload(require_signals(await asyncio.to_thread(load_settings, config)))
        except Exception as error:  # a user's own strategy may raise anything as it is made
            daemon.refuse_reload(str(error) if isinstance(error, TickstateError) else repr(error))
        else:
            _log_fees(daemon)


def _log_fees(daemon: Daemon) -> None:
    by_fees: dict[tuple[float | None, float | None], list[str]] = {}
    for leg in dict.fromkeys(leg for e in daemon.settings.strategies.values() for leg in e.legs()):
        terms = daemon.settings.terms(Instrument.parse(leg))
        if terms.maker_fee_bps is not None or terms.taker_fee_bps is not None:
            by_fees.setdefault((terms.maker_fee_bps, terms.taker_fee_bps), []).append(leg)
    for (maker, taker), names in by_fees.items():
        log.info("fees of %s: maker %s bp, taker %s bp", some(names), maker, taker)


async def _show(daemon: Daemon, console: Console) -> None:
    while not console.is_terminal:
        try:
            await asyncio.sleep(_PRINT_EVERY_S)
        finally:
            console.print(signal_table(map(daemon.read, daemon.names())), "")
    with Live(console=console, auto_refresh=False) as live:
        while True:
            signals = []
            # Strategies come last in the engine and matter most here.
            async for name in sliced(daemon.names()[::-1]):
                with contextlib.suppress(KeyError):  # a reload has removed it meanwhile
                    signals.append(daemon.read(name))
            live.update(signal_table(troubled_first(signals)[: console.height]), refresh=True)
            await asyncio.sleep(max(_REDRAW_S, len(signals) / _MOST_READS_PER_S))
