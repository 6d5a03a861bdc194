"""More of `re`: a function as the replacement, and groups in `split`."""

import re
from typing import Any


def _matches(pattern: Any, string: str, most: int, flags: int) -> list[Any]:
    compiled = re.compile(pattern, flags) if isinstance(pattern, str) else pattern
    return list(compiled.finditer(string))[: max(most, 0) if most else None]


def _between(string: str, matches: list[Any]) -> list[str]:
    starts = [0] + [match.end() for match in matches]
    ends = [match.start() for match in matches] + [len(string)]
    return [string[start:end] for start, end in zip(starts, ends, strict=True)]


def sub(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    if isinstance(repl, str):
        return re.sub(pattern, repl, string, count=count, flags=flags)
    matches = _matches(pattern, string, count, flags)
    texts = _between(string, matches)
    return "".join([texts[i] + (repl(match) or "") for i, match in enumerate(matches)]) + texts[-1]


def subn(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    return sub(pattern, repl, string, count, flags), len(_matches(pattern, string, count, flags))


def split(pattern: Any, string: str, maxsplit: int = 0, flags: int = 0) -> list[Any]:
    first = re.search(pattern, string, flags)
    if first is None or not first.groups():
        return re.split(pattern, string, maxsplit=maxsplit, flags=flags)
    matches = _matches(pattern, string, maxsplit, flags)
    texts = _between(string, matches)
    parts = [part for i, match in enumerate(matches) for part in (texts[i], *match.groups())]
    return parts + [texts[-1]]
