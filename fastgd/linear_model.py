"""scikit-learn's linear models, with fastgd inside: ``from fastgd import linear_model``.

Each class has the parameters and defaults of the installed scikit-learn's class of that name, its
scaling of the penalty, and its fitted attributes. It is fitted to fastgd's proven accuracy, and
keeps the methods of the fastgd estimator beneath it, such as `summary`.

Examples
--------
>>> from fastgd import linear_model
>>> linear_model.Lasso(alpha=1).fit([[-1], [1]], [-3, 3]).coef_.round(6)
array([2.])
"""

from ._estimators.scikit.generalised import GammaRegressor, PoissonRegressor, TweedieRegressor
from ._estimators.scikit.huber import HuberRegressor
from ._estimators.scikit.logistic import LogisticRegression, LogisticRegressionCV
from ._estimators.scikit.ridge import RidgeClassifier, RidgeClassifierCV, RidgeCV
from ._estimators.scikit.squares import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    LinearRegression,
    QuantileRegressor,
    Ridge,
)

__all__ = [
    "ElasticNet", "ElasticNetCV", "GammaRegressor", "HuberRegressor", "Lasso", "LassoCV",
    "LinearRegression", "LogisticRegression", "LogisticRegressionCV", "PoissonRegressor",
    "QuantileRegressor", "Ridge", "RidgeCV", "RidgeClassifier", "RidgeClassifierCV",
    "TweedieRegressor",
]  # fmt: skip

# scikit-learn's other names, by what to use for them.
_INSTEAD = {
    "fastgd.linear_model.Lasso": "Lars LassoLars OrthogonalMatchingPursuit orthogonal_mp "
    "orthogonal_mp_gram",
    "fastgd.linear_model.LassoCV": "ARDRegression LarsCV LassoLarsCV LassoLarsIC "
    "OrthogonalMatchingPursuitCV",
    "fastgd.linear_model.RidgeCV": "BayesianRidge",
    "fastgd.linear_model.Ridge": "ridge_regression",
    "fastgd.linear_model.HuberRegressor": "RANSACRegressor TheilSenRegressor",
    "fastgd.linear_model.ElasticNet, which takes several targets but picks each one's columns "
    "apart": "MultiTaskElasticNet MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV",
    "fastgd.path(fastgd.LinearRegression(l1_ratio=1), X, y)": "enet_path lars_path lars_path_gram "
    "lasso_path",
    "fastgd.LogisticRegression or fastgd.LinearSVC, which have partial_fit": "Perceptron "
    "PassiveAggressiveClassifier SGDClassifier",
    "fastgd.LinearRegression, which has partial_fit": "PassiveAggressiveRegressor SGDRegressor",
}


def __getattr__(name: str) -> object:
    from sklearn import linear_model

    message = f"module {__name__!r} has no attribute {name!r}"
    if name in linear_model.__all__:
        ours = "".join(f", or use {use}" for use in _INSTEAD if name in _INSTEAD[use].split())
        message += f". Import it from sklearn.linear_model{ours}."
    raise AttributeError(message)
