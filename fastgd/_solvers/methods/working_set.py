"""Solves a wide L1 problem on the few columns that matter, and checks the rest in one pass."""

import numpy as np

from ..._problem.base import CHEAP_FACTOR, Point
from ..._problem.linear import LinearProblem
from ..._types import Mask, Vector
from ..base import STALLED, Goal, Iterate, Iterates, Solver, Stopping, resumed
from ..certificate import certify
from ..certificate.base import UNPROVEN, WorkingSet
from ..driver import solve

FEWEST = 64  # columns that a round may add
COSTLY_HESSIAN = 4  # passes; a cheaper one is taken over all columns
COSTLY = 0.1  # of a whole pass: a working set that costs so much may as well be a large one
SLOW_GROWTH, FAST_GROWTH = 2, 10  # of a set; the second while it has 2·FAST_GROWTH rows a column
NEARLY = 0.9  # of its L1 weight: a slope this large is likely to pass it
DENSE, TALL, MOST_PRICE = 0.8, 2, 100  # a share of the columns, rows a column, and passes
LOOSE, FAIR = 1e-2, 1e-5  # estimated gaps: while the set grows, and before a costly proof
FINEST = 1e-14  # the gap of a part, in a run that has no tolerance
MOST_TIGHTENINGS = 4  # of the part's gap, each a hundredfold, when the other columns spoil a proof


def wants_working_sets(problem: LinearProblem) -> bool:
    backend = problem.backend
    is_held = problem.penalty.is_sparse or _rests_on_zero_bounds(problem)
    if not is_held or problem.whole or backend.n_columns <= FEWEST:
        return False
    return backend.hessian_cost > COSTLY_HESSIAN * backend.pass_cost or problem.size > CHEAP_FACTOR


def _rests_on_zero_bounds(problem: LinearProblem) -> bool:
    """Then no more weights than rows are likely to be in use, as in non-negative least squares."""
    if problem.penalty.is_smooth or 2 * problem.backend.n_rows > problem.backend.n_columns:
        return False
    return (
        not problem.penalty.ridge.any()
        and problem.penalty.active(np.zeros(problem.size)).mean() > 0.5
    )


def violations(problem: LinearProblem, x: Vector, slopes: Vector) -> Vector:
    """For each column, its slope over its L1 weight: above 1, its weights should not be zero."""
    in_use = problem.weights(x).any(axis=0)
    if problem.penalty.is_sparse:
        return np.where(in_use, np.inf, problem.critical_factors(slopes))
    # Under bounds alone any slope into the box is a violation, and the steepest come first.
    pulls = np.abs(problem.weights(problem.penalty.least_slope(x, slopes))).max(axis=0)
    is_free = ~problem.weights(problem.penalty.active(x)).all(axis=0)
    return np.where(in_use | is_free, np.inf, (pulls > 0) * (2 + pulls))


def choose_columns(problem: LinearProblem, ratio: Vector, share: float) -> Mask:
    """The columns in use, and those nearest to it. `share` is the last set's cost."""
    chosen, used = ratio > NEARLY, int(np.count_nonzero(ratio == np.inf))
    # With few rows for each column, a larger set would make a much harder problem.
    is_tall = problem.backend.n_rows > 2 * FAST_GROWTH * used
    most = max((FAST_GROWTH if share > COSTLY and is_tall else SLOW_GROWTH) * used, FEWEST)
    if np.count_nonzero(chosen) > most:
        chosen = np.zeros_like(chosen)
        chosen[np.argpartition(ratio, -most)[-most:]] = True
    chosen[ratio.argmax()] = True
    return problem.with_their_groups(chosen)


def _is_dense(problem: LinearProblem, ratio: Vector) -> bool:
    """Whether most weights are likely to be in use, with rows enough to tell them apart."""
    is_tall = problem.backend.n_rows > TALL * problem.size and problem.newton_price < MOST_PRICE
    return is_tall and bool(np.mean(ratio > 1) > DENSE)


def on_working_sets(problem: LinearProblem, x: Vector, stop: Stopping, inner: Solver) -> Iterates:
    """An iteration solves the problem on one working set, loosely while columns are left out."""
    point = problem.at(x)
    yield Iterate(point.x, point.value)
    if not np.isfinite(point.gradient).all():
        problem.check_values()
    ratio = violations(problem, x, point.gradient)
    chosen, accuracy, share, failures = None, LOOSE, 0.0, 0
    while failures <= MOST_TIGHTENINGS:
        if chosen is None or failures or (ratio[~chosen] > 1).any():
            wanted = choose_columns(problem, ratio, share)
            # Near the end nothing is dropped, so that the sets cannot cycle.
            chosen = wanted if accuracy == LOOSE or chosen is None else wanted | chosen
            if _is_dense(problem, ratio) or not problem.backend.can_take(np.flatnonzero(chosen)):
                whole = problem.on(problem.backend)
                return (yield from resumed(inner._iterates(whole, point.x, stop)))
            part = problem  # frees the last copy before the next is made
            part, entries = problem.take_columns(np.flatnonzero(chosen))
        if accuracy < LOOSE or not (ratio[~chosen] > 1).any():
            accuracy = (
                FAIR if accuracy == LOOSE and share > COSTLY and stop.goal.tol < FAIR else 0.0
            )
        aim = (
            Goal(FINEST)
            if stop.goal.is_exhaustive
            else Goal(stop.goal.tol / 100**failures, stop.goal.atol)
        )
        if accuracy:
            aim = aim._replace(tol=max(aim.tol, accuracy), proof=False)
        rows_before = problem.tally.rows
        run = solve(part, point.x[entries], inner, aim)
        share = part.backend.pass_cost / problem.backend.pass_cost
        problem.tally.rows = rows_before + share * (problem.tally.rows - rows_before)
        x = np.zeros(problem.size)
        x[entries] = run.x
        point, certificate = Point(x, run.result.value, point.gradient), UNPROVEN
        if not accuracy:
            allowed = stop.allowed(point.value)
            certificate = certify(
                problem, point, allowed, WorkingSet(run.certificate, part, entries)
            )
            certificate = certificate._replace(columns=np.flatnonzero(chosen)[certificate.columns])
        if (slopes := certificate.slopes) is None:
            slopes = problem.backend.value_gradient(x)[1]
        ratio = violations(problem, x, slopes)
        is_complete = not accuracy and not (ratio[~chosen] > 1).any()
        yield Iterate(point.x, point.value, certificate)
        if is_complete and (stop.goal.is_exhaustive or not run.result.converged):
            break
        failures += is_complete
    return STALLED
