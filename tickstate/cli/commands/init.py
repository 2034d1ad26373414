from pathlib import Path
from typing import Annotated

import typer

from tickstate.errors import InputError

_TEMPLATES = {
    path.stem: path for path in sorted(Path(__file__).parents[1].glob("templates/*.toml"))
}


def command(
    job: Annotated[str | None, typer.Argument(help=f"One of: {', '.join(_TEMPLATES)}.")] = None,
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("tickstate.toml"),
) -> None:
    """Write a short, commented settings file for a job.

    Example: tickstate init new-listing
    """
    import sys

    choices = ", ".join(_TEMPLATES)
    if job is None and sys.stdin.isatty():
        job = typer.prompt(f"Job ({choices})")
    template = _TEMPLATES.get((job or "").strip().lower().replace("_", "-").replace(" ", "-"))
    if template is None:
        raise InputError(f"name the job, one of: {choices}")
    try:
        with file.open("xb") as written:
            written.write(template.read_bytes())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; name another file after the job") from None
    print(
        f"Wrote {file}. Edit it, then:\n  tickstate check {file} --connect\n  tickstate run {file}"
    )
