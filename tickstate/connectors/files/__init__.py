"""Recorded files, read as batches of ticks. A format is a `Recording` in a module here."""

from pathlib import Path

from tickstate.connectors.files.recording import Recording, open_bytes
from tickstate.connectors.files.runs import RecordedRun
from tickstate.connectors.files.tables import TickTable
from tickstate.discovery import classes_in

__all__ = ["Recording", "open_recording"]


def open_recording(path: Path, instrument: str | None = None) -> Recording:
    """Without `instrument` the file must name its own. A folder is a recorded run."""
    if path.is_dir():
        return RecordedRun(path, instrument)
    with open_bytes(path) as file:
        head = file.read(4096)
    formats: list[type[Recording]] = classes_in(__name__, Recording)
    return next((cls for cls in formats if cls.recognises(path, head)), TickTable)(path, instrument)
