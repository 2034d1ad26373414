"""A file's bytes, unpacked as they are read."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tickstate.errors import InputError

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
# zipfile reports passwords and unknown methods as RuntimeError, and bad names as ValueError.
_DAMAGE = EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError


class _Stream(io.RawIOBase):
    def __init__(self, path: Path) -> None:
        self._path, self._stack = path, contextlib.ExitStack()
        with self._explained():
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file; name the files themselves")
            self.packed = self._stack.enter_context(path.open("rb"))
            self._unpacked = self._stack.enter_context(self._unpack(self.packed.peek(8)))

    def _unpack(self, magic: bytes) -> Any:
        if magic.startswith(b"\x28\xb5\x2f\xfd"):
            raise InputError(f"{self._path} is packed with zstd; unpack it, or use gzip")
        if not magic.startswith(b"PK\x03\x04"):
            unpack = next((u for mark, u in _UNPACKERS.items() if magic.startswith(mark)), None)
            return unpack(self.packed) if unpack else self.packed
        archive = self._stack.enter_context(zipfile.ZipFile(self.packed))
        names = [n for n in archive.namelist() if n.rpartition("/")[2][:1] not in ("", ".")]
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise InputError(f"{self._path} is a workbook; save the sheet as CSV")
        if len(names) != 1:
            raise InputError(f"{self._path} holds {len(names)} files; unpack it and name each")
        return archive.open(names[0])

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, *_DAMAGE) as error:
            self._stack.close()
            if isinstance(error, InputError):
                raise
            cause = getattr(error, "strerror", None) or f"damaged or cut short ({error})"
            raise InputError(f"{self._path}: {cause}") from None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._explained():
            return int(self._unpacked.readinto(buffer))

    def close(self) -> None:
        self._stack.close()
        super().close()


class Unpacked(io.BufferedReader):
    def __init__(self, stream: _Stream) -> None:
        super().__init__(stream, 1 << 16)
        self._packed = stream.packed

    @property
    def progress(self) -> float:
        """The share of the file that has been read."""
        return self._packed.tell() / max(os.fstat(self._packed.fileno()).st_size, 1)


def open_bytes(path: Path) -> Unpacked:
    """A plain, gzip, zip, bzip2 or xz file, whatever its name. Any failure is an InputError."""
    return Unpacked(_Stream(path))
