"""Several fits side by side, as a paper shows them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._storage import stored
from . import printing
from .summary import Summary
from .tables import PLAIN, as_html, as_text, wrapped

STARS = {"*": 0.05, "**": 0.01, "***": 0.001}
OF_EFFECTS = 2
LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"}, **{mark: "{" + mark + "}" for mark in "[]*"},
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}", "²": r"\textsuperscript{2}", "\n": " ", "\r": " ",
}  # fmt: skip


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. It prints as a table, and every name in it stays text."""

    _titles: list[str]
    _estimates: list[list[str]]  # each row is a label, and a cell for each fit
    _facts: list[list[str]]
    _note: str

    @property
    def _rows(self) -> list[list[str]]:
        return [["", *self._titles], *self._estimates, *self._facts]

    def to_pandas(self) -> Any:
        """The cells as text, with a column for each fit.

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        labels, *cells = zip(*self._rows[1:], strict=True)
        return pd.DataFrame(np.transpose(cells), list(labels), self._titles)

    def to_latex(self) -> str:
        """A ``tabular``, which needs no package.

        Returns
        -------
        str
        """

        def lines(rows: list[list[str]]) -> list[str]:
            return [" & ".join(map(_latex, row)) + r" \\" for row in rows] + [r"\hline"]

        count, blocks = len(self._titles), (self._rows[:1], self._estimates, self._facts)
        note = rf"\multicolumn{{{count + 1}}}{{l}}{{\footnotesize {_latex(self._note)}}}"
        body = [line for rows in blocks for line in lines(rows)]
        return "\n".join(
            [rf"\begin{{tabular}}{{l{'c' * count}}}", r"\hline", *body, note, r"\end{tabular}"]
        )

    def to_markdown(self) -> str:
        """A table in the Markdown of GitHub and Pandoc.

        Returns
        -------
        str
        """
        head, *body = ("| " + " | ".join(map(_markdown, row)) + " |" for row in self._rows)
        rule = "|:--|" + ":-:|" * len(self._titles)
        return "\n".join([head, rule, *body, "", _markdown(self._note)])

    def to_html(self) -> str:
        """A ``table``, and its note.

        Returns
        -------
        str
        """
        return f"{as_html(self._rows)}<p {PLAIN}>{self._note.replace('<', '&lt;')}</p>"

    _repr_html_ = to_html

    def __repr__(self) -> str:
        width = max(len(row[0]) for row in self._rows)
        table = as_text([[label.ljust(width), *cells] for label, *cells in self._rows])
        return "\n".join([*map(str.rstrip, table.splitlines()), *wrapped([self._note])])


def _latex(text: str) -> str:
    if number := re.fullmatch(r"(\(?-?[\d.]+)(?:e-0*(\d+))?(\)?)(\**)", text):
        power, stars = rf"\times10^{{-{number[2]}}}" * bool(number[2]), number[4]
        return f"${number[1]}{power}{number[3]}" + f"{{}}^{{{stars}}}" * bool(stars) + "$"
    return re.sub("-(?=-)", "-{}", text.translate(str.maketrans(LATEX)))


def _markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|$~^@#!]|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def compare(fits: Any, *, digits: int = 3, stars: bool = True) -> Comparison:
    """Put several fits side by side, with each standard error below its coefficient.

    Parameters
    ----------
    fits : dict or list
        Of the results of `fit` or `summary`. A dict's keys are the titles of the columns.
    digits : int
        After the decimal point. A small number gets more, so that it shows two of its own.
    stars : bool
        Whether to mark p-values below 0.05, 0.01 and 0.001.

    Returns
    -------
    Comparison
    """
    if isinstance(fits, (list, tuple)):
        fits = {f"({k})": fit for k, fit in enumerate(fits, 1)}
    if not (
        isinstance(fits, Mapping) and fits and all(isinstance(f, Summary) for f in fits.values())
    ):
        raise ValueError("compare takes a dict or a list of the results of fastgd.fit or summary.")
    digits, stars = _checks.integer("digits", digits), _checks.flag("stars", stars)
    columns = [_cells(fit, digits, stars) for fit in fits.values()]
    estimates = [
        [label[0] * (k == 0), *(column.get(label, ("", ""))[k] for column in columns)]
        for label in _merged(columns)
        for k in (0, 1)
    ]
    each = [_facts(fit, digits) for fit in fits.values()]
    labels = sorted(_merged(each), key=lambda own: own[1])
    facts = [
        [label[0] + " effects" * (label[1] == OF_EFFECTS), *(own.get(label, "") for own in each)]
        for label in labels
    ]
    marks = ", ".join(f"{mark} p < {limit}" for mark, limit in STARS.items())
    note = "Standard errors are in parentheses." + f" {marks}" * stars
    return Comparison([*map(str, fits)], estimates, facts, note)


def _merged(columns: list[dict[Any, Any]]) -> list[Any]:
    """All of their keys. A name with an earlier one's factors in another order becomes that."""
    known: dict[Any, Any] = {}
    for column in columns:
        for key in list(column):
            first = known.setdefault((frozenset(key[0].split(":")), key[1]), key)
            if first not in column:
                column[first] = column.pop(key)
    return list(dict.fromkeys(key for column in columns for key in column))


def _cells(fit: Summary, digits: int, stars: bool) -> dict[tuple[str, int], tuple[str, str]]:
    """By name, and by how often it came before: a column may be named "intercept"."""
    cells: dict[tuple[str, int], tuple[str, str]] = {}
    lacking = printing.lacking(fit)
    values = (np.ravel(own) for own in (fit.coef, fit.std_err, fit.p_value))
    for k, (label, coef, error, p) in enumerate(zip(printing.labels(fit), *values, strict=True)):
        marks = "*" * sum(stars and p < limit for limit in STARS.values())
        own = _number(coef, digits) + marks, f"({_number(error, digits)})"
        repeats = label == "intercept" and not (fit.has_intercept and k == 0)
        key = label, repeats + ((label, repeats) in cells)
        cells[key] = (lacking[k], "") if k in lacking else own
    return cells


def _number(value: float, digits: int) -> str:
    if not np.isfinite(value) or value == 0:
        return f"{value:.{digits}f}"
    places = max(digits, 1 - int(np.floor(np.log10(abs(value)))))
    return f"{value:.{places}f}" if places < digits + 6 else f"{value:.1e}"


def _facts(fit: Summary, digits: int) -> dict[tuple[str, int], str]:
    """By their label, and their place in the table."""
    model, errors, *_ = fit.method.split("; ")
    kind = "R²" if fit.classes is None and not fit._ratio else "pseudo R²"
    return {
        ("outcome", 0): getattr(fit, "formula", "").partition("~")[0].strip(),
        ("model", 1): re.split(" of | with ", model)[0].removesuffix(" regression"),
        **{(name, OF_EFFECTS): "yes" for name in fit._absorbed},
        ("errors", 3): fit._clusters or errors.removesuffix(" errors"),
        ("observations", 4): f"{fit.n_obs:,.10g}",
        (kind, 5): f"{fit.r_squared:.{max(digits, 2)}f}",
    }
