"""More of `os`."""

import os
from typing import Any

import adk_os_path

path = adk_os_path


def getcwd() -> str:
    return path.abspath(".")


def walk(top: Any) -> Any:
    top = os.fspath(top)
    if not path.isdir(top):
        return iter([])
    names = os.listdir(top)
    folders = [name for name in names if path.isdir(path.join(top, name))]
    found = [(top, folders, [name for name in names if name not in folders])]
    for folder in [path.join(top, name) for name in folders]:
        if not path.islink(folder):
            found.extend(walk(folder))
    return iter(found)
