"""Pickles by value what plain pickle stores only by name, or refuses: functions and classes."""

import collections
import dataclasses
import enum
import functools
import gc
import importlib
import importlib.util
import io
import marshal
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

from . import rebuild, sources, tools

HEAP_TYPE = 1 << 9
FUNCTION_ATTRIBUTES = (
    *("__annotations__", "__defaults__", "__dict__", "__doc__"),
    *("__kwdefaults__", "__module__", "__name__", "__qualname__"),
)
# Python makes these anew for each class.
NOT_CLASS_ATTRIBUTES = {"__dict__", "__weakref__", "__slotnames__", "_abc_impl"}
CACHED_FUNCTION = type(functools.lru_cache(len))
# Objects that their module knows by identity, or that claim a name which they do not have.
KNOWN_AS = {
    id(value): (module, name)
    for module in (types, dataclasses)
    for name, value in vars(module).items()
    if (isinstance(value, type) and module is types) or type(value).__module__ == "dataclasses"
}
# A copy of one of these would not be the one that its module goes on using.
SINGLETONS = (("random", "_inst"), ("numpy.random.mtrand", "_rand"), ("os", "environ"))


def is_imported(value: Any) -> bool:
    """Tells whether a new interpreter can get this very object by importing it."""
    if isinstance(value, types.ModuleType):
        return sys.modules.get(value.__name__) is value
    if isinstance(value, types.BuiltinFunctionType):
        return isinstance(value.__self__, types.ModuleType | types.NoneType)
    if isinstance(value, type) and not value.__flags__ & HEAP_TYPE:
        return True
    if not isinstance(value, type | types.FunctionType | CACHED_FUNCTION):
        return id(value) in KNOWN_AS
    found = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is value


def reduce_imported(value: Any) -> Any:
    if isinstance(value, types.ModuleType):
        return importlib.import_module, (value.__name__,)
    if id(value) in KNOWN_AS:
        return getattr, KNOWN_AS[id(value)]
    return NotImplemented


def reduce(value: Any) -> Any:
    if reducer := REDUCERS.get(type(value)):
        return reducer(value)
    if isinstance(value, type):
        return reduce_class(value)
    if isinstance(value, io.IOBase) and value.closed:
        # Every `with open(…) as file` leaves one, which is not worth a warning.
        return rebuild.closed_file, ()
    if isinstance(value, enum.Enum) and not is_imported(type(value)):
        kind: Any = value._member_type_  # type: ignore[attr-defined]
        content = () if kind is object else kind.__getnewargs__(value)
        return with_attributes(rebuild.instance, (kind, type(value), content), vars(value))
    kind = type(value)
    is_own_error = isinstance(value, BaseException) and kind.__module__ == "__main__"
    if is_own_error and kind.__reduce__ is BaseException.__reduce__:
        # Pickle would call `__init__` with `args`, which often are not what it takes.
        attributes = {**vars(value), "args": value.args}
        return with_attributes(rebuild.instance, (kind, kind, ()), attributes)
    if kind.__reduce__ is collections.defaultdict.__reduce__ and hasattr(value, "__dict__"):
        # So it is with a subclass of this, as in a workbook. Its attributes would be lost too.
        state = ({**vars(value), "default_factory": value.default_factory}, dict(dict.items(value)))
        return rebuild.instance, (dict, kind, ()), state, None, None, rebuild.fill_dictionary
    for module, name in SINGLETONS:
        if getattr(sys.modules.get(module), name, None) is value:
            return getattr, (sys.modules[module], name)
    return NotImplemented


def with_attributes(make: object, arguments: tuple[object, ...], attributes: object) -> Any:
    """Attributes are set once the object exists, so they may refer back to it."""
    return make, arguments, attributes, None, None, rebuild.set_attributes


def reduce_function(function: types.FunctionType) -> Any:
    code, scope = function.__code__, function.__globals__
    attributes = {name: getattr(function, name) for name in FUNCTION_ATTRIBUTES}
    home: object = sys.modules.get(scope.get("__name__", ""))
    if getattr(home, "__dict__", None) is not scope:
        used = (name for part in (code, *sources.nested(code)) for name in part.co_names)
        home = {name: scope[name] for name in used if name in scope}
    return with_attributes(rebuild.function, (code, home, function.__closure__), attributes)


def reduce_code(code: types.CodeType) -> Any:
    """A snippet's code is stored as its text, which every version of Python can compile."""
    if text := sources.TEXTS.get(code.co_filename):
        place = (code.co_filename, text, code.co_name, code.co_firstlineno)
        namesakes = sources.namesakes(*place)
        if code in namesakes:
            return rebuild.code_from_source, (*place, namesakes.index(code))
    # Later formats depend on reference counts, and so would differ from one snapshot to the next.
    return rebuild.code_from_bytes, (importlib.util.MAGIC_NUMBER, marshal.dumps(code, 2))


def reduce_cell(cell: types.CellType) -> Any:
    try:
        return with_attributes(rebuild.cell, (), {"cell_contents": cell.cell_contents})
    except ValueError:
        return rebuild.cell, ()


def reduce_class(kind: type) -> Any:
    attributes = {
        name: value
        for name, value in vars(kind).items()
        if name not in NOT_CLASS_ATTRIBUTES
        and not (isinstance(value, types.MemberDescriptorType) and value.__objclass__ is kind)
    }
    early: dict[str, object] = {
        k: attributes[k] for k in ("__module__", "__slots__", "__orig_bases__") if k in attributes
    }
    early["__qualname__"] = kind.__qualname__
    arguments = (type(kind), kind.__name__, kind.__bases__, early)
    return with_attributes(rebuild.empty_class, arguments, attributes)


def reduce_cached_function(function: Any) -> Any:
    return rebuild.cached_function, (function.__wrapped__, function.cache_parameters())


def reduce_type_variable(variable: Any) -> Any:
    options = {k: getattr(variable, f"__{k}__") for k in ("bound", "covariant", "contravariant")}
    make = functools.partial(typing.TypeVar, **options)
    return make, (variable.__name__, *variable.__constraints__)


def reduce_view(view: object, method: str) -> Any:
    """A dictionary's view names its dictionary only to the garbage collector."""
    return getattr(dict, method), tuple(gc.get_referents(view))


REDUCERS: dict[type, Callable[[Any], Any]] = {
    types.FunctionType: reduce_function,
    types.CodeType: reduce_code,
    types.CellType: reduce_cell,
    CACHED_FUNCTION: reduce_cached_function,
    typing.TypeVar: reduce_type_variable,
    typing.NewType: lambda new: (typing.NewType, (new.__name__, new.__supertype__)),
    types.MappingProxyType: lambda proxy: (types.MappingProxyType, (dict(proxy),)),
    tools.Function: lambda function: (rebuild.tool, (function.__name__,)),
    property: lambda it: (property, (it.fget, it.fset, it.fdel, it.__doc__)),
    classmethod: lambda method: (classmethod, (method.__func__,)),
    staticmethod: lambda method: (staticmethod, (method.__func__,)),
    functools.cached_property: lambda it: with_attributes(
        functools.cached_property, (it.func,), {"attrname": it.attrname}
    ),
    type({}.keys()): lambda view: reduce_view(view, "keys"),
    type({}.values()): lambda view: reduce_view(view, "values"),
    type({}.items()): lambda view: reduce_view(view, "items"),
}
