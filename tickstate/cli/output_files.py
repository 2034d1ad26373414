"""Output files that replace no input, and are never left half written."""

import contextlib
import io
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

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
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


class _Output(io.FileIO):
    """Unbuffered, so that a full disk shows before any other output has taken its place."""

    shown: Path

    def write(self, data: Any, /) -> int:
        rest = memoryview(data)
        with _explained(self.shown):
            while rest:
                rest = rest[super().write(rest) :]
        return len(data)


@contextlib.contextmanager
def replacing(path: Path | None) -> Iterator[IO[bytes] | None]:
    """A file that takes the place of `path` only once it is whole."""
    if path is None:
        yield None
        return
    # /dev/stdout may stand for a log that the shell is adding to.
    is_stream = str(path).startswith(("/dev/std", "/dev/fd/"))
    is_direct = is_stream or (os.path.exists(path) and not os.path.isfile(path))
    target = Path(os.path.realpath(path))
    draft = path if is_direct else target.with_name(f".{target.name}.{os.getpid()}")
    with _explained(path):
        file = _Output(draft, "a" if is_direct else "w")
    try:
        with file:
            file.shown = path
            if not is_direct:
                with contextlib.suppress(OSError):
                    shutil.copymode(target, draft)
            yield file
        if not is_direct:
            with _explained(path):
                draft.replace(target)
    finally:
        if not is_direct:
            with contextlib.suppress(OSError):
                draft.unlink()
