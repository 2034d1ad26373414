"""How one signal fared in a replay."""

import msgspec

from tickstate.engine import Engine
from tickstate.signals import STATUSES, Signal, Status
from tickstate.ticks import SECOND_NS


class Summary(msgspec.Struct):
    last: Signal
    changes: int
    seconds_in: dict[Status, float]
    # Of an instrument's ticks; the rejected by cause.
    accepted: int | None = None
    rejected: dict[str, int] = {}

    def share(self, status: Status) -> float:
        total_s = sum(self.seconds_in.values())
        return self.seconds_in[status] / total_s if total_s else float(status == self.last.status)

    def rejected_text(self) -> str:
        counts = self.rejected.items()
        return ", ".join(f"{n:,} {cause.replace('_', ' ')}" for cause, n in counts if n)


def summarise(engine: Engine, name: str, earlier: Summary | None) -> Summary:
    """`earlier` is of the time before a reload or a restart made the signal anew."""
    node = engine.channels[name].node
    spent_ns = node.ns_in_status.tolist()
    spent_ns[node.status] += engine.now_ns - node.status_since_ns
    seconds = {status: ns / SECOND_NS for status, ns in zip(STATUSES, spent_ns, strict=True)}
    summary = Summary(engine.signal(name), node.changes, seconds)
    if market := engine.markets.get(name):
        summary.rejected = market.feed.rejected()
        summary.accepted = market.feed.quotes + market.feed.trades
    if earlier:
        summary.changes += earlier.changes
        for status, earlier_s in earlier.seconds_in.items():
            seconds[status] += earlier_s
        for cause, count in earlier.rejected.items():
            summary.rejected[cause] = summary.rejected.get(cause, 0) + count
        if summary.accepted is not None:
            summary.accepted += earlier.accepted or 0
    return summary
