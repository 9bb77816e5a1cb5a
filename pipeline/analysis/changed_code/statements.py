"""Finds the changed statements of a Python file.

Comments, docstrings, layout and the order of functions do not count.
"""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from pipeline.model.changed_code import ChangedLine, Span
from pipeline.model.outline import MODULE

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_COMPILING_DECORATOR = re.compile(r"jit|vectorize|cfunc|script|kernel|compile|stencil|intrinsic|overload|\.func\b")
_Node = ast.stmt | ast.ExceptHandler | ast.match_case


@dataclass(frozen=True)
class _Statement:
    """A simple statement, or the header of a compound one."""

    node: _Node
    key: tuple[str, ...]
    """What is compared: the statement's syntax, and the kinds of block around it.

    So moving it into a loop is a change.
    """
    span: Span
    block: int
    """Identifies the block that holds the statement, such as the body of one loop."""
    header: "_Statement | None"
    """The compound statement, such as an `if`, that holds this one. None at the top level of a scope."""
    inner: "_Scope | None" = None
    """If the statement defines a function or class, the scope of that function or class."""


@dataclass
class _Scope:
    name: str
    """The name with those of the enclosing classes and functions, such as 'Parser.run'."""
    span: Span
    may_be_compiled: bool = False
    statements: list[_Statement] = field(default_factory=list)


def changed_lines(old_source: bytes, new_source: bytes) -> list[ChangedLine] | None:
    """Returns the statements that were added, edited or deleted.

    None if this Python cannot parse one of the sources.
    """
    try:
        old, new = _Parsed(old_source), _Parsed(new_source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    edited: list[tuple[_Scope, _Statement]] = []
    deletions: list[ChangedLine] = []
    for name, scope in new.scopes.items():
        before = old.scopes[name].statements if name in old.scopes else []
        old_keys, new_keys = ([statement.key for statement in side] for side in (before, scope.statements))
        # `autojunk` makes the matcher miss some matches of frequent lines, but without it a long scope takes minutes.
        blocks = SequenceMatcher(None, old_keys, new_keys, autojunk=len(before) > 2000).get_matching_blocks()
        kept = {id(before[i + n]): scope.statements[j + n] for i, j, count in blocks for n in range(count)}
        unchanged = set(map(id, kept.values()))
        edited += [(scope, statement) for statement in scope.statements if id(statement) not in unchanged]
        deletions += _deletions(before, scope, kept, unchanged, new)
    old_imports = {binding for statement in old.statements() for binding in _bindings(statement.node)}
    changed = {id(statement) for _, statement in edited}
    in_use = {name for statement in new.statements() if id(statement) not in changed for name in _names(statement.node)}
    lines = []
    for scope, statement in edited:
        node, inner = statement.node, statement.inner
        if inner and isinstance(node, _FUNCTIONS):
            lines.append(ChangedLine(inner.name, inner.span, may_be_compiled=inner.may_be_compiled))
        else:
            new_names = {name for name, _ in _bindings(node) - old_imports}
            is_declaration = bool(inner) or (isinstance(node, _IMPORTS) and in_use.isdisjoint(new_names))
            name = (inner or scope).name
            lines.append(ChangedLine(name, statement.span, False, is_declaration, scope.may_be_compiled))
    return sorted([*lines, *dict.fromkeys(deletions)], key=lambda line: (line.on_baseline, line.witness.first))


def _deletions(
    before: Sequence[_Statement], scope: _Scope, kept: dict[int, _Statement], unchanged: set[int], new: "_Parsed"
) -> Iterator[ChangedLine]:
    """Yields a `ChangedLine` for each statement that was deleted from the scope without a replacement.

    `before` has the scope's old statements. `kept` maps the `id` of each unchanged old statement to its new
    counterpart, and `unchanged` has the ids of these counterparts.
    """
    places = {id(statement): place for place, statement in enumerate(scope.statements)}
    next_place = 0
    for position, statement in enumerate(before):
        is_replaced = next_place < len(scope.statements) and id(scope.statements[next_place]) not in unchanged
        if id(statement) in kept:
            next_place = places[id(kept[id(statement)])] + 1
        elif statement.inner and statement.inner.name not in new.scopes:
            yield from _deleted_functions(statement)
        # A statement that stood in a deleted block counts with that block's header.
        elif not is_replaced and (statement.header is None or id(statement.header) in kept):
            around = (*before[position + 1 :], *reversed(before[:position]))
            siblings = (other for other in around if other.block == statement.block and id(other) in kept)
            neighbour = next(siblings, statement.header)
            span = kept[id(neighbour)].span if neighbour else scope.span
            yield ChangedLine(scope.name, span, False, isinstance(statement.node, _IMPORTS), scope.may_be_compiled)


def _deleted_functions(statement: _Statement) -> Iterator[ChangedLine]:
    """Yields a `ChangedLine` for a deleted function, or for each method of a deleted class.

    Its witness is in the baseline. The lines around the gap in the variant run at every import, so only the baseline
    can show whether a test used the function.
    """
    inner = statement.inner
    if inner and isinstance(statement.node, _FUNCTIONS):
        yield ChangedLine(inner.name, inner.span, on_baseline=True, may_be_compiled=inner.may_be_compiled)
    elif inner:
        yield from (line for member in inner.statements for line in _deleted_functions(member))


class _Parsed:
    def __init__(self, source: bytes) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
        module = _Scope(MODULE, Span(MODULE, 1, len(source.splitlines()) + 1))
        self.scopes = {MODULE: module}
        self._repeats: dict[str, int] = defaultdict(int)
        self._add_block(tree.body, module, (), None)

    def statements(self) -> Iterator[_Statement]:
        return (statement for scope in self.scopes.values() for statement in scope.statements)

    def _add_block(
        self, nodes: Sequence[_Node], scope: _Scope, context: tuple[str, ...], header: _Statement | None
    ) -> None:
        for node in filter(_has_an_effect, nodes):
            if type(node).__name__ in ("Try", "TryStar"):
                statement = header
            else:
                inner = self._scope_of(node, scope) if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) else None
                key = (*context, type(node).__name__, *map(_dump, _header_parts(node)))
                statement = _Statement(node, key, _span_of(node, scope), id(nodes), header, inner)
                scope.statements.append(statement)
                if inner:
                    self._add_block(getattr(node, "body", ()), inner, (), None)
                    continue
            for name in _BLOCKS:
                block: list[_Node] = getattr(node, name, [])
                if name == "body" and isinstance(node, ast.If) and "TYPE_CHECKING" in _names(node):
                    continue
                is_elif = name == "orelse" and len(block) == 1 and isinstance(node, ast.If) and type(block[0]) is ast.If
                self._add_block(
                    block, scope, context if is_elif else (*context, f"{type(node).__name__}.{name}"), statement
                )

    def _scope_of(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, outer: _Scope) -> _Scope:
        name = node.name if outer.name == MODULE else f"{outer.name}.{node.name}"
        # Names can repeat, as with a property's getter and setter, so the later ones are numbered.
        self._repeats[name] += 1
        name += f" ({self._repeats[name]})" * (self._repeats[name] > 1)
        is_compiled = any(_COMPILING_DECORATOR.search(ast.unparse(part)) for part in node.decorator_list)
        first = min(part.lineno for part in (node, *node.decorator_list))
        span = Span(node.name, first, node.end_lineno or first)
        self.scopes[name] = _Scope(name, span, is_compiled or outer.may_be_compiled)
        return self.scopes[name]


