"""The user's settings file, with tuned values."""

import textwrap
from typing import Any

import tomlkit

from tickstate.research.tuning.findings import verdict
from tickstate.research.tuning.space import point_text
from tickstate.research.tuning.tuner import Tuning

_MARK = "# tickstate tune: "


def tuned_settings(text: str, strategy: str, tuning: Tuning) -> str:
    """Comments and `${VARIABLES}` stay. A note at the top replaces that of an earlier tuning."""
    lines = text.splitlines(keepends=True)
    mark = f"{_MARK}[{strategy}] "
    document = tomlkit.parse("".join(line for line in lines if not line.startswith(mark)))
    note = verdict(tuning)
    if tuning.recommended == tuning.best:
        strategies: Any = document["strategies"]
        for name, value in tuning.best.items():
            strategies[strategy][name] = value
    else:
        note += f" Nothing is changed. The best on all the data was {point_text(tuning.best)}."
    heading = "".join(f"{mark}{line}\n" for line in textwrap.wrap(note, 76))
    return heading + tomlkit.dumps(document)
