"""What rewritten statements and operators call."""

import collections
import os
from typing import Any

_SETS = (set, frozenset)


def number(value: Any) -> Any:
    return +value if isinstance(value, bool) else value


def assign_slice(items: Any, start: Any, stop: Any, step: Any, values: Any) -> None:
    if not isinstance(items, list):
        raise TypeError(f"'{type(items).__name__}' object does not support slice assignment")
    values, places = list(values), range(len(items))[start:stop:step]
    if len(values) == len(places):
        for place, value in zip(places, values, strict=True):
            items[place] = value
    elif step is None or step == 1:
        kept = len(range(len(items))[: start or 0])
        tail = items[kept + len(places) :]
        for _ in range(len(items) - kept):
            items.pop()
        items.extend(values + tail)
    else:
        sizes = f"size {len(values)} to extended slice of size {len(places)}"
        raise ValueError(f"attempt to assign sequence of {sizes}")


def delete_slice(items: Any, start: Any, stop: Any, step: Any) -> None:
    places = range(len(items))[start:stop:step]
    kept = [item for place, item in enumerate(items) if place not in places]
    assign_slice(items, None, None, None, kept)


def delete(items: Any, key: Any) -> None:
    if isinstance(items, collections.deque):
        rest = list(items)
        rest.pop(key)
        items.clear()
        items.extend(rest)
    elif type(items).__name__ == "Counter":
        items.pop(key, None)
    elif isinstance(items, (list, dict)):
        items.pop(key)
    else:
        raise TypeError(f"'{type(items).__name__}' object doesn't support item deletion")


def compare(left: Any, operator: str, right: Any) -> Any:
    if operator in (">", ">="):
        return compare(right, operator.replace(">", "<"), left)
    if type(left).__name__ == "dict_keys" or isinstance(left, _SETS):
        if type(right).__name__ == "dict_keys" or isinstance(right, _SETS):
            return set(left).issubset(right) and (operator == "<=" or len(left) < len(right))
    return left < right if operator == "<" else left <= right


def union(left: Any, right: Any) -> Any:
    try:
        return left | right
    except TypeError:
        if not (isinstance(left, dict) and isinstance(right, dict)):
            raise
    merged = left.copy()
    merged.update(right)
    return merged


def update(left: Any, operator: str, right: Any) -> Any:
    """Does `left OPERATOR= right`. Monty makes a new set or list, which other names don't see."""
    if operator == "+":
        if isinstance(left, list):
            left.extend(list(right))
        else:
            left += number(right)
        return left
    if operator == "|" and isinstance(left, set) and isinstance(right, _SETS):
        left.update(right)
        return left
    if operator == "|":
        result = union(left, right)
    elif operator == "*":
        result = left * right
    elif operator == "-":
        result = left - number(right)
    else:
        result = left & right if operator == "&" else left ^ right
    if not isinstance(left, (list, set, dict)):
        return result
    left.clear()
    if isinstance(left, list):
        left.extend(result)
    else:
        left.update(result)
    return left


class While:
    """Gives items until it is stopped, which ends a comprehension early."""

    def __init__(self, items: Any, going: list[int]) -> None:
        self.items = iter(items)
        self.going = going

    def inner(self, items: Any) -> Any:
        return While(items, self.going)

    def stop(self) -> None:
        self.going.clear()

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        if self.going:
            return next(self.items)
        raise StopIteration


def iterator(items: Any) -> Any:
    """Monty gives a list for a generator expression, `map`, `filter`, `zip` and the like."""
    return iter(items) if isinstance(items, list) else items


def environ(owner: Any) -> Any:
    """Reading `os.environ` asks the host, so a copy of the module can't hold it."""
    return os.environ if getattr(owner, "__name__", None) == "os" else owner.environ


def name(owner: Any) -> Any:
    """Monty's functions show their name only in their `repr`."""
    shown = repr(owner) if type(owner).__name__ == "function" else ""
    return shown.split("'")[1] if "'" in shown else owner.__name__


def item(owner: Any, key: Any) -> Any:
    """`List[int]` is just `List`, since no annotation is evaluated."""
    return owner if type(owner).__name__ in ("type", "_SpecialForm") else owner[key]


def message(*values: Any) -> str:
    """An exception that is given anything but one text ends Monty's whole snippet."""
    return str(values[0] if len(values) == 1 else values)


def packed(source: Any) -> Any:
    """Monty's `bytes` takes no numbers in a list."""
    if not isinstance(source, (list, tuple, range)):
        return source
    if not all([0 <= byte < 256 for byte in source]):
        raise ValueError("bytes must be in range(0, 256)")
    return bytes.fromhex("".join([f"{byte:02x}" for byte in source]))


class Object:
    """Monty can't make an `object()`."""


def print_to(*values: Any, file: Any, sep: Any = " ", end: Any = "\n", flush: Any = False) -> None:
    if file is None:
        print(*values, sep=sep, end=end)
    else:
        text = (" " if sep is None else sep).join([str(value) for value in values])
        file.write(text + ("\n" if end is None else end))
