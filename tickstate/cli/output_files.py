"""Output files that replace no input, and are never left half written."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from tickstate.errors import InputError


def refuse_overwriting(inputs: Sequence[Path], wanted: Sequence[Path | None]) -> None:
    outputs = [path for path in wanted if path]
    for index, output in enumerate(outputs):
        for other in [*inputs, *outputs[:index]]:
            is_same = os.path.realpath(output) == os.path.realpath(other)
            with contextlib.suppress(OSError):
                is_same |= output.samefile(other)
            if is_same:
                raise InputError(f"writing {output} would overwrite {other}; choose another name")


@contextlib.contextmanager
def replacing(path: Path | None) -> Iterator[IO[bytes] | None]:
    """A file that takes the place of `path` only once it is whole."""
    if path is None:
        yield None
        return
    is_direct = os.path.exists(path) and not os.path.isfile(path)
    target = Path(os.path.realpath(path))
    draft = path if is_direct else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        if not is_direct:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    finally:
        if not is_direct:
            with contextlib.suppress(OSError):
                draft.unlink()
