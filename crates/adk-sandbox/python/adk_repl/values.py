"""Python values as JSON, in the forms that Monty gives them."""

import base64
import itertools
import json
import math
import os
import sys
from collections.abc import Iterable
from typing import Any

TAGS = {"$int", "$float", "$bytes", "$set", "$dict", "$repr", "$truncated"}
MAX_DEPTH = 30
INTEGERS = range(-(2**63), 2**64)


def result(value: object, limit: int) -> object:
    """Converts a result. If its JSON is longer than `limit`, only the start of that is kept."""
    converted = Tagger(limit).convert(value, MAX_DEPTH)
    text = json.dumps(converted, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    if len(text) <= limit:
        return converted
    return {"$truncated": text[: limit // 2].decode(errors="ignore")}


class Tagger:
    """Every value uses up room, so that a huge one costs no more than the limit."""

    def __init__(self, room: int) -> None:
        self.room = room + 1

    def convert(self, value: Any, depth: int) -> object:
        if depth == 0:
            return {"$truncated": "nested too deeply"}
        self.room -= 1
        value = without_numpy(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            return int(value) if int(value) in INTEGERS else {"$int": self.cut(digits(value))}
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$float": repr(value)}
        if isinstance(value, str):
            return self.cut(value)
        if isinstance(value, bytes):
            return {"$bytes": self.cut(base64.b64encode(value[: max(self.room, 0)]).decode())}
        if isinstance(value, list | tuple):
            return self.items(value, depth)
        if isinstance(value, set | frozenset):
            return {"$set": self.items(value, depth)}
        if isinstance(value, dict):
            pairs = [
                (self.convert(key, depth - 1), self.convert(item, depth - 1))
                for key, item in self.while_there_is_room(value.items())
            ]
            reads_as_tag = len(value) == 1 and not TAGS.isdisjoint(value)
            if all(isinstance(key, str) for key, _ in pairs) and not reads_as_tag:
                return dict(pairs)
            return {"$dict": pairs}
        return {"$repr": self.cut(repr(value))}

    def items(self, values: Iterable[object], depth: int) -> list[object]:
        return [self.convert(item, depth - 1) for item in self.while_there_is_room(values)]

    def while_there_is_room(self, values: Iterable[Any]) -> Iterable[Any]:
        return itertools.takewhile(lambda _: self.room > 0, values)

    def cut(self, text: str) -> str:
        kept = text[: max(self.room, 0)]
        self.room -= len(kept)
        return kept


def digits(number: int) -> str:
    """Unlike `str`, this takes more than 4,300 digits."""
    import decimal

    return str(decimal.Decimal(number))


def without_numpy(value: Any) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biuf":
        return value.item()
    return value


def argument(value: Any, depth: int = 2 * MAX_DEPTH) -> object:
    """Converts a tool's argument, which must be plain JSON because the tool knows no tags."""
    value = without_numpy(value)
    if depth == 0:
        raise TypeError("a tool cannot take a value that is nested this deeply")
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int) and int(value) in INTEGERS:
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple):
        return [argument(item, depth - 1) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: argument(item, depth - 1) for key, item in value.items()}
    raise TypeError(f"a tool takes only plain JSON, not {value!r:.60}")
