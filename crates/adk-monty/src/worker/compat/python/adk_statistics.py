"""The common parts of `statistics`. Sums are exact, as CPython's are."""

import collections
import math
from typing import Any

from adk_exact import as_integers, divide, not_finite, root_of_quotient
from adk_math import fsum, log

StatisticsError = ValueError
_Regression = collections.namedtuple("_Regression", ["slope", "intercept"])


def _points(data: Any, least: int, name: str) -> list[Any]:
    points = list(data)
    if len(points) < least:
        count = "one data point" if least == 1 else "two data points"
        raise ValueError(f"{name} requires at least {count}")
    return points


def _quotient(top: int, bottom: int, points: list[Any]) -> float:
    """Integers give an integer where there is no remainder."""
    if top % bottom == 0 and all([isinstance(point, int) for point in points]):
        return top // bottom
    return divide(top, bottom)


def mean(data: Any) -> float:
    points = _points(data, 1, "mean")
    if special := not_finite(points):
        return sum(special)
    tops, bottom = as_integers(points)
    return _quotient(sum(tops), bottom * len(points), points)


def fmean(data: Any, weights: Any = None) -> float:
    points = _points(data, 1, "fmean")
    if weights is None:
        return fsum(points) / len(points)
    weights = list(weights)
    return fsum([p * w for p, w in zip(points, weights, strict=True)]) / fsum(weights)


def geometric_mean(data: Any) -> float:
    return math.exp(fmean([log(point) for point in _points(data, 1, "geometric_mean")]))


def harmonic_mean(data: Any) -> Any:
    points = _points(data, 1, "harmonic_mean")
    if min(points) < 0:
        raise ValueError("harmonic mean does not support negative values")
    if len(points) == 1 or 0 in points:
        return points[0] if len(points) == 1 else 0
    tops, bottom = as_integers([1 / point for point in points])
    return divide(len(points) * bottom, sum(tops))


def median_low(data: Any) -> Any:
    points = sorted(_points(data, 1, "median"))
    return points[(len(points) - 1) // 2]


def median_high(data: Any) -> Any:
    points = sorted(_points(data, 1, "median"))
    return points[len(points) // 2]


def median(data: Any) -> Any:
    points = sorted(_points(data, 1, "median"))
    middle = len(points) // 2
    return points[middle] if len(points) % 2 else (points[middle - 1] + points[middle]) / 2


def multimode(data: Any) -> list[Any]:
    counts = collections.Counter(list(data))
    most = max(counts.values(), default=0)
    return [value for value, count in counts.items() if count == most]


def mode(data: Any) -> Any:
    return multimode(_points(data, 1, "mode"))[0]


def _spread(data: Any, centre: float | None, lost: int, root: bool) -> float:
    """`lost` is the number of degrees of freedom that a sample loses."""
    points = _points(data, 1 + lost, "stdev" if root else "variance")
    if special := not_finite(points):
        return abs(sum(special))
    count = len(points)
    if centre is not None:
        points = [(point - centre) * (point - centre) for point in points]
    tops, unit = as_integers(points)
    if centre is None:
        top = count * sum([each * each for each in tops]) - sum(tops) ** 2
        bottom = count * (count - lost) * unit * unit
    else:
        top, bottom = sum(tops), (count - lost) * unit
    return root_of_quotient(top, bottom) if root else _quotient(top, bottom, points)


def variance(data: Any, xbar: float | None = None) -> float:
    return _spread(data, xbar, 1, False)


def pvariance(data: Any, mu: float | None = None) -> float:
    return _spread(data, mu, 0, False)


def stdev(data: Any, xbar: float | None = None) -> float:
    return _spread(data, xbar, 1, True)


def pstdev(data: Any, mu: float | None = None) -> float:
    return _spread(data, mu, 0, True)


def quantiles(data: Any, *, n: int = 4, method: str = "exclusive") -> list[float]:
    if n < 1 or method not in ("exclusive", "inclusive"):
        raise ValueError("n must be at least 1, and method 'exclusive' or 'inclusive'")
    points = sorted(_points(data, 2, "quantiles"))
    cuts = []
    for cut in range(1, n):
        # The cut's place among the points, in n-ths of an index.
        place = cut * (len(points) - 1) if method == "inclusive" else cut * (len(points) + 1) - n
        below = min(max(place // n, 0), len(points) - 2)
        share = place - below * n
        cuts.append((points[below] * (n - share) + points[below + 1] * share) / n)
    return cuts


def _comoment(x: Any, y: Any) -> float:
    if len(x) != len(y) or len(x) < 2:
        raise ValueError("both inputs must have the same number of data points, at least two")
    x_mean, y_mean = fmean(x), fmean(y)
    return fsum([(a - x_mean) * (b - y_mean) for a, b in zip(x, y, strict=True)])


def covariance(x: Any, y: Any) -> float:
    return _comoment(x, y) / (len(x) - 1)


def correlation(x: Any, y: Any) -> float:
    scale = math.sqrt(_comoment(x, x) * _comoment(y, y))
    if not scale:
        raise ValueError("at least one of the inputs is constant")
    return _comoment(x, y) / scale


def linear_regression(x: Any, y: Any) -> Any:
    if not _comoment(x, x):
        raise ValueError("x is constant")
    slope = _comoment(x, y) / _comoment(x, x)
    return _Regression(slope, fmean(y) - slope * fmean(x))
