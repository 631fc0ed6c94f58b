"""From the arguments that give a value for each column, to the terms of a penalty on x."""

from typing import Any, NamedTuple

import numpy as np

from .. import _checks
from .._backends.base import Backend
from .._data.bounds import as_box, lower_and_upper
from .._design import Design, per_column
from .._kernels import kernels
from .._penalties import Penalty, make_penalty
from .._penalties.group_lasso import GroupLasso
from .._types import Indices, Mask, Matrix, Vector


class PerColumn(NamedTuple):
    """An estimator's arguments of these names; or the `strengths` of the terms' own penalties."""

    penalty_factor: Any = None
    bounds: Any = None
    standardize: bool = False
    penalty_groups: Any = None
    strengths: Vector | None = None

    def penalty(self, backend: Backend, alpha: float, l1_ratio: float) -> Penalty:
        if self.strengths is not None:
            return _of_terms(backend, self.strengths)
        if self.is_plain:
            return make_penalty(*split_strengths(per_coefficient(backend, alpha, 0.0), l1_ratio))
        factors = _factors(backend, self.penalty_factor)
        is_held = self.is_held(backend)
        strengths = alpha * np.where(factors == np.inf, 1, factors)
        ridge, l1 = split_strengths(per_coefficient(backend, strengths, 0.0), l1_ratio)
        if _checks.flag("standardize", self.standardize) and alpha > 0:
            deviations = per_coefficient(backend, _deviations(backend), 1.0)
            ridge, l1 = ridge * deviations**2, l1 if l1 is None else l1 * deviations
        lower, upper = bounds_on_weights(backend, self.bounds)
        labels = self.penalty_groups
        groups = None if labels is None else _groups(backend, labels, factors)
        if groups is not None and l1 is not None:
            if lower is not None:
                raise ValueError("bounds cannot go with penalty_groups. Leave one of them out.")
            scales = np.where(is_held, np.inf, l1 * np.sqrt(np.bincount(groups))[groups])
            return GroupLasso(ridge, scales, groups)
        if is_held.any():
            lower, upper = _holding_at_zero(backend, is_held, lower, upper)
        return make_penalty(ridge, l1, lower, upper)

    def is_held(self, backend: Backend) -> Mask:
        """The entries of x that an infinite factor holds at zero."""
        is_infinite = np.isinf(_factors(backend, self.penalty_factor))
        return per_coefficient(backend, 1.0 * is_infinite, 0.0) > 0

    @property
    def is_plain(self) -> bool:
        """Whether every column has the same penalty."""
        is_unset = self.penalty_factor is self.bounds is self.penalty_groups is None
        return is_unset and self.standardize is False


def per_coefficient(backend: Backend, values: np.ndarray | float, otherwise: float) -> Vector:
    """One value a column of X, laid out as x is."""
    block = np.empty(backend.width)
    block[:], block[backend.intercept : backend.width - backend.extras] = otherwise, values
    return block if backend.outputs == 1 else np.tile(block, backend.outputs)


def own_penalties(backend: Backend) -> tuple[Indices, Vector]:
    """For each entry of x: which of the terms' penalties holds it, or −1; and with what weight."""
    design = backend.design
    owners, weights = np.full(design.width, -1), np.zeros(design.width)
    for k, (j, penalty) in enumerate(design.penalties):
        span = slice(start := design.edges[j] + penalty.start, start + len(penalty.weights))
        owners[span], weights[span] = k, penalty.weights
    owners = per_coefficient(backend, owners, -1).astype(np.intp)
    return owners, per_coefficient(backend, weights, 0.0)


def _of_terms(backend: Backend, strengths: Vector) -> Penalty:
    (owners, weights), design = own_penalties(backend), backend.design
    ridge, signs = weights * np.append(strengths, 0)[owners], np.zeros(design.width)
    for term, start in zip(design.terms, design.edges, strict=False):
        signs[start : start + len(term.signs)] = term.signs
    if not (signs := per_coefficient(backend, signs, 0.0)).any():
        return make_penalty(ridge)
    return make_penalty(
        ridge, None, np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    )


def _factors(backend: Backend, penalty_factor: Any) -> Vector:
    factors = per_column.per_column(backend.design, "penalty_factor", penalty_factor, 1.0)
    if np.isnan(factors).any():
        raise ValueError(f"penalty_factor has NaN at column {np.isnan(factors).argmax()}.")
    if factors.min() < 0:
        column = backend.design.listed([factors.argmin()])
        raise ValueError(f"penalty_factor is negative for {column}.")
    return factors


