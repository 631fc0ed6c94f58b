"""A summary as text and as HTML."""

from collections.abc import Iterator
from html import escape
from typing import Any, TypeAlias

import numpy as np

from .tables import PLAIN, as_html, as_text, wrapped

Summary: TypeAlias = Any  # whose module imports this one


def text(summary: Summary) -> str:
    top, bottom = (wrapped(part(summary), summary._width) for part in (_header, footer))
    table = as_text(rows_of(summary), 3 if summary._ratio else 2, summary._width)
    return "\n".join([*top, *map(str.rstrip, table.splitlines()), *bottom])


def html(summary: Summary) -> str:
    top, bottom = ("<br>".join(map(escape, part(summary))) for part in (_header, footer))
    rows = [[_indented(label), *cells] for label, *cells in rows_of(summary)]
    table = as_html(rows).replace("<tr><td>", '<tr><td style="text-align: left">')
    return f"<p {PLAIN}>{top}</p>{table}<p {PLAIN}>{bottom}</p>"


def _indented(label: str) -> str:
    """HTML drops plain spaces."""
    return "\N{EM SPACE}" * label.startswith(" ") + label.strip()


def labels(summary: Summary) -> list[str]:
    """One for each entry of ``coef.ravel()``."""
    return [prefix + name for prefix in _prefixes(summary) for name in summary.names]


def lacking(summary: Summary) -> dict[int, str]:
    """What stands for each coefficient that has no number worth showing."""
    open_ = [] if summary._undetermined is None else np.flatnonzero(summary._undetermined).tolist()
    aliased = np.flatnonzero(np.isnan(summary.coef)).tolist()
    return dict.fromkeys(open_, "undetermined") | dict.fromkeys(aliased, "aliased")


def _prefixes(summary: Summary) -> list[str]:
    return [f"{label}: " for label in summary.classes[1:]] if summary.coef.ndim == 2 else [""]


def _header(summary: Summary) -> list[str]:
    return [summary.method, *summary._notes]


def rows_of(summary: Summary) -> list[list[str]]:
    columns, tail = summary._columns(), 50 * (1 - summary.level)
    lower, upper = f"{tail:g}%", f"{100 - tail:g}%"
    titles = {"statistic": "z" if summary._df == np.inf else "t"}
    titles |= {"lower": lower, "upper": upper}
    if summary._ratio:
        limits = summary.ratio_conf_int.reshape(-1, 2).T
        columns |= {f"ratio {lower}": limits[0], f"ratio {upper}": limits[1]}
    formats = [".3g" if name in ("statistic", "p_value") else ".5g" for name in columns]
    rows = [["", *(titles.get(name, name) for name in columns)]]
    cells = [
        list(map(format, values, formats)) for values in np.transpose([*columns.values()]).tolist()
    ]
    for j, why in lacking(summary).items():
        cells[j] = [why]
    for k, prefix in enumerate(_prefixes(summary)):
        rows += _grouped(summary, prefix, cells[k * len(summary.names) :])
    width = max(len(row[0]) for row in rows)
    return [[row[0].ljust(width), *row[1:], *[""] * (len(rows[0]) - len(row))] for row in rows]


def _grouped(summary: Summary, prefix: str, cells: list[list[str]]) -> Iterator[list[str]]:
    """A term of several coefficients has a heading, and then its reference level."""
    groups = [term for term in summary._terms if term.stop - term.start > 1 or term.reference]
    heads = {term.start: term for term in groups if term.stop > term.start}
    members = {j for term in groups for j in range(term.start, term.stop)}
    for j, (name, own) in enumerate(zip(summary.names, cells, strict=False)):
        if term := heads.get(j):
            yield [prefix + term.name]
            if term.reference:
                yield [f"  {prefix}{term.reference}", "reference"]
        label = "  " * (j in members) + prefix + name
        yield [label, *own]


def footer(summary: Summary) -> list[str]:
    counts = f"observations {summary.n_obs:,.10g}"
    if np.isnan(summary.loglik):
        name, fitted, null = "deviance", summary.deviance, summary.null_deviance
    else:
        name, fitted, null = "log-likelihood", summary.loglik, summary.null_loglik
        counts += f", AIC {summary.aic:.7g}, BIC {summary.bic:.7g}"
    test = f"{name} {fitted:.7g}, against {null:.7g} with no columns"
    test += f" (p = {summary.lr_p_value:.3g})" * (not np.isnan(summary.lr_p_value))
    fit = f"{'R²' if summary.classes is None else 'McFadden R²'} {summary.r_squared:.4g}"
    fit += f", deviance {summary.deviance:.7g}" * (name != "deviance")
    fit += f", dispersion {summary.dispersion:.5g}" * (summary.dispersion != 1)
    return [f"rows used {summary.n_rows:,}, {counts}", test, fit]
