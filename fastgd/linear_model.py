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
from ._estimators.scikit.logistic import LogisticRegression, LogisticRegressionCV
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
    "ElasticNet", "ElasticNetCV", "GammaRegressor", "Lasso", "LassoCV", "LinearRegression",
    "LogisticRegression", "LogisticRegressionCV", "PoissonRegressor", "QuantileRegressor", "Ridge",
    "TweedieRegressor",
]  # fmt: skip
