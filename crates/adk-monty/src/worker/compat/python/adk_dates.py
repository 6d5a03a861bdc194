"""Methods of dates and times that Monty lacks or gets wrong. Local time is UTC."""

import collections
import datetime
from typing import Any

from adk_strptime import strptime

_Week = collections.namedtuple("_Week", ["year", "week", "weekday"])
_Parts = collections.namedtuple(
    "_Parts", "tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst"
)
_MICROSECONDS = {
    "days": 86400 * 10**6,
    "seconds": 10**6,
    "microseconds": 1,
    "milliseconds": 1000,
    "minutes": 60 * 10**6,
    "hours": 3600 * 10**6,
    "weeks": 7 * 86400 * 10**6,
}


def _timedelta(*given: Any, **named: Any) -> datetime.timedelta:
    amounts = list(zip(_MICROSECONDS, given, strict=False)) + list(named.items())
    if not all([unit in _MICROSECONDS and isinstance(n, (int, float)) for unit, n in amounts]):
        return datetime.timedelta(*given, **named)
    whole = sum([int(n) * _MICROSECONDS[unit] for unit, n in amounts])
    fraction = sum([(n * 1 - int(n)) * _MICROSECONDS[unit] for unit, n in amounts])
    days, rest = divmod(whole + round(fraction), _MICROSECONDS["days"])
    return datetime.timedelta(days=days, microseconds=rest)


def with_fractions(function: Any) -> Any:
    """Monty's `timedelta` takes only integers."""
    return _timedelta if function is datetime.timedelta else function


def _toordinal(day: datetime.date) -> int:
    return (datetime.date(day.year, day.month, day.day) - datetime.date(1, 1, 1)).days + 1


def _isocalendar(day: datetime.date) -> Any:
    return _Week(*[int(part) for part in day.strftime("%G %V %u").split()])


def _timetuple(day: datetime.date) -> Any:
    clock = [getattr(day, name, 0) for name in ("hour", "minute", "second")]
    parts = [day.year, day.month, day.day] + clock + [day.weekday(), int(day.strftime("%j")), -1]
    return _Parts(*parts)


def _strftime(moment: Any, format: str) -> Any:
    """Monty's `%f` has nine digits."""
    fraction = f"{getattr(moment, 'microsecond', 0):06}"
    return moment.strftime("%%".join([part.replace("%f", fraction) for part in format.split("%%")]))


def _astimezone(moment: datetime.datetime, tz: Any = datetime.timezone.utc) -> datetime.datetime:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=datetime.timezone.utc)
    epoch = datetime.datetime(1970, 1, 1, tzinfo=tz)
    return epoch + (aware - epoch)


def _fromtimestamp(timestamp: float, tz: Any = None) -> datetime.datetime:
    moment = datetime.datetime(1970, 1, 1) + _timedelta(seconds=timestamp)
    return moment if tz is None else _astimezone(moment, tz)


def _fromordinal(ordinal: int) -> datetime.datetime:
    return datetime.datetime(1, 1, 1) + datetime.timedelta(days=ordinal - 1)


def _combine(date: datetime.date, time: datetime.time) -> datetime.datetime:
    clock = (time.hour, time.minute, time.second, time.microsecond)
    return datetime.datetime(date.year, date.month, date.day, *clock, tzinfo=time.tzinfo)


# A call comes here only if `DATES` in `expressions.rs` has its name.
_OF_INSTANCES: dict[str, Any] = {
    "astimezone": _astimezone,
    "isocalendar": _isocalendar,
    "strftime": _strftime,
    "timetuple": _timetuple,
    "toordinal": _toordinal,
}
_OF_DATETIME: dict[str, Any] = {
    "combine": _combine,
    "fromordinal": _fromordinal,
    "fromtimestamp": _fromtimestamp,
    "strptime": strptime,
    "utcfromtimestamp": _fromtimestamp,
}


def find(owner: Any, name: str) -> Any:
    """Returns `owner.name`."""
    if name in _OF_DATETIME:
        if owner is datetime.datetime:
            return _OF_DATETIME[name]
        if owner is datetime.date:
            return lambda *given: _OF_DATETIME[name](*given).date()
    elif isinstance(owner, (datetime.date, datetime.time)):
        return lambda *given, **named: _OF_INSTANCES[name](owner, *given, **named)
    elif owner is datetime.datetime or owner is datetime.date:
        return _OF_INSTANCES[name]
    return getattr(owner, name)
