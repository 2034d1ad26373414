"""A tuning in words and tables, for the terminal and the report."""

from tickstate.compiled import Ints
from tickstate.research.replay import clock_text
from tickstate.research.report.page import Cell
from tickstate.research.tuning.space import point_text
from tickstate.research.tuning.tuner import Tuning
from tickstate.research.tuning.walk_forward import TUNED

Rows = tuple[list[str], list[list[Cell]]]


def verdict(tuning: Tuning) -> str:
    if not (validation := tuning.validation):
        return "Not validated: the score is of the data that chose the settings, and flatters them."
    label = next(iter(tuning.baselines))
    rival = "your settings" if label == "yours" else "the defaults"
    opening = {
        "helped": "Tuning helped",
        "unclear": "Tuning may have helped, but the gain could be luck",
        "did not help": "Tuning did not help",
    }[validation.verdict]
    return (
        f"{opening}: out of sample it scored {validation.scores[TUNED]:.4g} against "
        f"{validation.scores[label]:.4g} for {rival}"
        " (90% interval of the gain: {:.3g} to {:.3g}).".format(*validation.interval)
    )


def cautions(tuning: Tuning) -> list[str]:
    notes, scores = [], set(tuning.search.scores) - {float("-inf")}
    if tuning.refused:
        point, why = next(iter(tuning.refused.items()))
        notes.append(f"{len(tuning.refused):,} points were refused, such as {point}: {why}.")
    if len(scores) == 1:
        notes.append("Every point scored the same: these settings change no trade in this data.")
    elif edges := [
        name
        for name, axis in tuning.search.space.ranges.items()
        if tuning.best[name] in (axis.low, axis.high)
    ]:
        notes.append(f"The best {' and '.join(edges)} is at the end of its range.")
    if tuning.validation and not any(tuning.validation.scores.values()):
        notes.append("Nothing was gained or lost in the tests, so they are no evidence either way.")
    if tuning.validation and tuning.validation.scores[TUNED] < 0.0:
        notes.append("The tuned settings lost money out of sample.")
    if tuning.validation and "yours" in tuning.baselines:
        notes.append("If your settings were chosen on this data, their score flatters them.")
    return notes


def comparison(tuning: Tuning) -> Rows:
    tested = tuning.validation.scores if tuning.validation else {}
    rivals = {TUNED: (tuning.best, tuning.score), **tuning.baselines}
    headings = ["", "settings", f"{tuning.score_name}, all data", "walked forward"]
    return headings, [[k, point_text(p), score, tested.get(k)] for k, (p, score) in rivals.items()]


def fold_table(tuning: Tuning, edges_ns: Ints | None) -> Rows:
    """Without times, a test is told by its periods."""

    def when(period: int) -> str:
        if edges_ns is None:
            return f"period {period}"
        is_long = edges_ns[-1] - edges_ns[0] > 90 * 86_400e9
        return clock_text(int(edges_ns[period]))[: 10 if is_long else None]

    folds = tuning.validation.folds if tuning.validation else []
    headings = ["test from", ", ".join(tuning.best), "in training", TUNED, *tuning.baselines]
    return headings, [
        [when(f.start), ", ".join(map(str, f.best.values())), f.trained, *f.tested.values()]
        for f in folds
    ]