def _has_an_effect(node: _Node) -> bool:
    return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _header_parts(node: _Node) -> list[object]:
    return [value for name, value in ast.iter_fields(node) if name not in _BLOCKS]


def _dump(part: object) -> str:
    if isinstance(part, list):
        return ",".join(map(_dump, part))
    return ast.dump(part) if isinstance(part, ast.AST) else repr(part)


def _header_nodes(node: _Node) -> Iterator[ast.AST]:
    parts = (item for part in _header_parts(node) for item in (part if isinstance(part, list) else [part]))
    return (inner for part in parts if isinstance(part, ast.AST) for inner in ast.walk(part))


def _names(node: _Node) -> set[str]:
    return {inner.id for inner in _header_nodes(node) if isinstance(inner, ast.Name)}


def _span_of(node: _Node, scope: _Scope) -> Span:
    """The lines at which the interpreter may report that it runs the statement."""
    if isinstance(node, ast.Global | ast.Nonlocal) or (isinstance(node, ast.AnnAssign) and node.value is None):
        # Such a statement compiles to no instruction, and affects the whole scope.
        return scope.span
    own = [] if isinstance(node, ast.match_case) else [node.lineno]
    lines = [*own, *(line for inner in _header_nodes(node) if (line := getattr(inner, "lineno", 0)))]
    if isinstance(node, ast.While) and isinstance(node.test, ast.Constant):
        # Before Python 3.10, `while True` has no instruction of its own.
        lines.append(node.body[0].lineno)
    return Span(scope.span.scope, min(lines), max(lines))


def _bindings(node: _Node) -> set[tuple[str, str]]:
    """The names that an import statement binds, each with what it stands for."""
    if not isinstance(node, _IMPORTS):
        return set()
    origin = f"{'.' * node.level}{node.module}:" if isinstance(node, ast.ImportFrom) else ""
    return {(alias.asname or alias.name.partition(".")[0], origin + alias.name) for alias in node.names}
