"""File objects of any kind, as the bytes that the engine reads and writes."""

import codecs
import io
import threading
from collections.abc import Callable, Iterator
from typing import Any

# Each read takes the GIL, which another thread may hold for milliseconds.
_CHUNK_BYTES = 256 << 10


class Source:
    """A file object that is scanned. If it is seekable, each run starts where the file stood at first."""

    def __init__(self, file: Any) -> None:
        self._file = file
        # A run reads ahead on a thread of its own, which may still be reading when the next run starts.
        self._lock = threading.Lock()
        try:
            self._start = file.tell() if file.seekable() else None
        except (AttributeError, OSError):
            self._start = None
        self.is_seekable = self._start is not None

    def chunks(self) -> Iterator[bytes]:
        """The bytes for one run, and then empty chunks for ever. Text is given as UTF-8."""
        # Unlike `read`, `read1` does not wait for a pipe to fill the whole chunk.
        is_buffered = isinstance(self._file, io.BufferedReader)
        read = self._file.read1 if is_buffered else self._file.read
        position = self._start
        while True:
            with self._lock:
                if self.is_seekable and self._file.tell() != position:
                    self._file.seek(position)
                chunk = read(_CHUNK_BYTES)
                if self.is_seekable:
                    position = self._file.tell()
            if not chunk:
                break
            yield chunk.encode() if isinstance(chunk, str) else bytes(chunk)
        while True:
            yield b""


def refuse_text_files(source: object) -> None:
    files = source if isinstance(source, list | tuple) else [source]
    if any(isinstance(file, io.TextIOBase) for file in files):
        raise TypeError("a text file is decoded already; give the encoding to open(), or open it with the mode 'rb'")


def writer(file: Any, is_text_format: bool) -> Callable[[bytes], int]:
    """A function that writes bytes to a file object, and returns how many it took."""
    if _takes_bytes(file):

        def write_bytes(data: bytes) -> int:
            taken = file.write(data)
            return taken if isinstance(file, io.RawIOBase) else len(data)

        return write_bytes
    if not is_text_format:
        raise TypeError("this format is not text; open the file with the mode 'wb'")
    # A write may end in the middle of a character.
    decoder = codecs.getincrementaldecoder("utf-8")()

    def write_text(data: bytes) -> int:
        file.write(decoder.decode(data))
        return len(data)

    return write_text


def _takes_bytes(file: Any) -> bool:
    if isinstance(file, io.TextIOBase):
        return False
    # Wrappers such as those of `tempfile` have no class that tells.
    try:
        file.write(b"")
    except TypeError:
        return False
    return True
