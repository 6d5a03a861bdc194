"""Text files. Monty's own can't be iterated, and know neither `newline` nor `encoding`."""

import re
from typing import Any

from adk_rust import WRONG_MODE, encode


def encode_text(text: str, encoding: str = "utf-8", errors: str = "strict") -> bytes:
    try:
        return text.encode(encoding, errors)
    except LookupError:
        return encode(text, encoding, errors)


class TextIOWrapper:
    """Reads from `blocks`, each of whole lines, and writes to `sink`, a binary file.

    With no sink, what is written goes into the blocks. A position counts characters.
    """

    def __init__(self, blocks: list[str], mode: str, newline: str | None) -> None:
        if newline not in (None, "", "\n", "\r", "\r\n"):
            raise ValueError(f"illegal newline value: {newline}")
        self.mode = mode
        self.closed = False
        self.name: Any = None
        self.encoding = "utf-8"
        self.errors = "strict"
        self.sink: Any = None
        self._newline = newline
        self._blocks = blocks
        self._next_block = 0
        # The unread lines of the last block that was begun, with the next line last.
        self._lines: list[str] = []

    def __repr__(self) -> str:
        return f"<_io.TextIOWrapper name={self.name!r} mode={self.mode!r}>"

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *details: Any) -> None:
        self.close()

    def close(self) -> None:
        self.closed = True
        self._blocks = []
        self._lines = []

    def flush(self) -> None:
        pass

    def readable(self) -> bool:
        return "r" in self.mode

    def writable(self) -> bool:
        return "r" not in self.mode or "+" in self.mode

    def _require(self, able: bool) -> None:
        if self.closed:
            raise ValueError("I/O operation on closed file.")
        if not able:
            raise WRONG_MODE

    def _split(self, block: str) -> None:
        if self._newline == "" and block.count("\r") != block.count("\r\n"):
            self._lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", block)
        else:
            ending = self._newline or "\n"
            parts = block.split(ending)
            last = parts.pop()
            self._lines = [part + ending for part in parts] + ([last] if last else [])
        self._lines.reverse()

    def _has_line(self) -> bool:
        self._require(self.readable())
        while not self._lines and self._next_block < len(self._blocks):
            self._split(self._blocks[self._next_block])
            self._next_block += 1
        return bool(self._lines)

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> str:
        if self._lines or self._has_line():
            return self._lines.pop()
        raise StopIteration

    def readline(self, size: int = -1) -> str:
        line = self._lines.pop() if self._has_line() else ""
        if 0 <= size < len(line):
            self._lines.append(line[size:])
            return line[:size]
        return line

    def readlines(self) -> list[str]:
        return list(self)

    def read(self, size: int | None = -1) -> str:
        self._require(self.readable())
        if size is None or size < 0:
            rest = self._lines[::-1] + self._blocks[self._next_block :]
            self._lines = []
            self._next_block = len(self._blocks)
            return "".join(rest)
        parts = []
        while size > 0 and (part := self.readline(size)):
            parts.append(part)
            size -= len(part)
        return "".join(parts)

    def tell(self) -> int:
        self._require(self.readable())
        begun = sum([len(block) for block in self._blocks[: self._next_block]])
        return begun - sum([len(line) for line in self._lines])

    def seek(self, offset: int, whence: int = 0) -> int:
        if offset < 0 or (whence and offset):
            raise OSError("a text file seeks only from its start, or to its end")
        position = self.tell() if whence == 1 else offset
        self._require(self.readable())
        if self.writable():
            self._blocks = [self.getvalue()]
        self._lines = []
        self._next_block = 0
        self.read(None if whence == 2 else position)
        return self.tell()

    def getvalue(self) -> str:
        self._require(self.readable())
        return "".join(self._blocks)

    def write(self, text: str) -> int:
        self._require(self.writable())
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        written = text.replace("\n", self._newline) if self._newline else text
        if self.sink is not None:
            self.sink.write(encode_text(written, self.encoding, self.errors))
        elif self._lines or self._next_block < len(self._blocks):
            position, old = self.tell(), self.getvalue()
            self._blocks = [old[:position] + written + old[position + len(written) :]]
            self.seek(position + len(written))
        else:
            self._blocks.append(written)
            self._next_block += 1
        return len(text)

    def writelines(self, lines: Any) -> None:
        self.write("".join(lines))
