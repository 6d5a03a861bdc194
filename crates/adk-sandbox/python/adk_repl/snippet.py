"""Runs one snippet, and says how it ended."""

import ast
import inspect
import os
import sys
import traceback
from collections.abc import Coroutine
from types import CodeType
from typing import Any

from . import sources, values
from .channel import Message
from .state import State

MAX_TRACEBACK_CHARS = 16_000
OWN_FOLDER = os.path.dirname(__file__)


def run(order: Message, state: State) -> Message:
    try:
        name = f"<snippet {order['number']}>"
        tree = sources.parse(name, order["code"])
        state.note_imports(tree)
        value = evaluate(split(tree, name), state.variables)
        if value is None:
            return {}
        return {"output": values.result(value, order["result_bytes"])}
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return {}
        return {"traceback": describe(error), "symptom": symptom(error)}


def split(tree: ast.Module, name: str) -> list[CodeType]:
    """Compiles the statements, and apart from them a last expression."""
    if not tree.body or not isinstance(last := tree.body[-1], ast.Expr):
        return [sources.build(tree, name)]
    statements = ast.Module(tree.body[:-1], [])
    expression = ast.Expression(last.value)
    return [sources.build(statements, name), sources.build(expression, name)]


def evaluate(parts: list[CodeType], variables: dict[str, Any]) -> object:
    # Code that does not await runs outside any loop, so that it may call `asyncio.run`.
    if any(part.co_flags & inspect.CO_COROUTINE for part in parts):
        return run_to_the_end(evaluate_awaiting(parts, variables))
    return [eval(part, variables) for part in parts][-1]


async def evaluate_awaiting(parts: list[CodeType], variables: dict[str, Any]) -> object:
    value = None
    for part in parts:
        value = eval(part, variables)
        if part.co_flags & inspect.CO_COROUTINE:
            value = await value
    return value


def run_to_the_end(code: Coroutine[Any, Any, object]) -> object:
    """Lets every task end, so that a failure in `gather` drops none of the others halfway."""
    import asyncio

    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(code)
    finally:
        while tasks := asyncio.all_tasks(loop):
            loop.run_until_complete(asyncio.wait(tasks))
        loop.close()


def describe(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith(OWN_FOLDER)]
    while frames and not sources.is_snippet(frames[0].filename):
        del frames[0]
    # Of the frames inside libraries, only the one that raised helps to mend the snippet.
    report.stack[:] = [
        frame
        for frame in frames
        if frame is frames[-1] or not frame.filename.startswith((sys.prefix, sys.base_prefix))
    ]
    if report.__cause__ and not any(sources.is_snippet(f.filename) for f in report.__cause__.stack):
        report.__cause__ = None
    text = "".join(report.format())
    if len(text) > MAX_TRACEBACK_CHARS:
        half = MAX_TRACEBACK_CHARS // 2
        return f"{text[:half]}\n…\n{text[-half:]}"
    return text


def symptom(error: BaseException) -> str:
    """Returns the words by which the host can tell that the kernel enforced a limit."""
    if isinstance(error, MemoryError):
        return "MemoryError"
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return os.strerror(error.errno)
    if type(error) is RuntimeError and str(error) == "can't start new thread":
        return str(error)
    return ""
