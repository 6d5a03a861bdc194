"""Makes objects from what a snapshot holds.

Stored sessions call these functions by name. None may be renamed or take other arguments.
"""

import abc
import functools
import importlib
import importlib.util
import io
import marshal
import pickle
import types
from typing import Any

from . import sources, tools


def set_attributes(target: Any, attributes: dict[str, object]) -> None:
    # The object's own `__setattr__` may refuse, as an enumeration's does.
    assign: Any = type.__setattr__ if isinstance(target, type) else object.__setattr__
    for name, value in attributes.items():
        assign(target, name, value)


def fill_dictionary(target: dict[Any, Any], state: tuple[dict[str, object], Any]) -> None:
    attributes, items = state
    set_attributes(target, attributes)
    dict.update(target, items)


def function(code: types.CodeType, home: Any, closure: Any) -> types.FunctionType:
    scope = home if isinstance(home, dict) else vars(home)
    return types.FunctionType(code, scope, closure=closure)


def code_from_source(filename: str, text: str, name: str, line: int, index: int) -> types.CodeType:
    return sources.namesakes(filename, text, name, line)[index]


def code_from_bytes(magic: bytes, data: bytes) -> Any:
    if magic != importlib.util.MAGIC_NUMBER:
        raise ImportError("another version of Python generated its code")
    return marshal.loads(data)


def cell() -> types.CellType:
    return types.CellType()


def cached_function(wrapped: Any, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(wrapped)


def tool(name: str) -> tools.Function:
    return tools.Function(name)


def empty_class(meta: Any, name: str, bases: tuple[type, ...], early: dict[str, object]) -> object:
    """Makes a class without running the snippets' hooks again: their effects were saved too."""
    hooks = {
        ancestor: vars(ancestor)["__init_subclass__"]
        for base in bases
        for ancestor in base.__mro__
        if ancestor.__module__ == "__main__" and "__init_subclass__" in vars(ancestor)
    }
    for ancestor in hooks:
        type.__delattr__(ancestor, "__init_subclass__")
    try:
        maker: Any = abc.ABCMeta if issubclass(meta, abc.ABCMeta) else type
        return maker.__new__(meta, name, bases, early)
    finally:
        for ancestor, hook in hooks.items():
            type.__setattr__(ancestor, "__init_subclass__", hook)


def instance(base: Any, kind: type, content: tuple[object, ...]) -> object:
    return base.__new__(kind, *content)


def closed_file() -> io.StringIO:
    file = io.StringIO()
    file.close()
    return file


def array(data: Any, offset: int, dtype: Any, shape: Any, strides: Any, writeable: bool) -> Any:
    made = importlib.import_module("numpy").ndarray(shape, dtype, data, offset, strides)
    if not writeable:
        made.flags.writeable = False
    return made


def array_view(
    base: Any, offset: int, dtype: Any, shape: Any, strides: Any, writeable: bool
) -> Any:
    return array(array_bytes(base), offset, dtype, shape, strides, writeable)


def object_array(slices: list[bytearray], shape: tuple[int, ...]) -> Any:
    made = importlib.import_module("numpy").empty(shape, object)
    flat, start = made.reshape(-1), 0
    for data in slices:
        items = pickle.loads(data)
        flat[start : start + len(items)] = items
        start += len(items)
    return made


def in_memory_order(values: Any) -> Any:
    return values.transpose(sorted(range(values.ndim), key=lambda axis: -values.strides[axis]))


def array_bytes(values: Any) -> Any:
    """Returns the memory of an array that has no gaps."""
    return in_memory_order(values).reshape(-1).view("u1")
