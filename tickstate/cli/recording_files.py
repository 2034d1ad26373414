"""Recordings as the command line names them."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tickstate.connectors.files import Recording, open_recording
from tickstate.connectors.files.runs import RecordedRun
from tickstate.run_format import SUFFIX


def open_recordings(arguments: Sequence[str]) -> list[Recording]:
    """Each argument is `ID=FILE`, or a bare `FILE` that names its own instruments."""
    return [recording for _, recording in open_named(arguments)]


def open_named(arguments: Sequence[str]) -> list[tuple[str, Recording]]:
    """The files of a recorded run make one recording."""
    named: list[tuple[str, Recording]] = []
    runs: dict[tuple[Path, str | None], list[Path]] = {}
    for path, instrument in _expand(arguments):
        if path.suffix == SUFFIX and path.is_file():
            runs.setdefault((path.parent, instrument), []).append(path)
        else:
            named.append((path.name, open_recording(path, instrument)))
    for (_, instrument), (first, *more) in runs.items():
        name = first.name + (f" and {len(more)} more" if more else "")
        named.append((name, RecordedRun(first, instrument, more)))
    return named


def recording_paths(arguments: Sequence[str]) -> list[Path]:
    """All that would be read, with the files in a recorded run's folder."""
    paths = [path for path, _ in _expand(arguments)]
    return paths + [part for path in paths if path.is_dir() for part in path.glob(f"*{SUFFIX}")]


def _expand(arguments: Sequence[str]) -> Iterator[tuple[Path, str | None]]:
    """A shell leaves the pattern in `ID=*.csv` as it is."""
    for path, instrument in map(_parse, arguments):
        matches = [] if os.path.exists(path) else sorted(glob.glob(str(path)))
        yield from ((Path(match), instrument) for match in matches or [str(path)])


def _parse(argument: str) -> tuple[Path, str | None]:
    instrument, _, path = argument.partition("=")
    if path and not os.path.exists(argument):
        return Path(path).expanduser(), instrument
    return Path(argument), None
