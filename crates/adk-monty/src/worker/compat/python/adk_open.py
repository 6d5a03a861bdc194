"""`open`, with `encoding` and `newline`."""

import os
import pathlib
from typing import Any

from adk_rust import read_text
from adk_text import TextIOWrapper, encode_text

# These begin a file with a byte order mark, and go on in the encoding on the right.
_MARKED = {"utf8sig": "utf-8", "utf16": "utf-16-le", "utf32": "utf-32-le"}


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
        return open(path, mode)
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
