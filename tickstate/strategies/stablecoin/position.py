"""The position as the bot reports it."""

from msgspec import Struct

from tickstate.signals import Fill, Inventory


class Position(Struct):
    """In the base coin, counted from the holdings at which the bot is neutral."""

    held: float = 0.0
    # The gap's level when the position was opened. The level itself follows a lasting gap, and
    # an exit that went with it would give up the edge that the entry was signalled for.
    exit_gap_bps: float | None = None
    # When the latest inventory was true. Older reports are already in it.
    _counted_ns: int = 0

    def take(self, report: Inventory | Fill, now_ns: int) -> None:
        at_ns = min(report.ts_ns or now_ns, now_ns)
        if report.ts_ns and at_ns < self._counted_ns:
            return
        before = self.held
        if isinstance(report, Inventory):
            self.held, self._counted_ns = report.position, at_ns
        else:
            self.held += report.size if report.side == "buy" else -report.size
        if before * self.held <= 0.0:
            self.exit_gap_bps = None
