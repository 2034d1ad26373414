"""The page that a tuning writes."""

import itertools
from html import escape

import numpy as np
from scipy.spatial import KDTree

from tickstate.research.report import Page
from tickstate.research.tuning import findings
from tickstate.research.tuning.backtest import Backtest
from tickstate.research.tuning.methods import Search
from tickstate.research.tuning.scores import PERIODS_PER_FOLD, PROFIT
from tickstate.research.tuning.space import Point, point_text
from tickstate.research.tuning.tuner import Tuning

_MOST_SURFACES, _MOST_DOTS, _MOST_PATHS = 6, 1000, 40
# In the drawing's own units.
_LEFT, _TOP, _WIDTH, _HEIGHT, _CELL = 70, 14, 400, 300, 5
_COLOURS = np.array([(38, 24, 84), (52, 94, 141), (34, 150, 139), (112, 200, 92), (250, 230, 60)])
_SHADES = 32


def tuning_page(tuning: Tuning, backtest: Backtest | None = None) -> Page:
    """With the `backtest`, the page has dates and says how orders fill."""
    page = _TuningPage(f"tickstate tune: {backtest.name}" if backtest else "tickstate tune")
    page.section("Result")
    page.note(findings.verdict(tuning))
    page.table(*findings.comparison(tuning))
    for note in findings.cautions(tuning):
        page.note(note)
    if backtest:
        page.note(f"Fill assumptions: {backtest.assumptions()}")
    _search(page, tuning)
    if tuning.validation:
        _walk_forward(page, tuning, backtest)
    return page


def _search(page: "_TuningPage", tuning: Tuning) -> None:
    search, name = tuning.search, tuning.score_name
    scores = np.where(np.isfinite(search.scores), search.scores, np.nan)
    page.section("Search")
    page.note(
        f"Method: {tuning.method}, {len(scores):,} evaluations on all the data. A surface takes "
        "the colour of the nearest point tried, or the best where several meet; grey was refused. "
        "A line follows a climber, or the best point so far, from its ring. The star is the best."
    )
    pairs = itertools.combinations(range(search.space.size), 2)
    for across, up in itertools.islice(pairs, _MOST_SURFACES):
        page.surface(f"The surface of {name}", search, across, up)
    best_so_far = {"best so far": np.fmax.accumulate(scores)}
    page.lines("Progress", np.arange(len(scores)) + 1, best_so_far, x_label="evaluations")
    for setting in search.space.ranges:
        values = [point[setting] for point in search.points]
        page.scatter(f"Every point tried, by {setting}", values, scores, setting, name)


def _walk_forward(page: Page, tuning: Tuning, backtest: Backtest | None) -> None:
    assert tuning.validation
    periods, count = tuning.validation.periods, tuning.validation.folds[-1].stop
    edges_ns = backtest.edges_ns(count) if backtest else None
    page.section("Walk forward")
    page.note(
        "Each test uses the settings that a search of its own chose on all the data before it. "
        "The cost of going over from one test's position to the next's is left out."
    )
    page.table(*findings.fold_table(tuning, edges_ns))
    curves = {label: np.append(0.0, sums[:, PROFIT].cumsum()) for label, sums in periods.items()}
    x = (np.arange(count + 1) if edges_ns is None else edges_ns)[PERIODS_PER_FOLD:]
    page.lines("Profit out of sample", x, curves, x_label=None if backtest else "period")


