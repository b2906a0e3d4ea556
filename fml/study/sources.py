"""The library files that a module or notebook can reach, so that editing one reruns what used it."""

import ast
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import fml

PACKAGE = Path(fml.__file__).parent


def module_sources(*modules: str) -> list[str]:
    found: set[Path] = set()
    pending = list(modules)
    while pending:
        name = pending.pop()
        if (path := _file_of(name)) is not None and path not in found:
            found.add(path)
            pending += [*_imported_by(path), name.rpartition(".")[0]]
    return sorted(os.path.relpath(path) for path in found)


def notebook_sources(notebook: Path) -> list[str]:
    trees = [ast.parse(source) for source, _ in _code_cells(notebook)]
    return module_sources(*(name for tree in trees for name in _references(tree)))


def notebook_defaults(notebook: Path) -> dict[str, Any]:
    """The names and values in the cell tagged `parameters`."""
    cells = [source for source, tags in _code_cells(notebook) if "parameters" in tags]
    if len(cells) != 1:
        raise ValueError(f"{notebook} needs exactly one cell tagged 'parameters'.")
    return {name: ast.literal_eval(value) for name, value in assignments(cells[0]).items()}


def assignments(source: str) -> dict[str, ast.expr]:
    statements = [node for node in ast.parse(source).body if isinstance(node, ast.Assign)]
    return {target.id: node.value for node in statements for target in node.targets if isinstance(target, ast.Name)}


def _code_cells(notebook: Path) -> list[tuple[str, list[str]]]:
    """Without lines of IPython magic, which are not Python."""
    cells = [cell for cell in json.loads(notebook.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]
    return [
        (
            "\n".join(line for line in "".join(cell["source"]).splitlines() if not line.startswith(("%", "!"))),
            cell["metadata"].get("tags", []),
        )
        for cell in cells
    ]


def _file_of(module: str) -> Path | None:
    """The root module counts for nothing: it only forwards names, and `_references` follows those."""
    package, _, rest = module.partition(".")
    if package != "fml" or not rest:
        return None
    stem = PACKAGE.joinpath(*rest.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@cache
def _imported_by(path: Path) -> set[str]:
    return _references(ast.parse(path.read_text("utf-8")))


def _references(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "fml":
            names.add(f"fml.{node.attr}")
    return {fml.HOME_MODULES.get(name.removeprefix("fml."), name) for name in names}
