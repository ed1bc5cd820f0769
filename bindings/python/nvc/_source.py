"""The bytes of a stream, from a path, from memory or from a file object."""

import io
import os
import stat
import weakref
from typing import BinaryIO

from ._engine import PathLike

SourceLike = PathLike | bytes | bytearray | memoryview | BinaryIO


class Source:
    """A file is read by offset, since forked processes share its position."""

    def __init__(self, source: SourceLike) -> None:
        self.name = "the stream"
        self._given = source
        self._descriptor: int | None = None
        if isinstance(source, str | os.PathLike):
            self.name = os.fsdecode(source)
            self._given = os.path.abspath(source)
            with open(source, "rb") as file:
                self._adopt(file)
        elif isinstance(source, bytes | bytearray | memoryview):
            self._hold(bytes(source))
        elif isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
            raise TypeError(f"expected a path, bytes or a binary file object, not {type(source).__name__}")
        else:
            self._adopt(source)

    def __reduce__(self) -> tuple[type["Source"], tuple[SourceLike]]:
        return Source, (self._given if isinstance(self._given, str) else self.read_at(0, self.size),)

    def _hold(self, data: bytes) -> None:
        self._file: BinaryIO = io.BytesIO(data)
        self._start = 0
        self.size = len(data)

    def _adopt(self, file: BinaryIO) -> None:
        if not hasattr(file, "seek") or not getattr(file, "seekable", lambda: True)():
            return self._hold(file.read())
        self._file = file
        self._start = file.seek(0, os.SEEK_CUR)
        self.size = file.seek(0, os.SEEK_END) - self._start
        file.seek(self._start)
        is_plain = isinstance(getattr(file, "raw", file), io.FileIO)
        if is_plain and file.readable() and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
        elif isinstance(self._given, str):
            self._hold(file.read())

    def read_at(self, offset: int, count: int) -> bytes:
        if self._descriptor is not None:
            return os.pread(self._descriptor, count, self._start + offset)
        self._file.seek(self._start + offset)
        return self._file.read(count)
