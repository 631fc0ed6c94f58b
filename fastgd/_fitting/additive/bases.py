"""The basis of each kind of term, with a row for each code.

A prior is first written as features whose weights are independent and of variance 1. Rotating them
to be orthonormal over the fit's rows leaves the penalty diagonal, and shows what can be dropped.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..._design.term import Shrinkage
from ..._design.terms.binned import Binned
from ..._design.terms.coded import Coded
from ..._types import Matrix, Vector

NEGLIGIBLE = 1e-9  # of a prior's variance
DECAY = 1.5  # between Brownian motion's 1, and the 2 of a cubic spline
Own = TypeVar("Own", bound=Coded)
Part = tuple[str, Matrix, Vector]  # the kind of a penalty, its columns and their weights


def with_parts(term: Own, kind: str, *parts: Part) -> Own:
    parts = tuple(part for part in parts if len(part[2]))
    starts = np.cumsum([0, *(len(weights) for *_, weights in parts)]).tolist()
    basis = np.hstack([np.empty((len(term.shares), 0)), *(columns for _, columns, _ in parts)])
    shrinkage = [Shrinkage(own[0], k, own[2]) for own, k in zip(parts, starts, strict=False)]
    return replace(term, form=kind, basis=basis, shrinkage=shrinkage)


def orthonormal(kind: str, features: Matrix, shares: Vector, most: int | None = None) -> Part:
    """The features have the mean 0. The `most` directions of largest variance are kept."""
    variances, axes = np.linalg.eigh(features.T @ (shares[:, None] * features))
    kept = np.flatnonzero(variances > NEGLIGIBLE)[::-1]
    if most is not None and len(kept) > most:  # rounding must not choose among equals
        kept = kept[variances[kept] > variances[kept[most]] * (1 + 1e-6)]
    return kind, features @ (axes[:, kept] / np.sqrt(variances[kept])), 1 / variances[kept]


def leading(features: Matrix, shares: Vector, most: int) -> Matrix:
    """Fewer features, with nearly the same prior."""
    _, columns, weights = orthonormal("", features, shares, most)
    return columns / np.sqrt(weights)


def centred(term: Coded, features: Matrix) -> Matrix:
    """Of the codes that are in order. The other codes get zeros."""
    shares = term.shares[: term.n_ordered]
    features = features - shares @ features / (shares.sum() or 1)
    return np.pad(features, [(0, len(term.shares) - len(shares)), (0, 0)])


def indicators(term: Coded) -> Matrix:
    """Of the codes that are in no order, such as a missing value's. An unseen one has zeros."""
    own = np.eye(len(term.shares))[:, term.n_ordered :] - term.shares[term.n_ordered :]
    return own * (term.shares > 0)[:, None]


def waves(term: Coded, count: int) -> Matrix:
    """Cosines of the rank among both rows and codes, whose sizes fall with their frequency."""
    shares = term.shares[: term.n_ordered]
    ranks = (shares.cumsum() - shares / 2) / (shares.sum() or 1)
    ranks = (ranks + (np.arange(len(shares)) + 0.5) / len(shares)) / 2
    frequencies = np.arange(1.0, count + 1)
    return centred(term, np.cos(np.pi * np.outer(ranks, frequencies)) / frequencies**DECAY)


def _line(term: Coded) -> Matrix:
    places = term.centres if isinstance(term, Binned) else np.arange(term.n_ordered, dtype=float)
    line = centred(term, ((places - places[0]) / (np.ptp(places) or 1))[:, None])
    return line / (np.sqrt(term.shares @ line**2).item() or 1)


def _steps(term: Coded) -> Matrix:
    """A rise after each code."""
    return centred(term, np.tri(term.n_ordered, term.n_ordered - 1, -1))


def with_basis(term: Own, sign: int, width: int) -> Own:
    """Of its kind. `sign` is that of a monotone effect, and `width` counts a curve's bends."""
    shares, count = term.shares, term.n_ordered
    if count < 2:
        parts = []
    elif sign:
        parts = _monotone(term, width)
    elif term.form == "smooth":
        line = _line(term)
        # Cosines are level at both ends, so they cannot follow a curve that is steepest there.
        powers = centred(term, line[:count] ** [2, 3] / np.abs(line).max() ** [2, 3])
        bends = np.hstack([waves(term, width), powers / 2**DECAY])
        bends -= line * (shares @ (line * bends))
        parts = [orthonormal("line", line, shares), orthonormal("curve", bends, shares)]
    elif term.form == "bins":
        parts = [orthonormal("steps", _steps(term) / np.sqrt(count), shares)]
    else:
        parts = [orthonormal("levels", centred(term, np.eye(count)), shares)]
    bounds = [sign] * sum(len(weights) for *_, weights in parts if sign)
    missing = orthonormal("line", indicators(term), shares)
    return replace(with_parts(term, term.form, *parts, missing), bounds=bounds)


def with_jumps(curve: Binned, places: list[float]) -> Binned:
    """A curve cannot follow the steps that come with a pair's corners. In the pair's own term they
    would hide what the column does by itself.
    """
    codes = list(dict.fromkeys(np.searchsorted(curve.centres, places).tolist()))
    jumps = centred(curve, (np.arange(curve.n_ordered)[:, None] >= codes).astype(float))
    own = Shrinkage("jumps", curve.width, np.ones(len(codes)))
    return replace(curve, basis=np.hstack([curve.basis, jumps]), shrinkage=[*curve.shrinkage, own])


def _monotone(term: Coded, width: int) -> list[Part]:
    """Rises, whose weights must all have one sign. A curve's are ramps, beside its line."""
    rises, parts = _steps(term), []
    if term.form == "smooth":
        runs = np.array_split(rises, min(width, rises.shape[1]), axis=1)
        rises, parts = (
            np.column_stack([run.mean(axis=1) for run in runs]),
            [("line", _line(term), np.ones(1))],
        )
    return [*parts, ("steps", rises, np.full(rises.shape[1], float(rises.shape[1])))]
