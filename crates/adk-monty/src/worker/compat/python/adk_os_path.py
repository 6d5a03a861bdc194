"""The common parts of `os.path`."""

import os
import pathlib
from typing import Any

sep = "/"


def join(path: Any, *others: Any) -> str:
    joined: str = os.fspath(path)
    for other in [os.fspath(other) for other in others]:
        if other.startswith("/"):
            joined = other
        else:
            joined += other if not joined or joined.endswith("/") else "/" + other
    return joined


def split(path: Any) -> tuple[str, str]:
    head, slash, tail = os.fspath(path).rpartition("/")
    return head.rstrip("/") or head + slash, tail


def basename(path: Any) -> str:
    return split(path)[1]


def dirname(path: Any) -> str:
    return split(path)[0]


def splitext(path: Any) -> tuple[str, str]:
    path = os.fspath(path)
    if "." not in basename(path).lstrip("."):
        return path, ""
    stem, dot, extension = path.rpartition(".")
    return stem, dot + extension


def isabs(path: Any) -> bool:
    return bool(os.fspath(path).startswith("/"))


def normpath(path: Any) -> str:
    path = os.fspath(path)
    slashes = len(path) - len(path.lstrip("/"))
    parts: list[str] = []
    for part in path.split("/"):
        if part == ".." and parts and parts[-1] != "..":
            parts.pop()
        elif part not in ("", ".") and not (part == ".." and slashes):
            parts.append(part)
    return "/" * (slashes if slashes < 3 else 1) + "/".join(parts) or "."


def abspath(path: Any) -> str:
    return normpath(path if isabs(path) else join(pathlib.Path(".").resolve(), path))


def realpath(path: Any) -> str:
    return str(pathlib.Path(path).resolve())


def relpath(path: Any, start: Any = ".") -> str:
    target = [part for part in abspath(path).split("/") if part]
    origin = [part for part in abspath(start).split("/") if part]
    while target and origin and target[0] == origin[0]:
        target, origin = target[1:], origin[1:]
    return "/".join([".."] * len(origin) + target) or "."


def expanduser(path: Any) -> Any:
    """There is no home folder."""
    return os.fspath(path)


def exists(path: Any) -> bool:
    return path != "" and pathlib.Path(path).exists()


def isfile(path: Any) -> bool:
    return pathlib.Path(path).is_file()


def isdir(path: Any) -> bool:
    return path != "" and pathlib.Path(path).is_dir()


def islink(path: Any) -> bool:
    return pathlib.Path(path).is_symlink()


def getsize(path: Any) -> int:
    return os.stat(path).st_size


def getmtime(path: Any) -> float:
    return os.stat(path).st_mtime
