"""More of `sys`."""

from typing import Any

from adk_rust import write_error

maxsize = 2**63 - 1


class _Output:
    def __init__(self, send: Any) -> None:
        self._send = send

    def write(self, text: str) -> int:
        self._send(text)
        return len(text)

    def flush(self) -> None:
        pass


stdout = _Output(lambda text: print(text, end=""))
stderr = _Output(write_error)


def setrecursionlimit(limit: int) -> None:
    """The interpreter's limit stays as it is."""
