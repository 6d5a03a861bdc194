"""Arithmetic on large integers, with one rounding at the end."""

import math


def bit_length(number: int) -> int:
    return len(bin(abs(number))) - 2 if number else 0


def square_root(number: int) -> int:
    """Returns the root, rounded down."""
    if number < 2**62:
        return math.isqrt(number)
    root = 1 << (bit_length(number) + 1) // 2
    while (better := (root + number // root) >> 1) < root:
        root = better
    return root


def divide(top: int, bottom: int) -> float:
    """Returns the float that is nearest to the quotient. `bottom` is positive."""
    shift = 58 - bit_length(top) + bit_length(bottom)
    quotient, rest = divmod(abs(top) << max(shift, 0), bottom << max(-shift, 0))
    # The lowest bit records a remainder, so that a near tie is not rounded as a tie.
    nearest = math.ldexp(float(quotient | (1 if rest else 0)), -shift)
    return -nearest if top < 0 else nearest


def root_of_quotient(top: int, bottom: int) -> float:
    """Returns the float that is nearest to the square root of the quotient."""
    shift = 58 - (bit_length(top) - bit_length(bottom)) // 2
    top, bottom = top << max(2 * shift, 0), bottom << max(-2 * shift, 0)
    root = square_root(top // bottom)
    return math.ldexp(float(root | (0 if root * root * bottom == top else 1)), -shift)


def as_integers(numbers: list[float]) -> tuple[list[int], int]:
    """Returns the numerators of finite numbers over one denominator, and the denominator."""
    parts = [(n, 53) if isinstance(n, int) else math.frexp(n) for n in numbers]
    lowest = min([53] + [exponent for _, exponent in parts])
    tops = [
        (+digits if isinstance(digits, int) else int(digits * 2.0**53)) << (exponent - lowest)
        for digits, exponent in parts
    ]
    return tops, 1 << (53 - lowest)


def not_finite(numbers: list[float]) -> list[float]:
    return [n for n in numbers if not isinstance(n, int) and not math.isfinite(n)]
