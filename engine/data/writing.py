"""Tables as CSV and as LaTeX. Text stays text in both."""

import csv
import io
import math
import re
from collections.abc import Sequence
from typing import Any

Rows = Sequence[Sequence[Any]]
_PAGE_WIDTH = 68  # in characters: what LaTeX's article has room for
_CELL_PADDING = 2.5
_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$",
    "–": "--", "†": r"\dag{}", "‡": r"\ddag{}",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
}  # fmt: skip


def _not_a_formula(cell: Any) -> Any:
    """An apostrophe stops a spreadsheet from running text. A lone sign or a number needs none."""
    if not isinstance(cell, str) or re.fullmatch(r"[=@]|[+-][\d.]*", cell):
        return cell
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell


def csv_text(rows: Rows, separator: str = ",") -> str:
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(map(_not_a_formula, row) for row in rows)
    return output.getvalue()


def _escaped(cell: Any) -> str:
    return str(cell).translate(str.maketrans(_LATEX))


def _latex_row(row: Sequence[Any]) -> str:
    line = " & ".join(map(_escaped, row))
    if line.startswith(("[", "*")):  # the \\ before it would take that as its own option
        line = "{}" + line
    return line + r" \\"


def latex_text(rows: Rows, remark: str = "") -> str:
    """A table that is too wide for a page goes on below, under its next headings."""
    name_width = max(len(str(row[0])) for row in rows)
    cell_width = max(len(str(cell)) for row in rows for cell in row[1:]) + _CELL_PADDING
    columns = len(rows[0]) - 1
    max_across = max(1, (_PAGE_WIDTH - name_width) // cell_width)
    blocks = math.ceil(columns / max_across)
    across = math.ceil(columns / blocks)  # so that the blocks are about equally wide
    lines = [r"\begin{tabular}{l" + "r" * across + "}"]
    for start in range(1, columns + 1, across):
        header, *body = (_latex_row([row[0], *row[start : start + across]]) for row in rows)
        lines += [r"\hline", header, r"\hline", *body]
    lines.append(r"\hline")
    for line in remark.splitlines():
        lines.append(rf"\multicolumn{{{across + 1}}}{{l}}{{\footnotesize {_escaped(line)}}} \\")
    return "\n".join([*lines, r"\end{tabular}", ""])
