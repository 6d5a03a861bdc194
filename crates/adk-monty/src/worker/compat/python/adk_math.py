"""The rest of `math`, and integers of over 64 bits."""

import math
from typing import Any

from adk_exact import as_integers, bit_length, divide, not_finite, root_of_quotient, square_root


def _require_counts(*numbers: Any) -> None:
    for number in numbers:
        if not isinstance(number, int):
            raise TypeError(f"'{type(number).__name__}' object cannot be interpreted as an integer")
        if number < 0:
            raise ValueError("the argument must be a non-negative integer")


def _is_large(number: Any) -> bool:
    return isinstance(number, int) and not -(2**63) <= number < 2**63


def prod(numbers: Any, *, start: Any = 1) -> Any:
    for number in numbers:
        start = start * number
    return start


def fsum(numbers: Any) -> float:
    numbers = list(numbers)
    if special := not_finite(numbers):
        return sum(special)
    tops, bottom = as_integers(numbers)
    return divide(sum(tops), bottom)


def hypot(*sides: float) -> float:
    if special := not_finite(list(sides)):
        return math.inf if any([math.isinf(side) for side in special]) else math.nan
    tops, bottom = as_integers(list(sides))
    return root_of_quotient(sum([top * top for top in tops]), bottom * bottom)


def dist(first: Any, second: Any) -> float:
    return hypot(*[a - b for a, b in zip(first, second, strict=True)])


def factorial(n: int) -> Any:
    _require_counts(n)
    return prod(range(2, +n + 1))


def perm(n: int, k: int | None = None) -> Any:
    k = n if k is None else k
    _require_counts(n, k)
    return prod([n - i for i in range(k)]) if k <= n else 0


def comb(n: int, k: int) -> Any:
    _require_counts(n, k)
    return perm(n, min(k, n - k)) // factorial(min(k, n - k)) if k <= n else 0


def isqrt(n: int) -> int:
    _require_counts(n)
    return square_root(n)


def gcd(*numbers: int) -> int:
    try:
        return math.gcd(*numbers)
    except (TypeError, OverflowError):
        _require_counts(*[abs(number) for number in numbers])
    result = 0
    for number in numbers:
        while number:
            result, number = number, result % number
    return abs(result)


def lcm(*numbers: int) -> int:
    result = 1
    for number in numbers:
        result = abs(result * number) // (gcd(result, number) or 1)
    return result


def sqrt(x: float) -> float:
    try:
        return math.sqrt(x)
    except TypeError:
        if not _is_large(x):
            raise
    return math.sqrt(divide(int(x), 1))


def _logarithm(function: Any, x: Any) -> Any:
    if not _is_large(x):
        return function(x)
    bits = bit_length(x)
    if bits < 1024:
        return function(divide(x, 1))
    return function(divide(x, 1 << bits)) + function(2.0) * bits


def log(x: float, base: float | None = None) -> Any:
    natural = _logarithm(math.log, x)
    return natural if base is None else natural / _logarithm(math.log, base)


def log2(x: float) -> Any:
    return _logarithm(math.log2, x)


def log10(x: float) -> Any:
    return _logarithm(math.log10, x)


def floor(x: float) -> int:
    return +x if isinstance(x, int) else math.floor(x)


def ceil(x: float) -> int:
    return +x if isinstance(x, int) else math.ceil(x)
