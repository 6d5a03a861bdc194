"""More of `json`: files, and `default`."""

import json
from typing import Any


def _plain(value: Any, default: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item, default) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, default) for item in value]
    if value is None or isinstance(value, (str, int, float)):
        return value
    return _plain(default(value), default)


def dumps(obj: Any, *, default: Any = None, **options: Any) -> str:
    return json.dumps(obj if default is None else _plain(obj, default), **options)


def dump(obj: Any, fp: Any, **options: Any) -> None:
    fp.write(dumps(obj, **options))


def load(fp: Any) -> Any:
    return json.loads(fp.read())
