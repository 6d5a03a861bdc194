"""Shows a matplotlib figure by saving it in the working folder."""

import functools
import itertools
import os
import sys
import weakref
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

PYPLOT = "matplotlib.pyplot"
MAX_FIGURES = 20
WORK = Path.cwd()

# The figures that the code saved itself, which need no second file.
saved: weakref.WeakSet[Any] = weakref.WeakSet()
notes: list[str] = []


class PyplotFinder:
    """Adapts pyplot when it is imported. A backend would not do, since code may choose another."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, _: object = None, /
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == PYPLOT else None
        if spec is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_adapt(module: object) -> None:
            execute(module)
            adapt(module)

        loader.exec_module = execute_and_adapt
        return spec


def adapt(pyplot: Any) -> None:
    save = pyplot.Figure.savefig

    @functools.wraps(save)
    def savefig(figure: Any, fname: Any, **options: Any) -> None:
        save(figure, fname, **options)
        target = getattr(fname, "name", None) if hasattr(fname, "write") else fname
        if isinstance(target, str | os.PathLike) and Path(target).resolve().is_relative_to(WORK):
            saved.add(figure)
            if is_blank(figure):
                notes.append(
                    f"{os.fspath(target)!r:.100} is blank: show() and the end of a call close "
                    "every figure. Draw and save in one call."
                )

    pyplot.Figure.savefig = savefig
    pyplot.show = functools.wraps(pyplot.show)(lambda *_, **__: show(pyplot))


def is_blank(figure: Any) -> bool:
    """Every figure has its background."""
    return len(figure.get_children()) == 1


def show(pyplot: Any) -> None:
    figures = map(pyplot.figure, pyplot.get_fignums())
    unsaved = [figure for figure in figures if figure not in saved and not is_blank(figure)]
    paths = (WORK / f"figure-{number}.png" for number in itertools.count(1))
    try:
        for figure in unsaved[:MAX_FIGURES]:
            figure.savefig(next(path for path in paths if not path.exists()), bbox_inches="tight")
    finally:
        pyplot.close("all")
    if len(unsaved) > MAX_FIGURES:
        notes.append(f"Only {MAX_FIGURES} of {len(unsaved)} open figures were saved.")


def save_open() -> list[str]:
    """Saves and closes what a snippet left open, and returns what the model should know."""
    if pyplot := sys.modules.get(PYPLOT):
        try:
            show(pyplot)
        except Exception as error:
            notes.append(f"An open figure could not be saved: {error!r:.300}")
    told = notes.copy()
    notes.clear()
    return told
