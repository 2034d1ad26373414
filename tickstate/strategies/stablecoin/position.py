"""The position that the trigger works from."""

from msgspec import Struct


class Position(Struct):
    """In the base coin, counted from the holdings at which the bot is neutral."""

    held: float = 0.0
    # The gap's level when the position was opened. The level itself follows a lasting gap, and
    # an exit that went with it would give up the edge that the entry was signalled for.
    exit_gap_bps: float | None = None

    def move_to(self, held: float) -> None:
        if self.held * held <= 0.0:
            self.exit_gap_bps = None
        self.held = held
