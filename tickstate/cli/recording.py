"""The option of the commands that run a daemon."""

from pathlib import Path
from typing import Annotated

import typer

Record = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Record the run there, for `tickstate replay CONFIG DIR`."),
]
