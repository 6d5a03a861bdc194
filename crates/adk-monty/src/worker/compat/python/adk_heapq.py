"""`heapq`. A heap's items end up in the places that they have on CPython."""

from typing import Any


def _rise(heap: list[Any], item: Any, place: int, top: int) -> None:
    while place > top and item < heap[(place - 1) // 2]:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = item


def _sink(heap: list[Any], item: Any, top: int) -> None:
    place, size = top, len(heap)
    while (child := 2 * place + 1) < size:
        if child + 1 < size and not heap[child] < heap[child + 1]:
            child += 1
        heap[place] = heap[child]
        place = child
    _rise(heap, item, place, top)


def heappush(heap: list[Any], item: Any) -> None:
    heap.append(item)
    _rise(heap, item, len(heap) - 1, 0)


def heapreplace(heap: list[Any], item: Any) -> Any:
    smallest = heap[0]
    _sink(heap, item, 0)
    return smallest


def heappop(heap: list[Any]) -> Any:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heappushpop(heap: list[Any], item: Any) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


def heapify(heap: list[Any]) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, heap[top], top)


def nsmallest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return sorted(iterable, key=key)[: max(n, 0)]


def nlargest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def merge(*iterables: Any, key: Any = None, reverse: bool = False) -> Any:
    return iter(sorted([item for items in iterables for item in items], key=key, reverse=reverse))
