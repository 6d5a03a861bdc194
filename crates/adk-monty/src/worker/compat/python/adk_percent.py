"""Formatting with `%`."""

import re
from typing import Any

_FIELD = re.compile(r"%(?:\(([^)]*)\))?([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(.?)|[^%]+", re.DOTALL)


def _convert(value: Any, flags: str, width: int, precision: int | None, kind: str) -> str:
    left = "-" in flags or width < 0
    if kind in "src":
        if kind == "c" and isinstance(value, int):
            value = chr(value)
        text = (repr(value) if kind == "r" else str(value))[:precision]
        return text.ljust(abs(width)) if left else text.rjust(width)
    if kind not in "diuxXoeEfFgG":
        raise ValueError(f"unsupported format character {kind!r}")
    if not isinstance(value, (int, float)):
        raise TypeError(f"%{kind} format: a real number is required, not {type(value).__name__}")
    sign = ("+" if "+" in flags else " " if " " in flags else "") + ("#" if "#" in flags else "")
    if kind in "eEfFgG":
        value, digits = value * 1.0, f".{6 if precision is None else precision}"
    else:
        value, kind, digits = int(value) if kind in "diu" else +value, kind.strip("diu") or "d", ""
        if precision:
            prefix = len(f"{value:{sign}{kind}}") - len(f"{abs(value):{kind}}")
            text = f"{value:{sign}0{precision + prefix}{kind}}"
            return text.ljust(abs(width)) if left else text.rjust(width)
    layout = "<" + sign if left else sign + ("0" if "0" in flags else "")
    return f"{value:{layout}{abs(width) or ''}{digits}{kind}}"


def percent(template: Any, values: Any) -> Any:
    if not isinstance(template, str):
        return template % values
    unused = list(values) if isinstance(values, tuple) else [values]

    def take() -> Any:
        if not unused:
            raise TypeError("not enough arguments for format string")
        return unused.pop(0)

    def count(digits: str) -> Any:
        return take() if digits == "*" else int(digits or 0)

    parts = []
    for field in _FIELD.finditer(template):
        name, flags, width, precision, kind = field.groups()
        if kind is None or kind == "%":
            parts.append(kind or field.group())
        elif not kind:
            raise ValueError("incomplete format")
        else:
            columns, digits = count(width), None if precision is None else count(precision)
            value = take() if name is None else values[name]
            parts.append(_convert(value, flags, columns, digits, kind))
    if unused and not isinstance(values, (dict, list)):
        raise TypeError("not all arguments converted during string formatting")
    return "".join(parts)
