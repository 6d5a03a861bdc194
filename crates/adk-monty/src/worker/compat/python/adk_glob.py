"""`glob.glob`."""

import os
import re
from typing import Any

from adk_os_path import exists, isdir, islink, join


def _expression(pattern: str) -> str:
    parts = []
    for token in re.findall(r"\[!?\]?[^\]]*\]|.", pattern, re.DOTALL):
        if len(token) > 2:
            members = [c if c == "-" else re.escape(c) for c in token[1:-1].removeprefix("!")]
            parts.append(("[^" if token[1] == "!" else "[") + "".join(members) + "]")
        else:
            parts.append({"*": ".*", "?": "."}.get(token, re.escape(token)))
    return "".join(parts)


def _below(folder: str, parts: list[str], recursive: bool, hidden: bool) -> list[str]:
    if not parts:
        return [folder] if exists(folder) else []
    if not isdir(folder or "."):
        return []
    part, rest = parts[0], parts[1:]
    if not re.search(r"[*?\[]", part):
        return _below(join(folder, part), rest, recursive, hidden)
    expression, found = _expression(part), []
    descends = recursive and part == "**"
    if descends and rest:
        found = _below(folder, rest, recursive, hidden)
    for name in os.listdir(folder or "."):
        if re.fullmatch(expression, name, re.DOTALL) and (
            hidden or name[0] != "." or part[0] == "."
        ):
            path = join(folder, name)
            if not rest:
                found.append(path)
            if descends and not islink(path):
                found.extend(_below(path, parts, recursive, hidden))
            elif rest:
                found.extend(_below(path, rest, recursive, hidden))
    return found


def glob(pathname: Any, *, recursive: bool = False, include_hidden: bool = False) -> list[str]:
    parts = os.fspath(pathname).split("/")
    if len(parts) > 1 and not parts[0]:
        # The root can't be listed, so the search starts at the last folder that is spelt out.
        plain = re.sub(r"/[^/]*([*?\[].*)?$", "", "/".join(parts), count=1)
        return _below(plain or "/", parts[plain.count("/") + 1 :], recursive, include_hidden)
    return _below("", parts, recursive, include_hidden)
