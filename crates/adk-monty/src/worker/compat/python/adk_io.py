"""`io.StringIO`."""

from adk_text import TextIOWrapper


def StringIO(initial_value: str | None = "", newline: str | None = "\n") -> TextIOWrapper:
    text = initial_value or ""
    if newline is None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    file = TextIOWrapper([], "r+", newline)
    file.write(text)
    file.seek(0)
    return file
