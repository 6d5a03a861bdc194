"""Pickles variables, with what plain pickle leaves out, and notes which objects they reach."""

import datetime
import pickle
import sys
import types
from typing import Any

from . import definitions
from .arrays import Apart, Arrays, Stored
from .chunks import Chunks, Stream

OUT_OF_BAND_BYTES = 64 << 10
# Whether two variables share one of these makes no difference. A tuple's items are seen apart.
IMMUTABLE = {
    *(type(None), bool, int, float, complex, str, bytes, tuple, frozenset, range, types.CodeType),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone),
}


class Pickler:
    def __init__(self, chunks: Chunks, arrays: Arrays) -> None:
        self.names: list[str] = []
        self.stream = Stream(chunks)
        self.reducer = Reducer(self.stream, arrays)
        self.buffers = self.reducer.buffers
        # This keeps what it has met alive, so that no id comes to stand for another object.
        self.met: list[object] = []
        # Pickle calls this for every object. It returns None, and costs no Python frame.
        self.reducer.persistent_id = self.met.append  # type: ignore[method-assign]

    def add(self, name: str, value: object) -> None:
        self.reducer.dump(value)
        self.stream.cut()
        self.names.append(name)

    def mutable_objects(self) -> set[int]:
        """Returns the ids of the first value, and of whatever in it must stay one object."""
        mutable = {id(item) for item in self.met if type(item) not in IMMUTABLE}
        return (mutable | {id(self.met[0])}) - self.reducer.shared_anyway


class Reducer(pickle.Pickler):
    def __init__(self, stream: Stream, arrays: Arrays) -> None:
        buffers: list[list[str]] = []

        # A method here would make a cycle, which would keep deleted variables in memory.
        def take(buffer: pickle.PickleBuffer) -> bool:
            data = buffer.raw()
            if isinstance(data.obj, Stored):
                buffers.append(data.obj.pieces)
            elif len(data) >= OUT_OF_BAND_BYTES:
                buffers.append(arrays.store(data))
            else:
                return True
            return False

        super().__init__(stream, protocol=5, buffer_callback=take)
        self.arrays = arrays
        self.buffers = buffers
        self.shared_anyway: set[int] = set()

    def reducer_override(self, value: Any) -> Any:
        numpy = sys.modules.get("numpy")
        if definitions.is_imported(value) or (numpy and isinstance(value, numpy.dtype)):
            self.shared_anyway.add(id(value))
            return definitions.reduce_imported(value)
        if type(value) is Apart:
            return self.arrays.reduce_alone(value.array)
        if numpy and type(value) is numpy.ndarray:
            return self.arrays.reduce(value)
        if not isinstance(value, type) and str(type(value).__module__).split(".")[0] == "pandas":
            return self.arrays.reduce_pandas(value)
        return definitions.reduce(value)
