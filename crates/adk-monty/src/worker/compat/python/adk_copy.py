"""`copy`, for built-in types. Monty can't list the attributes of an instance."""

import collections
import datetime
from typing import Any

_MUTABLE = (list, dict, set, collections.deque)
_VALUES = (str, bytes, int, float, tuple, frozenset, range)
_TIMES = (datetime.date, datetime.datetime, datetime.time, datetime.timedelta)


def copy(x: Any) -> Any:
    if isinstance(x, _MUTABLE):
        return x.copy()
    if x is None or isinstance(x, (_VALUES, _TIMES)) or type(x).__name__ in ("function", "type"):
        return x
    raise TypeError(f"'{type(x).__name__}' objects can't be copied here; make a new one")


def deepcopy(x: Any, memo: dict[int, Any] | None = None) -> Any:
    memo = {} if memo is None else memo
    if isinstance(x, tuple):
        items = [deepcopy(item, memo) for item in x]
        return tuple(items) if type(x) is tuple else x._make(items)  # type: ignore[attr-defined]
    if not isinstance(x, _MUTABLE):
        return copy(x)
    if id(x) not in memo:
        made = memo[id(x)] = copy(x)
        if not isinstance(x, set):
            for key in x.keys() if isinstance(x, dict) else range(len(x)):
                made[key] = deepcopy(x[key], memo)
    return memo[id(x)]
