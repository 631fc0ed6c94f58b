"""Fast, trustworthy logistic regression and other convex linear models."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _kernels as _kernels  # now, so that threadpoolctl finds its OpenMP runtime
from ._version import __version__ as __version__

if TYPE_CHECKING:
    from . import plot as plot
    from . import reference as reference
    from ._config import show_config as show_config
    from ._estimators.cv import LinearRegressionCV as LinearRegressionCV
    from ._estimators.cv import LogisticRegressionCV as LogisticRegressionCV
    from ._estimators.linear import LinearRegression as LinearRegression
    from ._estimators.logistic import LogisticRegression as LogisticRegression
    from ._estimators.path import path as path
    from ._objectives.atoms import affine as affine
    from ._objectives.atoms import exp as exp
    from ._objectives.atoms import log as log
    from ._objectives.atoms import norm as norm
    from ._objectives.atoms import quadratic as quadratic
    from ._objectives.atoms import sqrt as sqrt
    from ._objectives.checks import check_convexity as check_convexity
    from ._objectives.checks import check_gradient as check_gradient
    from ._objectives.function import Function as Function
    from ._objectives.objective import Objective as Objective
    from ._reports.evaluation import evaluate as evaluate
    from ._sigmoid import sigmoid as sigmoid
    from ._solvers.accelerated import Accelerated as Accelerated
    from ._solvers.descent import GradientDescent as GradientDescent
    from ._solvers.grid import GridSearch as GridSearch
    from ._solvers.lbfgs import LBFGS as LBFGS
    from ._solvers.minimize import maximize as maximize
    from ._solvers.minimize import minimize as minimize
    from ._solvers.newton import Newton as Newton
    from ._solvers.result import Result as Result
    from ._solvers.sgd import SGD as SGD
    from ._solvers.tune import tune_step as tune_step
    from ._warnings import CollinearityWarning as CollinearityWarning
    from ._warnings import SeparationWarning as SeparationWarning

# Each name loads on first use, which keeps SciPy and scikit-learn out of `import fastgd`.
_HOMES = {
    "Accelerated": "_solvers.accelerated",
    "CollinearityWarning": "_warnings",
    "Function": "_objectives.function",
    "GradientDescent": "_solvers.descent",
    "GridSearch": "_solvers.grid",
    "LBFGS": "_solvers.lbfgs",
    "LinearRegression": "_estimators.linear",
    "LinearRegressionCV": "_estimators.cv",
    "LogisticRegression": "_estimators.logistic",
    "LogisticRegressionCV": "_estimators.cv",
    "Newton": "_solvers.newton",
    "Objective": "_objectives.objective",
    "Result": "_solvers.result",
    "SGD": "_solvers.sgd",
    "SeparationWarning": "_warnings",
    "affine": "_objectives.atoms",
    "check_convexity": "_objectives.checks",
    "check_gradient": "_objectives.checks",
    "evaluate": "_reports.evaluation",
    "exp": "_objectives.atoms",
    "log": "_objectives.atoms",
    "maximize": "_solvers.minimize",
    "minimize": "_solvers.minimize",
    "norm": "_objectives.atoms",
    "path": "_estimators.path",
    "plot": "plot",
    "quadratic": "_objectives.atoms",
    "reference": "reference",
    "show_config": "_config",
    "sigmoid": "_sigmoid",
    "sqrt": "_objectives.atoms",
    "tune_step": "_solvers.tune",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastgd' has no attribute {name!r}")
    home = import_module(f".{_HOMES[name]}", __name__)
    globals()[name] = home if name == _HOMES[name] else getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
