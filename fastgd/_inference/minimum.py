"""A fitted model on its own rows again. Checks that inference is valid there."""

from typing import Any, NamedTuple

import numpy as np

from .._backends.base import Backend
from .._data.frames import as_table
from .._data.labels import Labels, class_factors
from .._data.per_row import Inputs, are_columns
from .._design.matching import require_table
from .._fitting.spec import Spec
from .._fitting.training import Training
from .._kernels import kernels
from .._model import Model
from .._penalties import make_penalty
from .._problem.base import Problem
from .._problem.firth import FirthProblem
from .._problem.linear import LinearProblem
from .._solvers.driver import no_minimum
from .._types import Matrix, Vector
from .absorb import Absorbed, eliminated
from .estimates import RESOLUTIONS
from .limit import at_the_limit
from .options import Options
from .weights import Weights


class Minimum(NamedTuple):
    spec: Spec
    problem: LinearProblem
    objective: Problem  # that was minimised: `problem`, Firth's form of it, or its limit
    x: Vector
    coef: Matrix  # x in the user's coordinates, a row for each output
    weights: Weights
    classes: list[Any] | None
    absorbed: Absorbed | None


def reloaded(
    spec: Spec, model: Model, inputs: Inputs, who: str = "The model", groups: Any = None
) -> Training:
    """The rows of a fit, with its columns and its order of classes."""
    if (table := as_table(inputs.X)) is not None:
        require_table(model.design, table, who)
    ranks = getattr(model.link, "ranks", None)
    order = None if ranks is None else model.link.classes[np.argsort(ranks)]
    training = spec.load(inputs, model.design, order)
    if groups is not None and (backend := training.backend).is_partitioned:
        columns = list(groups) if are_columns(groups, backend.n_rows) else [groups]
        training.backend = backend.with_groups(inputs.X, columns)
    return training


@np.errstate(divide="ignore", invalid="ignore", under="ignore")  # a perfect fit
def minimum_of(
    training: Training, model: Model, result: Any, options: Options, by_rows: bool = False
) -> Minimum:
    """`by_rows` says that single rows will be read, whatever the errors."""
    spec = training.spec
    options.check(spec.firth)
    problem, coef = _fitted_problem(training, model, result)
    options.check_model(problem)
    x = problem.from_user(coef.ravel())
    objective = FirthProblem(problem) if spec.firth else problem
    _check_same_data(result.value, objective, x)
    (own, factors), absorbed = _own_weights(training, model), None
    if options.absorbed:
        counts = own.targets[1] if options.weight_kind in (None, "frequency") else None
        by_rows = by_rows or options.is_robust or factors is not None or not result.converged
        problem, x, absorbed = eliminated(problem, x, options, counts, by_rows)
        objective, coef, own = problem, x[None], absorbed.without_singletons(own)
    if not (spec.firth or result.converged) and (why := no_minimum(problem, x, True)):
        if not problem.backend.has_rows or (limit := at_the_limit(problem, x)) is None:
            raise ValueError(f"summary needs a fit that has a minimum. {why.message}")
        objective, x = limit
        coef = problem.blocks(problem.to_user(x))
    weights = Weights.of(options.weight_kind or "frequency", own, factors, options.counts_trials)
    classes = None if training.classes is None else training.classes.tolist()
    return Minimum(spec, problem, objective, x, coef, weights, classes, absorbed)


def _fitted_problem(training: Training, model: Model, result: Any) -> tuple[LinearProblem, Matrix]:
    """The model's problem on these rows, without its bounds, and its coefficients."""
    spec, backend = training.spec, training.backend
    if result is None:
        raise ValueError("summary needs the minimum that fit finds; partial_fit only nears it.")
    if isinstance(result, list):
        raise ValueError(
            "summary needs one likelihood, but this is several models. Fit each target alone, or "
            "for classes use multi_class='multinomial'."
        )
    if len(result.x) != backend.outputs * backend.width:
        raise _other_data("has other columns or classes")
    x = training.point(model)
    if x is None or x.size != len(result.x):  # the model has classes of no weight too
        x = result.x.reshape(backend.outputs, -1)
    for value in model.estimated.values() if spec.estimated else ():
        backend = spec.estimated.at(backend, value)
    fitted = spec.problem(backend)
    if backend.loss.slopes and not result.converged:
        raise ValueError(f"summary needs a quantile's exact minimum. {result.message}")
    if fitted.penalty.is_sparse:
        raise ValueError(
            "summary is invalid under an L1 penalty, which chose the columns from the same data. "
            "Refit the chosen columns on other rows, with alpha=0."
        )
    is_fixed = np.False_ if spec.per_column.is_plain else spec.per_column.is_held(backend)
    if len(held := fitted.columns_of(fitted.penalty.active(x.ravel()) & ~is_fixed)):
        raise ValueError(
            f"summary is invalid where a bound holds a weight, as for "
            f"{backend.design.listed(held)}. Refit with that part as an offset."
        )
    room = np.where(is_fixed, 0, np.inf)
    box = (-room, room) if is_fixed.any() else (None, None)
    penalty = make_penalty(fitted.penalty.ridge * ~is_fixed, None, *box)
    return LinearProblem(backend, penalty).recentred(), x


def _own_weights(training: Training, model: Model) -> tuple[Backend, Vector | None]:
    """The rows without their class weights, and those."""
    if (class_weight := training.spec.class_weight) is None:
        return training.backend, None
    plain = reloaded(training.spec._replace(class_weight=None), model, training.inputs)
    classes: Any = plain.classes
    totals = plain.backend.total("classes", lambda part: Labels(classes, *part.targets).totals())
    factors = class_factors(class_weight, classes, totals)
    return plain.backend, factors[factors > 0]


def _other_data(how: str) -> ValueError:
    return ValueError(
        f"summary needs the data that the model was fitted on, but this {how}. Pass the same X, y, "
        "sample_weight and offset as to fit, and change no parameter in between."
    )


def _check_same_data(fitted: float, objective: Problem, x: Vector) -> None:
    """The objective's value is the data's fingerprint."""
    value, noise = objective.at(x).value, RESOLUTIONS * objective.resolution()
    allowed = kernels.value_noise * abs(fitted) + np.sqrt(noise * abs(fitted)) + noise
    if not abs(value - fitted) <= allowed:
        if not np.isfinite(value):
            objective.check_values()
        raise _other_data(f"gives the objective {value:.12g} in place of {fitted:.12g}")
