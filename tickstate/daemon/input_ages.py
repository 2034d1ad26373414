"""When bots last told each signal their inventory, a fill or anything else."""

from collections.abc import Container

from tickstate.signals import AnyInput, Measure
from tickstate.ticks import SECOND_NS


class InputAges:
    def __init__(self) -> None:
        self._latest_ns: dict[tuple[str, str], int] = {}

    def note(self, name: str, now_ns: int, message: AnyInput) -> None:
        key = name, str(type(message).__struct_config__.tag)
        made_ns = min(message.ts_ns or now_ns, now_ns)
        self._latest_ns[key] = max(made_ns, self._latest_ns.get(key, 0))

    def measure(self, names: Container[str], now_ns: int) -> Measure:
        ages = [
            (k, (now_ns - ns) / SECOND_NS) for k, ns in self._latest_ns.items() if k[0] in names
        ]
        description = "Age of the latest input of this type, such as inventory, since the start"
        return Measure(
            "tickstate_input_age_seconds", description, "gauge", ("signal", "type"), ages
        )
