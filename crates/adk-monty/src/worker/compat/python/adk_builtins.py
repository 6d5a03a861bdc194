"""Built-ins that Monty lacks or gets wrong. Code sees each without its last `_`."""

import math
from typing import Any

from adk_rust import evaluate

IOError_ = OSError


def sum_(iterable: Any, /, start: Any = 0) -> Any:
    items = iterable if isinstance(iterable, (list, tuple, range)) else list(iterable)
    try:
        return sum(items, start)
    except TypeError:
        numbers = [+item if isinstance(item, bool) else item for item in items]
        return sum(numbers, +start if isinstance(start, bool) else start)


def round_(number: Any, ndigits: int | None = None) -> Any:
    """Monty scales a float before it rounds, which makes 2.68 of 2.675 (2.67499…).

    It does not round an integer of over 64 bits at all.
    """
    if isinstance(number, int) and abs(number) >= 2**63:
        unit = 10 ** max(-(ndigits or 0), 0)
        units, rest = divmod(number, unit)
        return (units + (1 if 2 * rest + units % 2 > unit else 0)) * unit
    if isinstance(number, float) and isinstance(ndigits, int):
        if 0 < ndigits < 300 and math.isfinite(number):
            return float(f"{number:.{ndigits}f}")
    return round(number, ndigits)


def pow_(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return pow(base, exp)
    if exp >= 0:
        return pow(base, exp, mod)
    rest, next_rest, inverse, next_inverse = base % abs(mod), abs(mod), 1, 0
    while next_rest:
        times = rest // next_rest
        rest, next_rest = next_rest, rest - times * next_rest
        inverse, next_inverse = next_inverse, inverse - times * next_inverse
    if rest != 1:
        raise ValueError("base is not invertible for the given modulus")
    return pow(inverse % mod, -exp, mod)


def format_(value: Any, spec: str = "") -> str:
    return f"{value:{spec}}"


def callable_(value: Any) -> bool:
    return type(value).__name__ in ("function", "builtin_function_or_method", "type", "partial")


def eval_(expression: str, outer: Any = None, inner: Any = None) -> Any:
    names = {**(outer or {}), **(inner or {})}
    names.pop("__builtins__", None)
    return evaluate(expression.strip(), names)