class _TuningPage(Page):
    def surface(self, title: str, search: Search, across: int, up: int) -> None:
        def place(point: Point) -> tuple[float, float]:
            units = search.space.units(point)
            return round(units[across] * _WIDTH, 1), round((1.0 - units[up]) * _HEIGHT, 1)

        places, scores = np.array([*map(place, search.points)]), np.array(search.scores)
        # A few very poor points must not take all the colours.
        low, high = np.quantile(scores[np.isfinite(scores)], [0.05, 1.0]).tolist()
        parts = [_cells(places, (scores - low) / (high - low or 1.0)), _key(low, high)]
        if len(places) <= _MOST_DOTS:
            parts += [
                f'<circle cx="{x}" cy="{y}" r="1.8" fill="#000" opacity=".5">'
                f"<title>{escape(point_text(point))}: {score:.4g}</title></circle>"
                for (x, y), point, score in zip(places, search.points, scores, strict=True)
            ]
        for path in search.paths[:_MOST_PATHS]:
            line, (x, y) = " ".join("{},{}".format(*place(p)) for p in path), place(path[0])
            parts += [
                f'<g fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round">'
                f'<polyline points="{line}"/><circle cx="{x}" cy="{y}" r="4"/></g>'
                for colour, width in (("#0007", 3.2), ("#fff", 1.5))
            ]
        x, y = place(search.best)
        parts.append(
            f'<path d="M{x},{y - 10}l6,18 -15.5,-11h19l-15.5,11z" fill="#e11" stroke="#fff"/>'
        )
        self._figure(
            title,
            f'<svg viewBox="{-_LEFT} {-_TOP} {_WIDTH + 170} {_HEIGHT + 60}" role="img" '
            f'aria-label="{escape(title)}" font-size="12" fill="var(--dim)">'
            f"{''.join(parts)}{_axes(search, across, up)}</svg>",
        )


def _colour(share: float) -> str:
    stops = np.linspace(0.0, 1.0, len(_COLOURS))
    return "#" + "".join(f"{round(np.interp(share, stops, c)):02x}" for c in _COLOURS.T)


def _cells(places: np.ndarray, heights: np.ndarray) -> str:
    columns, rows = _WIDTH // _CELL, _HEIGHT // _CELL
    cells = np.minimum(places // _CELL, [columns - 1, rows - 1]).astype(int)
    tried, owners = np.unique(cells, axis=0, return_inverse=True)
    best = np.full(len(tried), -np.inf)
    np.maximum.at(best, owners.ravel(), heights)
    shades = np.where(best > -np.inf, np.rint(best.clip(0.0, 1.0) * _SHADES), -1)
    everywhere = np.array([(x, y) for y in range(rows) for x in range(columns)])
    nearest = KDTree(tried).query(everywhere)[1]
    outlines: dict[float, str] = {}
    for y, row in enumerate(shades[nearest].reshape(rows, columns).tolist()):
        x = 0
        for shade, run in itertools.groupby(row):
            length = len(list(run))
            outlines[shade] = outlines.get(shade, "") + f"M{x},{y}h{length}v1h{-length}z"
            x += length
    paths = (
        f'<path d="{outline}" fill="{"#888" if shade < 0 else _colour(shade / _SHADES)}"/>'
        for shade, outline in outlines.items()
    )
    return f'<g transform="scale({_CELL})" shape-rendering="crispEdges">{"".join(paths)}</g>'


def _key(low: float, high: float) -> str:
    height = _HEIGHT / _SHADES
    swatches = (
        f'<rect x="{_WIDTH + 14}" y="{i * height}" width="12" height="{height}" '
        f'fill="{_colour(1.0 - i / (_SHADES - 1))}" shape-rendering="crispEdges"/>'
        for i in range(_SHADES)
    )
    return (
        f'{"".join(swatches)}<text x="{_WIDTH + 30}" y="10">{high:.3g}</text>'
        f'<text x="{_WIDTH + 30}" y="{_HEIGHT}">≤ {low:.3g}</text>'
    )


def _axes(search: Search, across: int, up: int) -> str:
    ranges, ticks = list(search.space.ranges.items()), np.linspace(0.0, 1.0, 5)
    (x_name, x_axis), (y_name, y_axis) = ranges[across], ranges[up]
    labels = [
        f'<text x="{x_axis.unit(v) * _WIDTH:.0f}" y="{_HEIGHT + 18}">{v:.4g}</text>'
        for v in dict.fromkeys(x_axis.values(ticks))
    ]
    labels += [
        f'<text x="-8" y="{(1 - y_axis.unit(v)) * _HEIGHT + 4:.0f}" text-anchor="end">'
        f"{v:.4g}</text>"
        for v in dict.fromkeys(y_axis.values(ticks))
    ]
    return (
        f'<g text-anchor="middle">{"".join(labels)}'
        f'<text x="{_WIDTH / 2}" y="{_HEIGHT + 38}">{escape(x_name)}</text>'
        f'<text transform="translate(-56 {_HEIGHT / 2}) rotate(-90)">{escape(y_name)}</text></g>'
    )
