"""More of `functools`."""

from typing import Any

_GAP = 2**32


def lru_cache(maxsize: Any = 128, typed: bool = False) -> Any:
    """Forgets nothing, whatever `maxsize` is."""
    if maxsize is not None and not isinstance(maxsize, int):
        return cache(maxsize)
    return cache


def cache(function: Any) -> Any:
    results: dict[Any, Any] = {}

    def cached(*positional: Any, **named: Any) -> Any:
        key = (positional, tuple(named.items()))
        if key not in results:
            results[key] = function(*positional, **named)
        return results[key]

    return cached


def wraps(wrapped: Any) -> Any:
    """A function here has no name or documentation to copy."""
    return lambda wrapper: wrapper


def cmp_to_key(compare: Any) -> Any:
    """Monty ignores `__lt__`. So a key is a list of one rank, which later keys may renumber."""
    items: list[Any] = []
    ranks: list[list[int]] = []

    def key(item: Any) -> list[int]:
        low, high = 0, len(items)
        while low < high:
            middle = (low + high) // 2
            if compare(item, items[middle]) < 0:
                high = middle
            else:
                low = middle + 1
        if low and not compare(items[low - 1], item) < 0:
            return ranks[low - 1]
        if 0 < low < len(ranks) and ranks[low][0] - ranks[low - 1][0] < 2:
            for place, rank in enumerate(ranks):
                rank[0] = place * _GAP
        below = ranks[low - 1][0] if low else (ranks[0][0] if ranks else 0) - 2 * _GAP
        above = ranks[low][0] if low < len(ranks) else below + 2 * _GAP
        items.insert(low, item)
        ranks.insert(low, [(below + above) // 2])
        return ranks[low]

    return key
