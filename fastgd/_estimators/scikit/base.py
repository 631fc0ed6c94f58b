"""What makes a fastgd estimator look like the scikit-learn class of its name."""

from inspect import signature
from typing import Any, ClassVar

from sklearn import linear_model

from ..._fitting.spec import Spec
from ..._solvers.base import DEFAULT_TOL, Goal, Solver
from ..._solvers.strategies.auto import Auto
from ..base import LinearModel

LEAST_TOL = 1e-12
# The parameters that are honoured, or that only choose among ways to the same minimum.
KNOWN = {
    "C", "Cs", "alpha", "alpha_per_target", "alphas", "class_weight", "copy_X", "cv", "dual", "eps",
    "epsilon", "fit_intercept", "gcv_mode", "intercept_scaling", "l1_ratio", "l1_ratios", "link",
    "max_iter", "multi_class", "n_alphas", "n_jobs", "penalty", "positive", "power", "precompute",
    "quantile", "random_state", "refit", "scoring", "selection", "solver", "store_cv_results",
    "tol", "use_legacy_attributes", "verbose", "warm_start",
}  # fmt: skip


class Adapter(LinearModel):
    """The class attributes stand in for the parameters that scikit-learn's class lacks."""

    alpha: Any = 0.0
    l1_ratio: Any = 0.0
    positive = False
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
        cls.__init__, cls.__module__ = __init__, "fastgd.linear_model"  # type: ignore[method-assign]
        cls._defaults = vars(original())
        cls._parameter_constraints = original._parameter_constraints

    @property
    def bounds(self) -> Any:  # type: ignore[override]
        return (0, None) if self.positive else None

    def _spec(self) -> Spec:
        self._validate_params()
        for name, default in self._defaults.items():
            if name not in KNOWN and getattr(self, name) != default:
                raise ValueError(
                    f"fastgd cannot honour {name}={getattr(self, name)!r}. Leave it out."
                )
        return super()._spec()

    def _solver(self) -> Solver:
        return Auto()

    def _goal(self) -> Goal:
        """scikit-learn's tol and its default max_iter are meant for other methods."""
        max_iter = None if self.max_iter == self._defaults.get("max_iter") else self.max_iter
        return Goal(min(max(self.tol, LEAST_TOL), DEFAULT_TOL), max_iter=max_iter)
