import numpy as np
from playwright.sync_api import sync_playwright

from tests.support import program
from tickstate.research.report import Page
from tickstate.research.thinning import MOST_POINTS, thin


def test_thinning_again_and_again_keeps_the_extremes():
    rng = np.random.default_rng(1)
    times, values = np.cumsum(rng.integers(0, 1000, 100_000)), rng.standard_cauchy((100_000, 2))
    values[:50_000, 1] = np.nan
    kept = times[:0], values[:0]
    for part in np.array_split(np.arange(len(times)), 30):
        kept = thin(np.append(kept[0], times[part]), np.vstack([kept[1], values[part]]))
    assert len(kept[0]) <= MOST_POINTS
    assert (np.diff(kept[0]) >= 0).all()
    for extreme in (np.nanmin, np.nanmax):
        assert (extreme(kept[1], axis=0) == extreme(values, axis=0)).all()


def test_a_page_draws_every_chart_and_keeps_text_as_text(tmp_path):
    text = "</script><b>bold</b>"
    page = Page(text)
    page.section(text)
    page.note(text)
    page.table([text], [[text]])
    page.lines(text, [10**18, 2 * 10**18], {text: [1, np.nan]}, marks={"buy": [np.nan, 2]})
    page.scatter(text, [2, 1], [3, 4], text, text)
    page.bars(text, {text: -1.0})
    page.heat_map(text, [text], [text], [[1.0]])
    (tmp_path / "page.html").write_text(page.html(), "utf-8")
    with sync_playwright() as playwright:
        tab, errors = playwright.chromium.launch(executable_path=program("chromium")).new_page(), []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.goto((tmp_path / "page.html").as_uri())
        assert (tab.locator("canvas").count(), tab.locator("b").count(), errors) == (2, 0, [])
        assert tab.inner_text("h1") == text
