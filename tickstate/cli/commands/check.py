from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[Path, typer.Argument(help="A TOML settings file.")] = Path("tickstate.toml"),
    connect: Annotated[
        bool, typer.Option("--connect", help="Also try its venues, symbols and broker.")
    ] = False,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for ticks.")] = 15.0,
) -> None:
    """Validate a settings file. It touches no state, so it is safe beside a running daemon.

    Example: tickstate check tickstate.toml --connect
    """
    from tickstate.cli.logs import start_logging
    from tickstate.cli.serve import run_loop
    from tickstate.daemon.trial import Trial
    from tickstate.errors import SettingsError, TickstateError
    from tickstate.settings import load_settings

    start_logging()
    settings = load_settings(config)
    try:
        trial = Trial(settings)
    except SettingsError as error:
        raise SettingsError(f"{config}: {error}") from None
    print(*trial.describe(), f"{config} is valid", sep="\n")
    if connect:
        findings = run_loop(trial.connect(timeout))
        for finding in findings:
            print("ok    " if finding.is_good else "FAILED", finding.text)
        if failed := sum(not finding.is_good for finding in findings):
            raise TickstateError(f"{failed} of {len(findings)} failed")
