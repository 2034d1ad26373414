"""What `tickstate algos` reads from other desks, and prints."""

import json
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tickstate.cli.table import printable
from tickstate.errors import InputError
from tickstate.research.algos.study import Advice
from tickstate.strategies.algo_selection import AlgoSelector

_MOST_EXPORT_BYTES = 4 * 2**20


def merge_file(selector: AlgoSelector, path: Path) -> None:
    try:
        if path.stat().st_size > _MOST_EXPORT_BYTES:
            raise ValueError("too large to be a desk's export")
        selector.merge(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        raise InputError(f"{path}: not a file written by --export") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def print_advice(advice: Advice, as_json: bool) -> None:
    if as_json:
        answer = {"algorithms": advice.table.to_dicts(), "next": advice.next, "notes": advice.notes}
        print(json.dumps(answer))
        return
    (first, *headings), rows = advice.cells()
    columns = Column(first, overflow="fold"), *(Column(h, justify="right") for h in headings)
    table, console = Table(*columns, box=None, header_style="dim", pad_edge=False), Console()
    for row in rows:
        table.add_row(*map(_text, row))
    console.print(_text(advice.title), soft_wrap=True)
    console.print(table)
    console.print(_text(advice.verdict), style="bold", soft_wrap=True)
    for note in advice.notes:
        console.print(_text(f"note: {note}"), style="dim", soft_wrap=True)


def _text(words: str) -> Text:
    return Text(printable(words))
