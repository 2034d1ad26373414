"""The rows of the table. Every figure is a cost: less is better."""

from typing import NamedTuple

_TITLES = "Benchmark", "Measure", "tickstate", "Compared with", "Ratio", "Target", "Result"
HEADER = f"| {' | '.join(_TITLES)} |\n|{' --- |' * len(_TITLES)}"


class Row(NamedTuple):
    measure: str
    own: str
    other: str = ""
    ratio: str = ""
    target: str = ""
    result: str = ""


def figure(measure, own, unit, most=None, cause=""):
    """A figure with no peer. `cause` is shown if it is over `most`."""
    if most is None:
        return Row(measure, _amount(own, unit))
    target = f"under {most:g} {unit}"
    return Row(measure, _amount(own, unit), "", "", target, _result(own < most, cause))


def versus(measure, own, unit, peer, theirs, least=None, cause=""):
    """A figure that should be `least` times smaller than a peer's."""
    ratio = theirs / own
    verdict = (f"{least:g}x", _result(ratio >= least, cause)) if least else ()
    other = f"{peer}: {_amount(theirs, unit)}"
    return Row(measure, _amount(own, unit), other, f"{_number(ratio)}x", *verdict)


def growth(measure, own, unit, small, theirs, most, cause=""):
    """A figure that should be at most `most` times that of a smaller input."""
    ratio, other = own / theirs, f"{small}: {_amount(theirs, unit)}"
    verdict = f"within {most:g}x", _result(ratio <= most, cause)
    return Row(measure, _amount(own, unit), other, f"{ratio:.2f}x", *verdict)


def line(benchmark, row):
    return f"| {' | '.join([benchmark, *row])} |"


def with_lines(page, benchmark, lines):
    """The page with one benchmark's lines replaced, or added at the end of the table."""
    before, header, rest = page.partition(HEADER + "\n")
    if not header:
        raise ValueError("the page has no table with the header that is printed above")
    table, _, after = f"\n{rest}".partition("\n\n")
    groups = {}
    for old in filter(None, table.splitlines()):
        groups.setdefault(old.split()[1], []).append(old)
    groups[benchmark] = lines
    table = "".join(f"{text}\n" for group in groups.values() for text in group)
    return f"{before}{header}{table}\n{after}"


def _result(is_met, cause):
    return "met" if is_met else "**missed**" + (f": {cause}" if cause else "")


def _amount(number, unit):
    return f"{_number(number)} {unit}"


def _number(number):
    return f"{float(f'{number:.3g}'):,.0f}" if number >= 100 else f"{number:.3g}"
