"""Reads captures for the simulator to play."""

import gzip
import json
from pathlib import Path
from typing import NamedTuple


class RecordedFrame(NamedTuple):
    time_s: float
    venue: str
    is_perp: bool
    text: str


def read_capture(path: Path, is_perp: bool = False) -> list[RecordedFrame]:
    """Frames in order of time. `is_perp` is for a capture that does not record its URLs."""
    frames, addresses = [], {}
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        for line in lines:
            if not line.startswith("{"):
                stamp, _, text = line.rstrip().partition(" ")
                frames.append(
                    RecordedFrame(float(f"{stamp[:10]}.{stamp[10:]}"), "binance", is_perp, text)
                )
            elif (entry := json.loads(line))["t"] == "connect":
                addresses[entry["conn"]] = entry["addr"]
            elif entry["t"] == "recv":
                address = addresses[entry["conn"]]
                venue = "bybit" if "/v5/" in address else "binance"
                on_perp = "fstream" in address or "linear" in address
                frames.append(RecordedFrame(entry["ts"], venue, on_perp, entry["data"]))
    return sorted(frames, key=lambda frame: frame.time_s)
