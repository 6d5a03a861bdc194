"""Methods of built-in types: those that Monty lacks, and any as a value (`key=counts.get`)."""

import collections
import itertools
import pathlib
import re
import unicodedata
from typing import Any

import adk_re
from adk_exact import as_integers, bit_length
from adk_glob import glob
from adk_open import open_
from adk_rust import decode
from adk_text import encode_text

_TYPES = (str, bytes, int, float, list, tuple, dict, set, frozenset, collections.deque)
_SETS = (set, frozenset)


def _as_integer_ratio(number: float) -> tuple[int, int]:
    tops, bottom = as_integers([number])
    twos = min(tops[0] & -tops[0], bottom) or bottom
    return tops[0] // twos, bottom // twos


def _to_bytes(number: int, length: int = 1, byteorder: str = "big") -> bytes:
    if not 0 <= number < 256**length:
        raise OverflowError("int is negative or too big to convert")
    data = bytes.fromhex(hex(number + 256**length)[3:])
    return data if byteorder == "big" else data[::-1]


def _from_bytes(data: bytes, byteorder: str = "big") -> int:
    return int("0" + (data if byteorder == "big" else data[::-1]).hex(), 16)


def _maketrans(old: Any, new: Any = None, removed: str = "") -> dict[int, Any]:
    if new is None:
        return {ord(key) if isinstance(key, str) else key: value for key, value in old.items()}
    table: dict[int, Any] = {ord(a): ord(b) for a, b in zip(old, new, strict=True)}
    table.update({ord(character): None for character in removed})
    return table


def _translate(text: str, table: dict[int, Any]) -> str:
    parts = [table.get(ord(character), character) for character in text]
    return "".join([chr(part) if isinstance(part, int) else part or "" for part in parts])


def _isprintable(text: str) -> bool:
    return all([c == " " or unicodedata.category(c)[0] not in "CZ" for c in text])


def _decode(data: bytes, encoding: str = "utf-8", errors: str = "strict") -> str:
    try:
        return data.decode(encoding, errors)
    except LookupError:
        return decode(data, encoding, errors)


def _of_many(combine: Any, in_place: bool = False) -> Any:
    """Makes a method that takes any number of other sets."""

    def method(first: Any, *others: Any) -> Any:
        result = first.copy()
        for other in others:
            result = combine(result, other)
        if not in_place:
            return result
        first.clear()
        return first.update(result)

    return method


def _move_to_end(items: dict[Any, Any], key: Any, last: bool = True) -> None:
    moved = {key: items.pop(key)}
    if not last:
        moved.update(items)
        items.clear()
    items.update(moved)


def _popitem(items: dict[Any, Any], last: bool = True) -> Any:
    if last or not items:
        return items.popitem()
    first = next(iter(items))
    return first, items.pop(first)


def _glob(folder: Any, pattern: str) -> Any:
    paths = glob(str(folder / pattern), recursive=True, include_hidden=True)
    return iter([pathlib.Path(path) for path in paths])


def _read_text(path: Any, encoding: Any = None, errors: Any = None, newline: Any = None) -> Any:
    return open_(path, "r", -1, encoding, errors, newline).read()


def _write_text(
    path: Any, data: str, encoding: Any = None, errors: Any = None, newline: Any = None
) -> Any:
    return open_(path, "w", -1, encoding, errors, newline).write(data)


# A call comes here only if `ADDED` in `expressions.rs` has its name.
_ADDED: dict[str, Any] = {
    "bit_length": (int, bit_length),
    "bit_count": (int, lambda number: bin(number).count("1")),
    "to_bytes": (int, _to_bytes),
    "is_integer": ((int, float), lambda number: number * 1 % 1 == 0),
    "as_integer_ratio": ((int, float), _as_integer_ratio),
    "translate": (str, _translate),
    "isprintable": (str, _isprintable),
    "format_map": (str, lambda text, values: text.format(**values)),
    "encode": (str, encode_text),
    "decode": (bytes, _decode),
    "union": (_SETS, _of_many(lambda a, b: a.union(b))),
    "intersection": (_SETS, _of_many(lambda a, b: a.intersection(b))),
    "difference": (_SETS, _of_many(lambda a, b: a.difference(b))),
    "update": (set, _of_many(lambda a, b: a.union(b), True)),
    "intersection_update": (set, _of_many(lambda a, b: a.intersection(b), True)),
    "difference_update": (set, _of_many(lambda a, b: a.difference(b), True)),
    "symmetric_difference_update": (set, _of_many(lambda a, b: a.symmetric_difference(b), True)),
    "move_to_end": (dict, _move_to_end),
    "popitem": (dict, _popitem),
    "glob": (pathlib.Path, _glob),
    "rglob": (pathlib.Path, lambda folder, pattern: _glob(folder, "**/" + pattern)),
    "open": (pathlib.Path, open_),
    "read_text": (pathlib.Path, _read_text),
    "write_text": (pathlib.Path, _write_text),
    "sub": (re.Pattern, adk_re.sub),
    "subn": (re.Pattern, adk_re.subn),
}
_STATIC: dict[str, Any] = {"maketrans": _maketrans, "from_bytes": _from_bytes}


def find(owner: Any, name: str, call: Any) -> Any:
    """Returns `owner.name`. `call` calls the method of that name on its first argument."""
    if type(owner) is type(int) and owner in _TYPES:
        if name in _STATIC:
            return _STATIC[name]
        return lambda first, *rest, **named: find(first, name, call)(*rest, **named)
    if name == "maketrans" and isinstance(owner, str):
        return _maketrans
    if name == "from_iterable" and owner == itertools.chain:
        return lambda iterables: itertools.chain(*iterables)
    if name in _ADDED and isinstance(owner, _ADDED[name][0]):
        return lambda *rest, **named: _ADDED[name][1](owner, *rest, **named)
    if hasattr(owner, name) or not isinstance(owner, (_TYPES, re.Pattern, re.Match)):
        return getattr(owner, name)
    return lambda *rest, **named: call(owner, *rest, **named)
