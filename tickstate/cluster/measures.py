"""Makes one set of metrics from those of the shards and the front."""

from collections.abc import Container, Iterable, Iterator

from msgspec.structs import replace

from tickstate.signals import Measure

_SIGNAL_LABELS = ("signal", "strategy", "instrument")
# The front knows these better: a lost shard cannot say that its signals are stale.
_TOLD_BY_FRONT = ("tickstate_signal_status", "tickstate_reloads")


def of_shard(
    measures: Iterable[Measure], index: int, borrowed: Container[str]
) -> Iterator[Measure]:
    """A signal's metrics are as on one machine. Those of the process get a `shard` label."""
    for measure in measures:
        if measure.name in _TOLD_BY_FRONT:
            continue
        if measure.labels and measure.labels[0] in _SIGNAL_LABELS:
            yield replace(measure, samples=[s for s in measure.samples if s[0][0] not in borrowed])
        else:
            yield _labelled(measure, str(index))


def of_front(measures: Iterable[Measure]) -> Iterator[Measure]:
    for measure in measures:
        if measure.name == "tickstate_reloads":
            yield measure
        elif measure.name in ("tickstate_checkpoint_failures", "tickstate_pauses"):
            yield _labelled(measure, "front")


def _labelled(measure: Measure, shard: str) -> Measure:
    samples = [((*labels, shard), number) for labels, number in measure.samples]
    return replace(measure, labels=(*measure.labels, "shard"), samples=samples)
