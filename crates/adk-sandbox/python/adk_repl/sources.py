"""The text of snippets, for tracebacks and for storing the functions that they define."""

import ast
import functools
import linecache
from collections.abc import Iterator
from types import CodeType

TEXTS: dict[str, str] = {}


def is_snippet(filename: str) -> bool:
    return filename.startswith("<snippet ")


def parse(filename: str, text: str) -> ast.Module:
    TEXTS[filename] = text
    linecache.cache[filename] = (len(text), None, [f"{s}\n" for s in text.split("\n")], filename)
    return ast.parse(text, filename)


def build(tree: ast.Module | ast.Expression, filename: str) -> CodeType:
    mode = "exec" if isinstance(tree, ast.Module) else "eval"
    code: CodeType = compile(tree, filename, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    return code


def namesakes(filename: str, text: str, name: str, line: int) -> list[CodeType]:
    """Returns the functions of this name that start on this line. Lambdas can share both."""
    everything = definitions(filename, text)
    return [code for code in everything if (code.co_name, code.co_firstlineno) == (name, line)]


@functools.lru_cache(maxsize=256)
def definitions(filename: str, text: str) -> list[CodeType]:
    return list(nested(build(parse(filename, text), filename)))


def nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested(constant)
