"""Which functions and `except` blocks of the agents' own code have run.

Each gets a call at its start when its module is compiled. A trace function would slow down the libraries too.
"""

import ast
import builtins
from typing import NamedTuple

_REACH = "__simmatrix_reach__"


class Block(NamedTuple):
    file: str
    line: int
    name: str


class Coverage:
    def __init__(self) -> None:
        self.is_on = False
        self.blocks: list[Block] = []
        self.reached: set[int] = set()
        """Indexes of `blocks`."""

    def start(self) -> None:
        """For the rest of this process, and before any agent has run in it."""
        self.is_on = True
        setattr(builtins, _REACH, self.reached.add)

    def marked(self, source: bytes, file: str) -> ast.Module:
        tree = ast.parse(source, file)
        for node in list(ast.walk(tree)):
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self._mark(node.body, Block(file, node.lineno, node.name))
                case ast.ExceptHandler():
                    name = f"except {ast.unparse(node.type)}" if node.type else "except"
                    self._mark(node.body, Block(file, node.lineno, name))
        return ast.fix_missing_locations(tree)

    def _mark(self, body: list[ast.stmt], block: Block) -> None:
        """After a docstring. A body of nothing else is never meant to run."""
        first = next((each for each in body if not _is_constant(each)), None)
        if first:
            call = ast.Call(ast.Name(_REACH, ast.Load()), [ast.Constant(len(self.blocks))], [])
            body.insert(body.index(first), ast.copy_location(ast.Expr(call), first))
            self.blocks.append(block)


def _is_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


COVERAGE = Coverage()
