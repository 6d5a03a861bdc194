"""More of `dataclasses`: `field` with a default, and conversions."""

import dataclasses
from typing import Any


class _Field:
    def __init__(self, make: Any) -> None:
        self.make = make


def field(*, default: Any = None, default_factory: Any = None) -> Any:
    return default if default_factory is None else _Field(default_factory)


def _initialiser(cls: Any) -> Any:
    names = list(cls.__annotations__)

    def initialise(self: Any, *given: Any, **named: Any) -> None:
        if len(given) > len(names) or set(named).difference(names[len(given) :]):
            raise TypeError(f"{cls.__name__}() takes only {', '.join(names)}, each once")
        named.update(dict(zip(names, given, strict=False)))
        for name in names:
            if name not in named and not hasattr(cls, name):
                raise TypeError(f"{cls.__name__}() is missing the argument {name!r}")
            value = named[name] if name in named else getattr(cls, name)
            object.__setattr__(self, name, value.make() if isinstance(value, _Field) else value)

    return initialise


def dataclass(cls: Any = None, **options: Any) -> Any:
    if cls is None:
        return lambda cls: dataclass(cls, **options)
    defaults = [getattr(cls, name, None) for name in cls.__annotations__]
    if any([isinstance(default, _Field) for default in defaults]) and not hasattr(cls, "__init__"):
        cls.__init__ = _initialiser(cls)
    return dataclasses.dataclass(**options)(cls)


def _values(instance: Any) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return asdict(value)
    if type(value) in (list, tuple):
        return type(value)([_plain(item) for item in value])
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value


def asdict(obj: Any) -> Any:
    return _plain(_values(obj))


def replace(obj: Any, /, **changes: Any) -> Any:
    return type(obj)(**{**_values(obj), **changes})
