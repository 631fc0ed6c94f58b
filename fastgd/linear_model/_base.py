"""What makes a fastgd estimator look like the scikit-learn class of its name."""

from inspect import signature
from typing import Any, ClassVar

from sklearn import linear_model

from .._backends.base import Backend
from .._data.per_row import Inputs
from .._estimators.base import LinearModel
from .._problem.linear import LinearProblem
from .._solvers.base import DEFAULT_TOL, Goal, Solver
from .._solvers.strategies.auto import Auto

LEAST_TOL = 1e-12
# The parameters that are honoured, or that only choose among ways to the same minimum.
KNOWN = {
    "C", "Cs", "alpha", "alphas", "class_weight", "copy_X", "cv", "dual", "eps", "fit_intercept",
    "intercept_scaling", "l1_ratio", "l1_ratios", "link", "max_iter", "n_jobs", "penalty",
    "positive", "power", "precompute", "quantile", "random_state", "refit", "scoring", "selection",
    "solver", "tol", "use_legacy_attributes", "verbose", "warm_start",
}  # fmt: skip


class Adapter(LinearModel):
    """The class attributes stand in for the parameters that scikit-learn's class lacks."""

    penalty_factor = max_iter = n_jobs = random_state = None
    alpha: Any = 0.0
    l1_ratio: Any = 0.0
    tol, verbose, solver, positive = DEFAULT_TOL, 0, "auto", False
    _averages: ClassVar[bool] = False  # alpha goes with the mean loss, and not with the sum
    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        original = getattr(linear_model, cls.__name__, None)
        if original is None or not cls.__module__.startswith(__package__):
            return
        parameters = signature(original.__init__)

        def __init__(*arguments: Any, **named: Any) -> None:
            bound = parameters.bind(*arguments, **named)
            bound.apply_defaults()
            vars(bound.arguments.pop("self")).update(bound.arguments)

        __init__.__signature__ = parameters  # type: ignore[attr-defined]
        cls.__init__, cls.__module__ = __init__, __package__  # type: ignore[method-assign]
        cls._defaults = vars(original())
        cls._parameter_constraints = original._parameter_constraints

    @property
    def bounds(self) -> Any:  # type: ignore[override]
        return (0, None) if self.positive else None

    def _load(self, inputs: Inputs, penalised: bool, *args: Any, **of_targets: Any) -> Backend:
        self._validate_params()
        for name, default in self._defaults.items():
            if name not in KNOWN and getattr(self, name) != default:
                raise ValueError(
                    f"fastgd cannot honour {name}={getattr(self, name)!r}. Leave it out."
                )
        return super()._load(inputs, penalised, *args, **of_targets)

    def _solver(self) -> Solver:
        return Auto()

    def _goal(self) -> Goal:
        """scikit-learn's tol and its default max_iter are meant for other methods."""
        max_iter = None if self.max_iter == self._defaults.get("max_iter") else self.max_iter
        return Goal(min(max(self.tol, LEAST_TOL), DEFAULT_TOL), max_iter=max_iter)

    def _has_fixed_penalty(self) -> bool:
        return not self._averages

    def _problem(self, backend: Backend, alpha: float, l1_ratio: float) -> LinearProblem:
        scale = backend.total_weight if self._averages else 1
        return super()._problem(backend, scale * alpha, l1_ratio)
