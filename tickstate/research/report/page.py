"""One HTML page that needs no network. Every string given to it is shown as text."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from tickstate.research.thinning import thin
from tickstate.ticks import SECOND_NS

Cell = str | int | float | None
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"
_DRAW = """for (const data of document.querySelectorAll("figure > script"))
  drawChart(data.previousElementSibling, JSON.parse(data.textContent));"""


class Page:
    """Add parts from top to bottom, then take `html()`. Charts that follow each other share rows.

    >>> page = Page("Pairs")
    >>> page.table(["pair", "profit"], [["<A> & B", 1.5]])
    >>> "&lt;A&gt; &amp; B" in page.html()
    True
    """

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str] = []
        self._sections: list[str] = []

    def section(self, title: str) -> None:
        """A heading, linked from the top. Its time charts zoom together."""
        self._sections.append(title)
        self._parts.append(f'<h2 id="s{len(self._sections)}">{escape(title)}</h2>')

    def note(self, text: str) -> None:
        self._parts.append(f'<p class="note">{escape(text)}</p>')

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        rows = list(rows)
        kinds = [
            "text" if any(isinstance(row[i], str) for row in rows) else "number"
            for i in range(len(headings))
        ]

        def line(tag: str, cells: Sequence[Cell]) -> str:
            pairs = zip(kinds, cells, strict=True)
            return "<tr>" + "".join(f'<{tag} class="{k}">{_text(c)}</{tag}>' for k, c in pairs)

        body = line("th", headings) + "".join(line("td", row) for row in rows)
        self._parts.append(f'<div class="table"><table>{body}</table></div>')

    def lines(
        self,
        title: str,
        x: ArrayLike,
        series: Mapping[str, ArrayLike],
        *,
        x_label: str | None = None,
        marks: Mapping[str, ArrayLike] = {},
        levels: Sequence[str] | None = None,
    ) -> None:
        """`x` rises, and is nanoseconds since 1970 unless it has a label. NaN is a gap.

        `marks` are drawn as points, and `levels` names the values 0, 1, 2... Over time a value
        holds until the next, and long series are thinned, keeping their extremes.
        """
        values = np.array([*series.values(), *marks.values()], float).T
        if x_label is None:
            times_ns, values = thin(np.asarray(x, np.int64), values)
            x = times_ns / SECOND_NS
        styles = ["line" if x_label else "steps"] * len(series) + ["points"] * len(marks)
        group = None if x_label else f"s{len(self._sections)}"
        labels = [*series, *marks]
        self._plot(title, x, labels, values, styles, xLabel=x_label, levels=levels, group=group)

    def scatter(self, title: str, x: ArrayLike, y: ArrayLike, x_label: str, y_label: str) -> None:
        points = np.array([x, y], float).T
        points = points[np.isfinite(points[:, 0])]
        points = points[points[:, 0].argsort()]
        self._plot(title, points[:, 0], [y_label], points[:, 1:], ["points"], xLabel=x_label)

    def bars(self, title: str, values: Mapping[str, float]) -> None:
        sizes = [0.0, *filter(math.isfinite, values.values())]
        low, span, rows = min(sizes), max(sizes) - min(sizes) or 1.0, []
        for label, value in values.items():
            size = value if math.isfinite(value) else 0.0
            style = f"margin-left:{(min(size, 0) - low) / span:.1%};width:{abs(size) / span:.1%}"
            rows.append(
                f'<tr><td>{escape(label)}<td class="number">{_text(value)}<td width="55%">'
                f'<div class="bar {"down" if size < 0 else "up"}" style="{style}"></div>'
            )
        self._figure(title, f"<table>{''.join(rows)}</table>")

    def heat_map(
        self, title: str, rows: Sequence[str], columns: Sequence[str], values: ArrayLike
    ) -> None:
        """Colour deepens away from zero."""
        grid = np.asarray(values, float)
        sizes = np.where(np.isfinite(grid), np.abs(grid), 0.0)
        heats = 0.6 * sizes / (sizes.max(initial=0.0) or 1.0)
        body = "<tr><th>" + "".join(f"<td>{escape(label)}" for label in columns)
        for label, row, row_heats in zip(rows, grid.tolist(), heats, strict=True):
            body += f"<tr><th>{escape(label)}" + "".join(
                f'<td class="{"down" if v < 0 else "up"}" style="--heat:{heat:.0%}">{_text(v)}'
                for v, heat in zip(row, row_heats, strict=True)
            )
        self._figure(title, f'<table class="heat">{body}</table>')

    def html(self) -> str:
        def asset(name: str) -> str:
            return files("tickstate").joinpath("assets", name).read_text("utf-8")

        links = (f'<a href="#s{i}">{escape(name)}</a>' for i, name in enumerate(self._sections, 1))
        body = ""
        for is_figure, parts in itertools.groupby(self._parts, lambda p: p.startswith("<figure")):
            joined = "\n".join(parts)
            body += f'<div class="charts">{joined}</div>' if is_figure else joined
        return (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(self._title)}</title>"
            f"<style>{asset('uPlot.min.css')}{asset('charts.css')}</style>"
            f"<h1>{escape(self._title)}</h1><nav>{''.join(links)}</nav>{body}"
            f"<script>/* uPlot: {asset('uPlot.LICENSE')} */{asset('uPlot.iife.min.js')}\n"
            f"{asset('charts.js')}{_DRAW}</script></html>"
        )

    def _plot(
        self,
        title: str,
        x: ArrayLike,
        labels: Sequence[str],
        values: np.ndarray,
        styles: Sequence[str],
        **spec: Any,
    ) -> None:
        spec["x"] = np.asarray(x, float).tolist()
        spec["series"] = [
            {"label": label, "style": style, "y": [float(f"{y:.9g}") for y in column]}
            for label, style, column in zip(labels, styles, values.T.tolist(), strict=True)
        ]
        data = msgspec.json.encode(spec).decode().replace("<", "\\u003c")
        self._figure(title, f'<div></div><script type="application/json">{data}</script>')

    def _figure(self, title: str, body: str) -> None:
        self._parts.append(f"<figure><figcaption>{escape(title)}</figcaption>{body}</figure>")


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return escape(cell)
    if cell is None or not math.isfinite(cell):
        return "–"
    if isinstance(cell, float) and not cell.is_integer():
        return f"{cell:,.2f}" if abs(cell) >= 100 else f"{cell:.4g}"
    return f"{int(cell):,}"
