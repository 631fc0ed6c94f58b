"""`fastgd.linear_model`, against scikit-learn's classes of the same names."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from support import SKLEARN, problem, with_checks

from fastgd import linear_model as ours

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # of scikit-learn's own classes
TIGHT = {"tol": 1e-12, "max_iter": 100_000}
NEWTON = {"tol": 1e-12, "solver": "newton-cholesky"}
WARM = {"tol": 1e-12, "solver": "newton-cg"}  # 1.6's other Newton misses a warm multinomial minimum
CASES = [
    ("LogisticRegression", "multinomial", {"C": 0.3, **NEWTON}),
    ("LogisticRegressionCV", "logistic", {"Cs": 4, "scoring": "neg_log_loss", **NEWTON}),
    ("LogisticRegressionCV", "multinomial", {"Cs": [0.01, 1], "refit": False, **WARM}),
    ("LogisticRegressionCV", "logistic", {"Cs": 3, "use_legacy_attributes": False, **NEWTON}),
    ("LinearRegression", "squared", {}),
    ("LinearRegression", "squared", {"positive": True, "fit_intercept": False}),
    ("Ridge", "squared", {"alpha": 30}),
    ("RidgeCV", "squared", {"alphas": [300, 0.1, 10], "store_cv_results": True}),
    ("RidgeCV", "squared", {"scoring": "neg_mean_absolute_error", "store_cv_results": True}),
    ("RidgeCV", "squared", {"alphas": [0, 30, 3000], "cv": 4, "fit_intercept": False}),
    ("RidgeClassifier", "logistic", {"alpha": 30}),
    ("RidgeClassifier", "multinomial", {"class_weight": "balanced"}),
    ("RidgeClassifierCV", "logistic", {"class_weight": {0: 3}, "store_cv_results": True}),
    ("RidgeClassifierCV", "multinomial", {"alphas": [1e4, 1], "scoring": "accuracy"}),
    ("RidgeClassifierCV", "multinomial", {"alphas": [1e4, 1], "cv": 3, "class_weight": {2: 3}}),
    ("Lasso", "squared", {"alpha": 0.1, **TIGHT}),
    ("ElasticNet", "squared", {"alpha": 0.1, "positive": True, **TIGHT}),
    ("LassoCV", "squared", {"alphas": 10, **TIGHT}),
    ("ElasticNetCV", "squared", {"alphas": 5, "l1_ratio": [0.3, 0.9], **TIGHT}),
    ("PoissonRegressor", "poisson", NEWTON),
    ("GammaRegressor", "gamma", {"alpha": 0.1, **NEWTON}),
    ("TweedieRegressor", "tweedie", {"power": 1.3, **NEWTON}),
    ("TweedieRegressor", "squared", NEWTON),
    ("QuantileRegressor", "quantile", {"alpha": 0.01, "quantile": 0.31}),
]


@pytest.mark.parametrize(("name", "loss", "options"), CASES)
@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(200) % 3], ids=["plain", "weighted"])
def test_every_fitted_attribute_is_scikit_learns(name, loss, options, weights):
    X, y = problem(loss, spread=0.3)
    if SKLEARN < (1, 8) and "use_legacy_attributes" in options:
        pytest.skip("This scikit-learn has only the legacy attributes.")
    if SKLEARN < (1, 7) and "cv" in options and (weights is not None or "class_weight" in options):
        pytest.skip("This scikit-learn's search scores its folds without their weights.")
    if SKLEARN < (1, 7) and name in ("LassoCV", "ElasticNetCV"):
        options = {key.replace("alphas", "n_alphas"): value for key, value in options.items()}
    model, peer = (getattr(each, name)(**options) for each in (ours, linear_model))
    assert model.get_params() == peer.get_params()
    model, peer = pickle.loads(pickle.dumps(model.fit(X, y, weights))), peer.fit(X, y, weights)
    for attribute, expected in vars(peer).items():
        if attribute.endswith("_") and not attribute.startswith("_"):
            found = getattr(model, attribute)
            if isinstance(expected, dict):
                assert list(found) == list(expected)
                found, expected = list(found.values()), list(expected.values())
            if attribute not in ("n_iter_", "solver_") and None not in np.ravel(expected):
                assert np.shape(found) == np.shape(expected), attribute
                assert_allclose(found, expected, rtol=1e-3, atol=1e-3, err_msg=attribute)
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-5)
    assert model.score(X, y, weights) == pytest.approx(peer.score(X, y, weights), abs=1e-6)


@pytest.mark.parametrize("seed", [0, 7, 24])
def test_hubers_scale_settles_where_it_creeps(seed):
    def objective(model):
        sizes, s = abs(y - model.predict(X)) / model.scale_, model.scale_
        losses = np.where(sizes < 1.35, sizes**2, 2.7 * sizes - 1.35**2)
        return (s + s * losses).sum() + 1e-4 * model.coef_ @ model.coef_

    rng = np.random.RandomState(seed)
    X, y = rng.normal(size=(10, 4)), rng.normal(size=10)
    peer = linear_model.HuberRegressor(max_iter=10_000).fit(X, y)
    assert objective(ours.HuberRegressor().fit(X, y)) <= objective(peer) * (1 + 1e-7)


@pytest.mark.filterwarnings("ignore:.*(collinear|depend|constant|least populated)")
@with_checks(
    [getattr(ours, n)(**{"cv": 3} if "CV" in n else {}) for n in ours.__all__]
    + [ours.RidgeCV(), ours.RidgeClassifierCV()]
)
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (ours.TweedieRegressor(power=3), "power=3"),
        (ours.TweedieRegressor(link="log"), "link='log'"),
        (ours.QuantileRegressor(solver_options={"maxiter": 3}), "solver_options"),
        (ours.Ridge(np.array([1.0, 2.0])), "alpha"),
        (ours.Lasso(selection="best"), "selection"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*problem("gamma"))
