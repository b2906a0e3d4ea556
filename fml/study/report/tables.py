"""One table, three ways: cells for the page, CSV and LaTeX."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fml.study.report.blocks import Table

LATEX_SPECIALS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "×": r"$\times$",
}


class Cell(NamedTuple):
    mean: str
    spread: str
    best: bool


def heading(table: Table) -> list[str]:
    return [", ".join(str(name or "") for name in table.mean.index.names), *map(_label, table.mean.columns)]


def body(table: Table) -> list[tuple[str, list[Cell]]]:
    def cell(i: int, j: int) -> Cell:
        spread = "" if table.spread is None else _number(table.spread.iat[i, j], table.digits)
        best = table.best is not None and bool(table.best.iat[i, j])
        return Cell(_number(table.mean.iat[i, j], table.digits), spread, best)

    return [(_label(row), [cell(i, j) for j in range(table.mean.shape[1])]) for i, row in enumerate(table.mean.index)]


def export(table: Table, folder: Path) -> None:
    flat = table.mean if table.spread is None else table.mean.join(table.spread.rename(columns="{} sd".format))
    flat.to_csv(folder / f"{table.name}.csv", float_format="%.6g")
    (folder / f"{table.name}.tex").write_text(latex(table), "utf-8")


def latex(table: Table) -> str:
    """A `tabular` for the booktabs package."""

    def typeset(cell: Cell) -> str:
        if not cell.mean:
            return "--"
        mean = rf"\mathbf{{{cell.mean}}}" if cell.best else cell.mean
        return rf"${mean} \pm {cell.spread}$" if cell.spread else f"${mean}$"

    rows = [" & ".join([_escaped(label), *map(typeset, cells)]) + r" \\" for label, cells in body(table)]
    top = [rf"\begin{{tabular}}{{l{'r' * table.mean.shape[1]}}}", r"\toprule"]
    names = " & ".join(map(_escaped, heading(table))) + r" \\"
    return "\n".join([*top, names, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def _label(label: object) -> str:
    if isinstance(label, tuple):
        return ", ".join(map(_label, label))
    return f"{label:g}" if isinstance(label, float) else str(label)


def _number(value: object, digits: int) -> str:
    return "" if pd.isna(value) else f"{value:z.{digits}f}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\~^×&%$#_{}]", lambda match: LATEX_SPECIALS.get(match[0], "\\" + match[0]), text)
