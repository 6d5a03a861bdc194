"""`datetime.strptime`. Monty's takes `24` for `%Y` as the year 24, and wants a whole date."""

import datetime
import re
from typing import Any

from adk_calendar import day_abbr, day_name, month_abbr, month_name

_FIELDS = {
    "Y": r"\d\d\d\d",
    "y": r"\d\d",
    "m": r"1[0-2]|0?[1-9]",
    "d": r"3[01]|[12]\d|[0 ]?[1-9]",
    "j": r"36[0-6]|3[0-5]\d|[12]\d\d|0?[1-9]\d|0?0?[1-9]",
    "H": r"2[0-3]|[01]?\d",
    "I": r"1[0-2]|0?[1-9]",
    "M": r"[0-5]?\d",
    "S": r"[0-5]?\d",
    "f": r"\d{1,6}",
    "p": "am|pm",
    "B": "|".join(month_name[1:]),
    "b": "|".join(month_abbr[1:]),
    "A": "|".join(day_name),
    "a": "|".join(day_abbr),
    "z": r"[+-]\d\d:?[0-5]\d|Z",
    "Z": "UTC|GMT",
}
_compiled: dict[str, Any] = {}


def _compile(layout: str) -> Any:
    """Returns `None` for a layout with a rare directive, which is left to Monty."""
    parts = []
    for token in re.findall(r"%.?|\s+|.", layout):
        if token[0] != "%" or token == "%%":
            parts.append(r"\s+" if token.isspace() else re.escape(token[0]))
        elif token[1:] in _FIELDS:
            parts.append(f"(?P<{token[1]}>{_FIELDS[token[1]]})")
        else:
            return None
    return re.compile("".join(parts), re.IGNORECASE)


def _zone(text: str | None) -> datetime.timezone | None:
    if text is None:
        return None
    minutes = 0 if len(text) == 1 else int(text[1:3]) * 60 + int(text[-2:])
    return datetime.timezone(datetime.timedelta(minutes=-minutes if text[0] == "-" else minutes))


def strptime(text: str, layout: str) -> datetime.datetime:
    if not isinstance(text, str):
        raise TypeError(f"strptime() argument 1 must be str, not {type(text).__name__}")
    if layout not in _compiled:
        _compiled[layout] = _compile(layout)
    if _compiled[layout] is None:
        return datetime.datetime.strptime(text, layout)
    match = _compiled[layout].match(text)
    if match is None:
        raise ValueError(f"time data {text!r} does not match format {layout!r}")
    if match.end() < len(text):
        raise ValueError(f"unconverted data remains: {text[match.end() :]}")
    found = match.groupdict()
    year, month, hour = int(found.get("Y", 1900)), int(found.get("m", 1)), int(found.get("H", 0))
    if "y" in found:
        year = 1969 + (int(found["y"]) - 69) % 100
    if name := found.get("B") or found.get("b"):
        month = month_abbr.index(name[:3].title())
    if "I" in found:
        hour = int(found["I"]) % 12 + (12 if found.get("p", "").lower() == "pm" else 0)
    day, minute, second = int(found.get("d", 1)), int(found.get("M", 0)), int(found.get("S", 0))
    fraction, zone = int(found.get("f", "").ljust(6, "0")), _zone(found.get("z"))
    moment = datetime.datetime(year, month, day, hour, minute, second, fraction, tzinfo=zone)
    if "j" in found:
        return moment.replace(month=1, day=1) + datetime.timedelta(days=int(found["j"]) - 1)
    return moment
