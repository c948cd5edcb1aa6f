"""A sweep's rows as CSV, and its comparison as a LaTeX table. Users' text stays text in both."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from twinlift import files
from twinlift.units import headed

_FORMULA = r"^(\s*[-=+@]|[\t\r])"
"""A spreadsheet runs a cell that begins so, even in quotes."""
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "°": r"\textdegree{}",
        "µ": r"\textmu{}",
        "·": r"\textperiodcentered{}",
    }
)


def _as_text(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    return pc.replace_substring_regex(texts, _FORMULA, r"'\1")


def write_csv(rows: pa.Table, units: Mapping[str, str], path: Path) -> None:
    """One row a run, in SI, with the columns headed `name (unit)`."""
    names = [headed(name, units.get(name, "")) for name in rows.column_names]
    columns = [_as_text(c) if pa.types.is_string(c.type) else c for c in rows.columns]
    with files.replacing(path) as draft:
        pyarrow.csv.write_csv(pa.table(columns, _as_text(pa.array(names)).to_pylist()), draft)


def _escaped(text: str) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def _label(text: str) -> str:
    """The braces keep a `[` or `*` from being read as part of the line break before it."""
    return r"\quad " * text.startswith("  minus ") + f"{{{_escaped(text)}}}"


def _figure(text: str) -> str:
    """A mean, and its interval in smaller type."""
    if text in ("", "-"):
        return text * 2
    mean, _, rest = text.replace("*", "^{*}").partition(" ")
    return f"${mean.replace(',', '{,}')}$" + f" {{\\scriptsize ${rest}$}}".replace(
        " (", r"\ ("
    ) * bool(rest)


def latex(blocks: Sequence[Sequence[Sequence[str]]], caption: str) -> str:
    """A `table` that needs no package, and takes the rules of booktabs where that is loaded."""
    (heading,), *body = blocks

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    rules = ("toprule", "midrule", "bottomrule")
    lines = [
        r"\begin{table}",
        "".join(rf"\providecommand{{\{rule}}}{{\hline}}" for rule in rules),
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_escaped(caption)}}}",
        rf"\begin{{tabular}}{{l{'l' * (len(heading) - 1)}}}",
        r"\toprule",
        line(list(map(_label, heading))),
    ]
    for block in filter(None, body):
        lines += [
            r"\midrule",
            *(line([_label(first), *map(_figure, rest)]) for first, *rest in block),
        ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])
