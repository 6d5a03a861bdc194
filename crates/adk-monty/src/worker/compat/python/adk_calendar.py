"""The common parts of `calendar`."""

import datetime

month_name = [""] + [datetime.date(2001, month, 1).strftime("%B") for month in range(1, 13)]
month_abbr = [name[:3] for name in month_name]
day_name = [datetime.date(2001, 1, day).strftime("%A") for day in range(1, 8)]
day_abbr = [name[:3] for name in day_name]


def isleap(year: int) -> bool:
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


def weekday(year: int, month: int, day: int) -> int:
    return datetime.date(year, month, day).weekday()


def monthrange(year: int, month: int) -> tuple[int, int]:
    lengths = [31, 29 if isleap(year) else 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
    return weekday(year, month, 1), lengths[month - 1]
