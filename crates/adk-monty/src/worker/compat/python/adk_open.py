"""`open`, with `encoding` and `newline`."""

import os
import pathlib
from typing import Any

from adk_rust import read_text
from adk_text import TextIOWrapper, encode_text

# These begin a file with a byte order mark, and go on in the encoding on the right.
_MARKED = {"utf8sig": "utf-8", "utf16": "utf-16-le", "utf32": "utf-32-le"}


class _BufferedReader:
    """Makes one of Monty's binary files iterable."""

    def __init__(self, file: Any) -> None:
        # Seeking loads the file, which can't be done from `__next__`.
        file.seek(0)
        self._file = file
        self.name = file.name
        self.mode = file.mode
        self.closed = False

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *details: Any) -> None:
        self.close()

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        if line := self._file.readline():
            return line
        raise StopIteration

    def close(self) -> None:
        self.closed = True
        self._file.close()

    def read(self, size: int = -1) -> Any:
        return self._file.read(size)

    def readline(self) -> Any:
        return self._file.readline()

    def readlines(self) -> Any:
        return self._file.readlines()

    def seek(self, offset: int, whence: int = 0) -> Any:
        return self._file.seek(offset, whence)

    def tell(self) -> Any:
        return self._file.tell()

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return False

    def seekable(self) -> bool:
        return True


def open_(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
) -> Any:
    path = os.fspath(file)
    if "x" in mode:
        if pathlib.Path(path).exists():
            raise FileExistsError(f"[Errno 17] File exists: {path!r}")
        mode = mode.replace("x", "w")
    if "b" in mode:
        if (encoding, errors, newline) != (None, None, None):
            raise ValueError("binary mode doesn't take an encoding, errors or newline argument")
        return _BufferedReader(open(path, mode)) if "r" in mode else open(path, mode)
    kind, encoding, errors = mode.replace("t", ""), encoding or "utf-8", errors or "strict"
    blocks = read_text(path, encoding, errors, newline is None) if kind == "r" else []
    text = TextIOWrapper(blocks, mode, newline)
    text.name = path
    text.errors = errors
    text.encoding = _MARKED.get(encoding.lower().replace("-", "").replace("_", ""), encoding)
    if kind != "r":
        # An unknown encoding must fail before the file is emptied.
        encode_text("", text.encoding)
        text.sink = open(path, kind + "b")
        if text.encoding != encoding and os.stat(path).st_size == 0:
            text.write("\ufeff")
    return text
