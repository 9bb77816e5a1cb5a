"""Finds the functions, loops and docstrings of a Python file."""

import ast
import warnings
from functools import lru_cache
from typing import NamedTuple

MODULE = "<module>"
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Function(NamedTuple):
    name: str
    """The name with its classes and outer functions, such as 'Parser.run.step'."""
    lines: range


class Outline(NamedTuple):
    functions: tuple[Function, ...]
    """All functions. An outer function comes before those inside it."""
    looped: frozenset[int]
    """The lines in the body of a loop, or in a comprehension."""
    prose: frozenset[int] = frozenset()
    """The lines of docstrings."""

    def function_at(self, line: int) -> str:
        """Returns the name of the innermost function that holds the line."""
        return next((function.name for function in reversed(self.functions) if line in function.lines), MODULE)


@lru_cache(maxsize=512)
def outline(text: str) -> Outline:
    """Returns the outline of a source text. It is empty if this version of Python cannot parse the text."""
    functions: list[Function] = []
    looped: set[int] = set()
    prose: set[int] = set()

    def visit(node: ast.AST, prefix: str) -> None:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(part.lineno for part in (node, *node.decorator_list))
            functions.append(Function(prefix + node.name, range(first, (node.end_lineno or first) + 1)))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            prefix += f"{node.name}."
        elif isinstance(node, _LOOPS):
            looped.update(range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1))
        elif isinstance(node, _COMPREHENSIONS):
            looped.update(range(node.lineno, (node.end_lineno or 0) + 1))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            prose.update(range(node.lineno, (node.end_lineno or 0) + 1))
        for child in ast.iter_child_nodes(node):
            visit(child, prefix)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            visit(ast.parse(text), "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Outline((), frozenset())
    return Outline(tuple(functions), frozenset(looped), frozenset(prose))
