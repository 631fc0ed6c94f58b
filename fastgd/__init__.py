"""Fast, trustworthy logistic regression and other convex linear models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _config as _config  # now, so that threadpoolctl knows of our threads
from . import _legacy as _legacy
from ._version import __version__ as __version__

if TYPE_CHECKING:
    from . import linear_model as linear_model
    from . import plot as plot
    from . import reference as reference
    from ._config import show_config as show_config
    from ._estimators.additive import AdditiveClassifier as AdditiveClassifier
    from ._estimators.additive import AdditiveRegressor as AdditiveRegressor
    from ._estimators.cv import LinearRegressionCV as LinearRegressionCV
    from ._estimators.cv import LogisticRegressionCV as LogisticRegressionCV
    from ._estimators.export import to_sklearn as to_sklearn
    from ._estimators.glm import GLM as GLM
    from ._estimators.glm import GLMCV as GLMCV
    from ._estimators.linear import LinearRegression as LinearRegression
    from ._estimators.logistic import LogisticRegression as LogisticRegression
    from ._estimators.many import fit_many as fit_many
    from ._estimators.ordinal import OrdinalRegression as OrdinalRegression
    from ._estimators.path import path as path
    from ._estimators.svm import LinearSVC as LinearSVC
    from ._formula.anova import anova as anova
    from ._formula.fit import fit as fit
    from ._inference.compare import compare as compare
    from ._inference.evaluation import evaluate as evaluate
    from ._sigmoid import sigmoid as sigmoid
    from ._solvers.methods.accelerated import Accelerated as Accelerated
    from ._solvers.methods.descent import GradientDescent as GradientDescent
    from ._solvers.methods.grid import GridSearch as GridSearch
    from ._solvers.methods.lbfgs import LBFGS as LBFGS
    from ._solvers.methods.newton import Newton as Newton
    from ._solvers.methods.sgd import SGD as SGD
    from ._solvers.results import Result as Result
    from ._solvers.results import Status as Status
    from ._storage.archive import load as load
    from ._storage.archive import save as save
    from ._toolbox.functions.atoms import affine as affine
    from ._toolbox.functions.atoms import exp as exp
    from ._toolbox.functions.atoms import log as log
    from ._toolbox.functions.atoms import quadratic as quadratic
    from ._toolbox.functions.atoms import softplus as softplus
    from ._toolbox.functions.atoms import sqrt as sqrt
    from ._toolbox.functions.checks import check_convexity as check_convexity
    from ._toolbox.functions.checks import check_gradient as check_gradient
    from ._toolbox.functions.function import Function as Function
    from ._toolbox.functions.kinks import maximum as maximum
    from ._toolbox.functions.kinks import norm as norm
    from ._toolbox.functions.objective import Objective as Objective
    from ._toolbox.minimize import maximize as maximize
    from ._toolbox.minimize import minimize as minimize
    from ._toolbox.tune import tune_step as tune_step
    from ._warnings import CollinearityWarning as CollinearityWarning
    from ._warnings import SeparationWarning as SeparationWarning

# Each name loads on first use, which keeps SciPy and scikit-learn out of `import fastgd`.
_HOMES = {
    "Accelerated": "_solvers.methods.accelerated",
    "AdditiveClassifier": "_estimators.additive",
    "AdditiveRegressor": "_estimators.additive",
    "CollinearityWarning": "_warnings",
    "Function": "_toolbox.functions.function",
    "GLM": "_estimators.glm",
    "GLMCV": "_estimators.glm",
    "GradientDescent": "_solvers.methods.descent",
    "GridSearch": "_solvers.methods.grid",
    "LBFGS": "_solvers.methods.lbfgs",
    "LinearRegression": "_estimators.linear",
    "LinearRegressionCV": "_estimators.cv",
    "LinearSVC": "_estimators.svm",
    "LogisticRegression": "_estimators.logistic",
    "LogisticRegressionCV": "_estimators.cv",
    "Newton": "_solvers.methods.newton",
    "Objective": "_toolbox.functions.objective",
    "OrdinalRegression": "_estimators.ordinal",
    "Result": "_solvers.results",
    "SGD": "_solvers.methods.sgd",
    "SeparationWarning": "_warnings",
    "Status": "_solvers.results",
    "affine": "_toolbox.functions.atoms",
    "anova": "_formula.anova",
    "check_convexity": "_toolbox.functions.checks",
    "check_gradient": "_toolbox.functions.checks",
    "compare": "_inference.compare",
    "evaluate": "_inference.evaluation",
    "exp": "_toolbox.functions.atoms",
    "fit": "_formula.fit",
    "fit_many": "_estimators.many",
    "linear_model": "linear_model",
    "log": "_toolbox.functions.atoms",
    "load": "_storage.archive",
    "maximize": "_toolbox.minimize",
    "maximum": "_toolbox.functions.kinks",
    "minimize": "_toolbox.minimize",
    "norm": "_toolbox.functions.kinks",
    "path": "_estimators.path",
    "plot": "plot",
    "quadratic": "_toolbox.functions.atoms",
    "reference": "reference",
    "save": "_storage.archive",
    "show_config": "_config",
    "sigmoid": "_sigmoid",
    "softplus": "_toolbox.functions.atoms",
    "sqrt": "_toolbox.functions.atoms",
    "to_sklearn": "_estimators.export",
    "tune_step": "_toolbox.tune",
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
