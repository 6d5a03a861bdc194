"""More names for annotations, which Monty does not evaluate."""

import typing

Collection = typing.Any
Counter = typing.Any
DefaultDict = typing.Any
Deque = typing.Any
Hashable = typing.Any
MutableMapping = typing.Any
MutableSequence = typing.Any
OrderedDict = typing.Any
TextIO = typing.Any


def cast(kind: object, value: object) -> object:
    return value
