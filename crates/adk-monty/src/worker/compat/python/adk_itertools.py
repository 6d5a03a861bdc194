"""The rest of `itertools`."""

from typing import Any


class _Tuples:
    """Walks a tree depth first. A node is a tuple so far, and what `grow` needs to extend it."""

    def __init__(self, size: int, state: Any, grow: Any) -> None:
        if size < 0:
            raise ValueError("r must be non-negative")
        self.size = size
        self.grow = grow
        self.levels: list[Any] = [iter([((), state)])]

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        levels = self.levels
        while levels:
            node = next(levels[-1], None)
            if node is None:
                levels.pop()
            elif len(node[0]) == self.size:
                return node[0]
            else:
                levels.append(iter(self.grow(node[0], node[1])))
        raise StopIteration


def product(*iterables: Any, repeat: int = 1) -> _Tuples:
    pools = [list(items) for items in iterables] * repeat
    return _Tuples(len(pools), 0, lambda head, at: [(head + (x,), at + 1) for x in pools[at]])


def permutations(iterable: Any, r: int | None = None) -> Any:
    pool = list(iterable)

    def grow(head: Any, left: list[Any]) -> Any:
        return [(head + (left[i],), left[:i] + left[i + 1 :]) for i in range(len(left))]

    size = len(pool) if r is None else r
    return _Tuples(size, pool, grow) if size <= len(pool) else iter([])


def combinations(iterable: Any, r: int) -> _Tuples:
    pool = list(iterable)

    def grow(head: Any, start: int) -> Any:
        return [(head + (pool[i],), i + 1) for i in range(start, len(pool) - r + len(head) + 1)]

    return _Tuples(r, 0, grow)


def combinations_with_replacement(iterable: Any, r: int) -> _Tuples:
    pool = list(iterable)
    return _Tuples(r, 0, lambda head, at: [(head + (pool[i],), i) for i in range(at, len(pool))])


def groupby(iterable: Any, key: Any = None) -> Any:
    groups: list[Any] = []
    for item in iterable:
        label = item if key is None else key(item)
        if not groups or groups[-1][0] != label:
            groups.append((label, []))
        groups[-1][1].append(item)
    return iter([(label, iter(items)) for label, items in groups])


def tee(iterable: Any, n: int = 2) -> Any:
    items = list(iterable)
    return tuple([iter(items) for _ in range(n)])
