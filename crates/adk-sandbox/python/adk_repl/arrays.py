"""Pickles NumPy's arrays without copying them, and without pickling unchanged strings again."""

import datetime
import decimal
import pickle
import sys
from typing import Any

from . import rebuild
from .chunks import Chunks, Stream, fingerprint

SLICE_ITEMS = 1 << 16
FEW_ITEMS = 1 << 10
ATOMS = {
    *(type(None), bool, int, float, str, bytes, decimal.Decimal),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
}


class Stored(bytearray):
    """An empty buffer that stands for bytes which the host has."""

    pieces: list[str]


class Apart:
    """An array that shares its memory with no other when it is loaded."""

    def __init__(self, array: Any) -> None:
        self.array = array


class Arrays:
    def __init__(self, chunks: Chunks) -> None:
        self.chunks = chunks
        # The pieces of each slice of immutable objects, by a fingerprint of their addresses. Beside
        # them is a copy of the slice, which keeps other objects from getting those addresses.
        self.slices: dict[bytes, tuple[list[str], Any]] = {}
        self.earlier_slices: dict[bytes, tuple[list[str], Any]] = {}
        # The memory that this snapshot has read, by address and size, with what keeps it there.
        self.read: dict[tuple[int, int], tuple[list[str], memoryview]] = {}

    def end_snapshot(self) -> None:
        self.earlier_slices, self.slices, self.read = self.slices, {}, {}

    def store(self, data: memoryview) -> list[str]:
        numpy = sys.modules.get("numpy")
        if numpy is None:
            return self.chunks.store_all(data)
        place = (address(numpy.frombuffer(data, "u1")), len(data))
        if place not in self.read:
            self.read[place] = (self.chunks.store_all(data), data)
        return self.read[place][0]

    def reduce(self, array: Any) -> Any:
        base = array.base
        is_view = type(base) is type(array) and array.size > 0 and not array.dtype.hasobject
        if (
            is_view
            and not base.dtype.hasobject
            and rebuild.in_memory_order(base).flags.c_contiguous
        ):
            offset = address(array) - address(base)
            return rebuild.array_view, (base, offset, *layout(array))
        return self.reduce_alone(array)

    def reduce_alone(self, array: Any) -> Any:
        if array.dtype == object and array.size > FEW_ITEMS:
            return self.reduce_objects(array)
        if array.dtype.hasobject or array.nbytes == 0:
            return array.__reduce__()
        dense = array if rebuild.in_memory_order(array).flags.c_contiguous else array.copy("K")
        data = pickle.PickleBuffer(rebuild.array_bytes(dense))
        return rebuild.array, (data, 0, *layout(dense))

    def reduce_objects(self, array: Any) -> Any:
        flat, buffers = array.reshape(-1), []
        for start in range(0, len(flat), SLICE_ITEMS):
            stored = Stored()
            stored.pieces = self.store_slice(flat[start : start + SLICE_ITEMS])
            if not stored.pieces:
                return array.__reduce__()
            buffers.append(pickle.PickleBuffer(stored))
        return rebuild.object_array, (buffers, array.shape)

    def store_slice(self, items: Any) -> list[str]:
        """Returns nothing if an item could change in place, which its address would not show."""
        key = fingerprint(items.tobytes())
        known = self.slices.get(key) or self.earlier_slices.get(key)
        if known is None or not self.chunks.has(known[0]):
            copy = items.tolist()
            pandas = sys.modules.get("pandas")
            missing = {type(pandas.NA), type(pandas.NaT)} if pandas else set()
            if not (ATOMS | missing).issuperset(map(type, copy)):
                return []
            stream = Stream(self.chunks)
            pickle.dump(copy, stream, protocol=5)
            known = (stream.store(), copy)
        self.slices[key] = known
        return known[0]

    def reduce_pandas(self, value: Any) -> Any:
        """Frames share memory only until one is written to, and pickle loses what tracks that."""
        reduced = value.__reduce_ex__(5)
        if isinstance(reduced, str):
            return NotImplemented
        is_storage = type(value).__name__.endswith(("Block", "BlockManager"))
        return (reduced[0], *(set_apart(part, is_storage, 5) for part in reduced[1:]))


def set_apart(value: Any, is_storage: bool, depth: int) -> Any:
    kind = type(value)
    if kind is sys.modules["numpy"].ndarray:
        return Apart(value)
    if is_storage and isinstance(value, sys.modules["pandas"].api.extensions.ExtensionArray):
        return value[:]
    if depth and kind in (tuple, list):
        return kind(set_apart(item, is_storage, depth - 1) for item in value)
    if depth and kind is dict:
        return {key: set_apart(item, is_storage, depth - 1) for key, item in value.items()}
    return value


def address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def layout(array: Any) -> tuple[object, ...]:
    return array.dtype, array.shape, array.strides, array.flags.writeable
