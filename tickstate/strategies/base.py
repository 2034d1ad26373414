"""What every strategy is to the engine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta, Struct, structs

from tickstate.compiled import State, Transient, state
from tickstate.errors import InputError
from tickstate.signals import AnyInput
from tickstate.ticks import NEVER_NS, Notice

# Indexes into signals.STATUSES.
WARMING, LIVE, STALE, HALTED = 0, 1, 2, 3

# Events that come on no leg. The others are the kinds in `ticks`.
INPUT, TIMER = 4, 5
NO_LEG = -1

BPS = 1e-4

Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]


def about(
    description: str, *, live_only: bool = False, counter: bool = False, chart: str | None = None
) -> Meta:
    """Describe a setting or a value.

    While a signal is not live, the engine replaces each `live_only` value by its default, or None.
    Values that name the same `chart` are drawn together under that title.
    """
    return Meta(
        description=description, extra={"live_only": live_only, "counter": counter, "chart": chart}
    )


class StrategySettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A strategy's table in the settings file, less its `kind`."""

    def instruments(self) -> list[str]:
        """The legs, in the order in which the strategy gets their markets."""
        return []

    def optional_instruments(self) -> list[str]:
        """Legs that may go stale without making the signal stale."""
        return []

    def depth_instruments(self) -> list[str]:
        """Legs whose order book the strategy wants as `Depth` notices."""
        return []

    def subject_instruments(self) -> list[str]:
        """Legs that the learned state is about: it is not kept across a change of them."""
        return self.instruments()

    def within(self, folder: Path) -> Self:
        """With any files that it names found from `folder`, in which the settings file lies."""
        return self

    def subject(self) -> list[str]:
        """What else the learned state is about.

        By default, each list of names, such as the arms of a bandit.
        """
        lists = (v for v in structs.astuple(self) if isinstance(v, list | tuple))
        return [v for names in lists for v in names if isinstance(v, str) and ":" not in v]


@state
class Strategy(State):
    """Turns the ticks of its legs into one signal.

    A strategy never reads a clock. The engine makes its signal `stale` when a leg is, and `halted`
    when it raises; otherwise the signal has `status`. Without `@state` and `@compiled` a subclass
    runs as plain Python. Its attributes are then checkpointed if they are numbers, text, arrays,
    estimators or containers of these, and not annotated `Transient`; or it may override `save`
    and `restore`.
    """

    kind: ClassVar[str] = ""
    Settings: ClassVar[type[StrategySettings]] = StrategySettings
    Values: ClassVar[type[Struct]] = Struct

    status: Transient[int] = WARMING
    # When `on_tick` is next wanted with TIMER.
    wake_ns: Transient[int] = NEVER_NS
    # When the signal goes stale although its legs are fresh.
    valid_until_ns: Transient[int] = NEVER_NS

    def __init__(self, settings: Any, markets: Sequence[Any]) -> None:
        """`markets` has a `Market` for each leg. Raise SettingsError if they will not do."""

    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        """Learn from an event, after its market has. Return whether the change is material."""
        return False

    def on_notice(self, leg: int, notice: Notice, now_ns: int) -> None:
        """Plain Python; `on_tick` follows with NOTICE."""

    def on_input(self, message: AnyInput, now_ns: int) -> None:
        """Plain Python; `on_tick` follows with INPUT. Raise InputError to refuse it."""
        tag = type(message).__struct_config__.tag
        raise InputError(f"a {self.kind} strategy takes no {tag} input")

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        """Saved state has been restored: widen what has aged, and take up a saved halt."""

    def on_resume(self, now_ns: int) -> None:
        """The user has lifted a halt that the strategy set itself."""

    def values(self, now_ns: int) -> Struct:
        """The signal's `Values`, with NaN for what is not known. It must change nothing."""
        raise NotImplementedError

    def action_mark(self) -> object:
        """Optional: what is the same only while the actions in `values` are, and is quick to get.

        It spares the journal making a signal for each change.
        """
        return None

    def reason(self, now_ns: int) -> str:
        """Why `status` is not live, or why `valid_until_ns` has passed."""
        return "waiting for enough data"