def penalty_weights(
    backend: Backend, alpha: float, l1_ratio: float, penalty_factor: Any
) -> tuple[Vector, Vector | None]:
    """Of the ridge and the L1 term, for finite factors."""
    factors = _checks.finite("penalty_factor", _factors(backend, penalty_factor), "column")
    return split_strengths(per_coefficient(backend, alpha * factors, 0.0), l1_ratio)


def column_moments(backend: Backend) -> Matrix:
    """The weighted mean and the standard deviation of each column."""
    rows = backend.plain_squares()
    if (shift := rows.far_values()) is not None:
        rows = rows.shifted(shift)
    sums = np.array([each[1:] for each in rows.moments(np.zeros(rows.width))], np.float64)
    if not np.isfinite(sums[0]).all():
        rows.check_values()
    return kernels.means_and_deviations(sums, rows.total_weight, shift)


def _deviations(backend: Backend) -> Vector:
    """Of each numeric column that varies, and 1 for the others."""
    deviations, design = column_moments(backend)[1], backend.design
    for j in design.categories:
        deviations[design.span(j)] = 1
    return np.where(deviations > 0, deviations, 1.0)


def _groups(backend: Backend, labels: Any, factors: Vector) -> Indices:
    """A number for each entry of x. The classes of a softmax model share their groups."""
    design = backend.design
    numbers = np.repeat(per_column.group_numbers(design, "penalty_groups", labels), design.widths)
    common = np.zeros(numbers.max() + 1)
    common[numbers] = factors
    if len(odd := np.flatnonzero(common[numbers] != factors)):
        columns = design.listed(np.flatnonzero(numbers == numbers[odd[0]]))
        raise ValueError(
            f"penalty_factor must be the same within a group, but differs in {columns}."
        )
    groups = per_coefficient(backend, numbers + 1, 0).astype(np.intp).reshape(backend.outputs, -1)
    if not backend.is_coupled:
        groups += (groups.max() + 1) * np.arange(backend.outputs)[:, None]
    return groups.ravel()


def _holding_at_zero(
    backend: Backend, is_held: Mask, lower: Any, upper: Any
) -> tuple[Vector, Vector]:
    if lower is None:
        lower, upper = -np.inf, np.inf
    if len(odd := np.flatnonzero(is_held & ((lower > 0) | (upper < 0)))):
        column = backend.design.listed([odd[0] - backend.intercept])
        raise ValueError(f"An infinite penalty_factor holds {column} at zero, outside its bounds.")
    return np.where(is_held, 0.0, lower), np.where(is_held, 0.0, upper)


def split_strengths(strength: Vector, l1_ratio: float) -> tuple[Vector, Vector | None]:
    if not (l1_ratio and strength.any()):
        return strength, None
    return (1 - l1_ratio) * strength, l1_ratio * strength


def bounds_on_weights(backend: Backend, bounds: Any) -> tuple[Vector, Vector] | tuple[None, None]:
    if bounds is None:
        return None, None
    lower, upper = as_box(_sides(backend.design, bounds), backend.n_columns - backend.extras)
    if lower is None or upper is None:
        return None, None
    return per_coefficient(backend, lower, -np.inf), per_coefficient(backend, upper, np.inf)


def _sides(design: Design, bounds: Any) -> tuple[Vector, Vector]:
    lower, upper = lower_and_upper(bounds, design.n_inputs)
    lower = per_column.per_column(design, "bounds", lower, -np.inf)
    upper = per_column.per_column(design, "bounds", upper, np.inf)
    for term, end in zip(design.own_terms or (), design.edges[1:], strict=False):
        lower[end - term.n_indicators : end], upper[end - term.n_indicators : end] = -np.inf, np.inf
    return lower, upper


def refuse_idle_bounds(backend: Backend, bounds: Any) -> None:
    """With no baseline, all of a category's levels can move away from its bound together."""
    design = backend.design
    whole = [j for j, term in design.categories.items() if term.spans_constant]
    if bounds is None or not backend.intercept or not whole:
        return
    if all(side is None or np.isscalar(side) for side in lower_and_upper(bounds, design.n_inputs)):
        return  # such a bound is on the weights, and says nothing of one column's levels
    is_open_on_one_side = np.not_equal(*np.isfinite(_sides(design, bounds)))
    for j in (j for j in whole if is_open_on_one_side[design.edges[j]]):
        raise ValueError(
            f"The bound on X's column {design.terms[j].name!r} would not order its levels: a "
            "penalised category has no reference level, so the intercept makes up for the bound. "
            "To bound each level against the first, give that column a penalty_factor of 0."
        )
