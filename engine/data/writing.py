"""Tables as CSV and as LaTeX. Text stays text in both."""

import csv
import io
import itertools
import math
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

Rows = Sequence[Sequence[Any]]
_PAGE_WIDTH = 68  # in characters: what LaTeX's article has room for
_HEADING_WIDTH = 18
_CELL_PADDING = 2.5
_TIGHT_PAGE_WIDTH, _TIGHT_PADDING = 88, 1.4  # in smaller type, with the columns closer together
_TIGHT = r"\footnotesize\setlength{\tabcolsep}{3pt}"
_LAST_LATIN = "ž"
# LaTeX has no name for a Greek letter that looks like a Latin one.
_GREEK = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)) | {"ς": r"$\varsigma$"}
for _letter in "αβγδεζηθικλμνξπρστυφχψω":
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _GREEK[_letter] = f"$\\{_name}$"
    _GREEK.setdefault(_letter.upper(), f"$\\{_name.capitalize()}$")
_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$",
    "–": "--", "†": r"\dag{}", "‡": r"\ddag{}", "`": r"\textasciigrave{}", '"': r'\texttt{"}',
    "\n": " ", "\r": " ", "¬": r"$\neg$", "∧": r"$\wedge$", "∨": r"$\vee$", "→": r"$\to$",
    "↔": r"$\leftrightarrow$", "≡": r"$\equiv$", "≤": r"$\le$", "≥": r"$\ge$", "−": "$-$",
    **{sign: "\\" + sign for sign in "&%$#_{}"}, **_GREEK,
}  # fmt: skip


def _not_a_formula(cell: Any, separator: str) -> Any:
    """An apostrophe stops a spreadsheet from running text. A lone sign or a number needs none."""
    if not isinstance(cell, str) or re.fullmatch(r"[=@]|[+-][\d.]*", cell):
        return cell
    if separator == ",":  # much of Europe's Excel starts a cell at each semicolon of such a file
        cell = re.sub(r';(?="*[=+@-])', ";'", cell)
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell


def csv_text(rows: Rows, separator: str = ",") -> str:
    output = io.StringIO()
    guarded = ([_not_a_formula(cell, separator) for cell in row] for row in rows)
    csv.writer(output, delimiter=separator).writerows(guarded)
    return output.getvalue()


def _escaped(cell: Any) -> str:
    parts = re.split(r"(?<=-)(?=-)|(?<=')(?=')", str(cell))  # or -- and '' would be joined
    return "{}".join(part.translate(str.maketrans(_LATEX)) for part in parts)


def _latex_row(row: Sequence[Any]) -> str:
    line = " & ".join(map(_escaped, row))
    if line.startswith(("[", "*")):  # the \\ before it would take that as its own option
        line = "{}" + line
    return line + r" \\"


def _width(rows: Rows, padding: float = _CELL_PADDING) -> float:
    columns = zip(*rows, strict=True)
    return sum(max(len(str(cell)) for cell in column) + padding for column in columns)


def latex_text(rows: Rows, remark: str = "", comments: Sequence[str] = ()) -> str:
    """Write one table, with the remark under it.

    If it is too wide for a page it is turned, so that its headings run down the side, or else set
    in smaller type. If it is still too wide, it goes on below under its next headings.
    """
    ways = [(rows, 1), _turned(rows)]
    fitting = [way for way in ways if _width(way[0]) <= _PAGE_WIDTH]
    tight = [way for way in ways if _width(way[0], _TIGHT_PADDING) <= _TIGHT_PAGE_WIDTH]
    rows, headings = [*fitting, *tight, *ways][0]
    across = max(1, len(rows[0]) - 1) if fitting or tight else _columns_in_a_block(rows)
    lines = [r"\begin{tabular}{l" + "r" * across + "}"]
    for start in range(1, len(rows[0]), across):
        block = [_latex_row([row[0], *row[start : start + across]]) for row in rows]
        lines += [r"\hline", *block[:headings], r"\hline", *block[headings:]]
    lines += [r"\hline", r"\end{tabular}"]
    if tight and not fitting:
        lines = ["{" + _TIGHT, *lines, "}"]
    if remark:
        lines += [r"\par\smallskip{\footnotesize", *map(_escaped, remark.splitlines()), r"\par}"]
    return "\n".join([*lines, *(f"% {_escaped(comment)}" for comment in comments), ""])


def beyond_pdflatex(latex: str) -> str:
    """List the letters that are of another alphabet, for which pdflatex has no font."""
    letters = (sign for sign in latex if sign > _LAST_LATIN and sign not in "‘’“”—…")
    return "".join(dict.fromkeys(letters))


def _turned(rows: Rows) -> tuple[Rows, int]:
    """Make the rows into columns. Their names may now take several lines, so count those too."""
    names, *body = zip(*rows, strict=True)

    def lines_of(name: str) -> list[str]:
        parts = re.split(r" (?=\()", name)  # as in: lstm (3 seeds)
        wrap = textwrap.TextWrapper(_HEADING_WIDTH, break_on_hyphens=False).wrap
        return [line for part in parts for line in wrap(part)]

    headings = list(itertools.zip_longest(*map(lines_of, names), fillvalue=""))
    return [*headings, *body], len(headings)


def _columns_in_a_block(rows: Rows) -> int:
    columns = max(1, len(rows[0]) - 1)
    name_width = max(len(str(row[0])) for row in rows)
    cell_width = max((len(str(cell)) for row in rows for cell in row[1:]), default=0)
    most = max(1, (_PAGE_WIDTH - name_width) // (cell_width + _CELL_PADDING))
    return math.ceil(columns / math.ceil(columns / most))  # so that the blocks are about equal
