"""Names for annotations, which Monty does not evaluate."""

import typing

Callable = typing.Any
Collection = typing.Any
Hashable = typing.Any
Iterable = typing.Any
Iterator = typing.Any
Mapping = typing.Any
Sequence = typing.Any
