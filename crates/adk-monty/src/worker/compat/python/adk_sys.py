"""More of `sys`."""

maxsize = 2**63 - 1


class _Output:
    def write(self, text: str) -> int:
        print(text, end="")
        return len(text)

    def flush(self) -> None:
        pass


stdout = _Output()
stderr = stdout


def setrecursionlimit(limit: int) -> None:
    """The interpreter's limit stays as it is."""
