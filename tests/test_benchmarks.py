"""The table that `python -m benchmarks --write` keeps in the docs."""

from benchmarks.__main__ import PAGE
from benchmarks.support.table import HEADER, figure, growth, line, versus, with_lines


def test_a_missed_target_is_shown_as_missed_with_its_cause():
    assert versus("a", 10, "ns", "b", 19.9, 2, "why").result == "**missed**: why"
    assert versus("a", 10, "ns", "b", 20, 2, "why").result == "met"
    assert figure("a", 50.1, "ms", 50).result == "**missed**"
    assert growth("a", 16, "ns", "b", 10, 1.5).result == "**missed**"


def test_writing_replaces_one_benchmarks_rows_and_nothing_else():
    def rows(name, *numbers):
        return [line(name, figure("x", number, "s")) for number in numbers]

    page = f"Before\n\n{HEADER}\n\nAfter\n\n| another | table |\n"
    for name, numbers in ("a", (1, 2)), ("b", (3,)), ("a", (4,)):
        page = with_lines(page, name, rows(name, *numbers))
    table = "\n".join([HEADER, *rows("a", 4), *rows("b", 3)])
    assert page == f"Before\n\n{table}\n\nAfter\n\n| another | table |\n"


def test_the_page_can_take_the_rows():
    assert HEADER in PAGE.read_text()
