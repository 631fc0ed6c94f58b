"""Whole fits and predictions, beside scikit-learn and statsmodels, at equal accuracy."""

import numpy as np
import pytest
from floors import at_least
from numpy.testing import assert_allclose
from peers import fastgd, judge, scikit_learn
from sklearn import linear_model, multiclass
from sklearn.model_selection import StratifiedKFold
from timing import GAP, fastest, seconds, seconds_to_reach
from workloads import Workload, dense, documents

import fastgd as fg

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("scheme", ["ovr", "ovo"])
def test_many_classes_from_binary_models(lead, scheme):
    work = dense(30_000, 100, classes=6)
    wrap = multiclass.OneVsRestClassifier if scheme == "ovr" else multiclass.OneVsOneClassifier
    model = fg.LogisticRegression(multi_class=scheme, tol=GAP).fit(work.X, work.y)

    def gap(peer):
        """The same rule for both: coefficients within 0.01 of each other."""
        return (
            GAP * np.abs(np.vstack([e.coef_ for e in peer.estimators_]) - model.coef_).max() / 0.01
        )

    def fit(solver):
        kind = linear_model.LogisticRegression
        return lambda tol: wrap(kind(solver=solver, tol=tol, max_iter=10_000)).fit(work.X, work.y)

    peer = fastest(gap, {solver: fit(solver) for solver in ("newton-cholesky", "lbfgs")})[0]
    at_least(lead(lambda: model.fit(work.X, work.y), peer), {"ovr": 13, "ovo": 4.4}[scheme], 1)


def regression(n, d):
    rng = np.random.default_rng(3)
    X = dense(n, d).X
    return X, X[:, :20] @ rng.normal(size=20) + rng.standard_t(3, n)


@pytest.mark.parametrize(
    ("n", "d", "alpha", "l1_ratio"),
    [(300_000, 50, 0, 0), (300_000, 50, 9, 0), (1000, 5000, 80, 1), (1000, 5000, 80, 0.5)],
)
def test_least_squares(lead, n, d, alpha, l1_ratio):
    (X, y), model = regression(n, d), fg.LinearRegression(alpha, l1_ratio=l1_ratio, tol=GAP)
    X = np.asfortranarray(X) if l1_ratio else X  # as scikit-learn's coordinate descent wants it
    f = fg.Objective(X, y, "squared", alpha=alpha, l1_ratio=l1_ratio)
    least = fg.minimize(f, tol=1e-11).value

    def gap(fit):
        return abs(f.value(np.r_[fit.intercept_, fit.coef_]) / least - 1)

    def peer(tol):
        if l1_ratio:
            return linear_model.ElasticNet(alpha / n, l1_ratio=l1_ratio, tol=tol).fit(X, y)
        return linear_model.Ridge(alpha, solver="cholesky").fit(X, y)

    assert gap(model.fit(X, y)) <= GAP
    at_least(
        lead(lambda: model.fit(X, y), seconds_to_reach(gap, peer)),
        {0: 3.6, 1: 1.2, 0.5: 1.6}[l1_ratio],
        1,
    )


def test_least_absolute_error(lead):
    (X, y), model = regression(100_000, 20), fg.LinearRegression(loss="absolute")
    least = np.abs(model.fit(X, y).predict(X) - y).sum()

    def fit(solver):
        return linear_model.QuantileRegressor(alpha=0, solver=solver).fit(X, y)

    def gap(peer):
        return abs(np.abs(peer.predict(X) - y).sum() / least - 1)

    at_least(lead(lambda: model.fit(X, y), seconds_to_reach(gap, fit, ["highs-ipm"])), 85, 10)


@pytest.mark.parametrize(("n", "d", "l1_ratio"), [(20_000, 50, 0), (2000, 200, 0), (5000, 100, 1)])
def test_cross_validation(lead, n, d, l1_ratio):
    work, alphas = dense(n, d, used=20), np.geomspace(300, 0.1, 20)
    model = fg.LogisticRegressionCV(alphas, l1_ratios=[l1_ratio], tol=GAP)
    folds = [
        Workload(work.X[rows], work.y[rows], tuple(alphas), l1_ratio)
        for rows, _ in StratifiedKFold().split(work.X, work.y)
    ]
    judges = [judge(fold) for fold in folds]
    assert all(gap(fastgd(fold, GAP)) <= GAP for gap, fold in zip(judges, folds, strict=True))

    def gap(peer):
        """Equal accuracy: the fit at every alpha on every fold."""
        paths = peer.coefs_paths_.reshape(len(folds), len(alphas), -1)
        fits = [[(x[:-1], x[-1]) for x in path] for path in paths]
        return max(gap(fit) for gap, fit in zip(judges, fits, strict=True))

    def fit(solver):
        kind = linear_model.LogisticRegressionCV
        options = {"l1_ratios": [l1_ratio], "scoring": "neg_log_loss", "max_iter": 10_000}
        options |= {"alphas": alphas} if "alphas" in kind().get_params() else {"Cs": 1 / alphas}
        options |= {"use_legacy_attributes": False, "intercept_scaling": 100, "n_jobs": -1}
        return lambda tol: kind(solver=solver, tol=tol, **options).fit(work.X, work.y)

    solvers = [name.split()[1] for name in scikit_learn(folds[0])]
    peer = fastest(gap, {solver: fit(solver) for solver in solvers})[0]
    at_least(lead(lambda: model.fit(work.X, work.y), peer), {50: 9.1, 200: 4.5, 100: 10}[d], 5)


def test_fit_and_summary_against_statsmodels(lead):
    sm = pytest.importorskip("statsmodels.api")
    work = dense(1_000_000, 50)
    X, y, design = work.X, work.y, sm.add_constant(work.X)

    def ours():
        return fg.LogisticRegression(0).fit(X, y).summary(X, y).std_err

    def theirs():
        return sm.Logit(y, design, check_rank=False).fit(disp=0, tol=1e-4).bse

    assert_allclose(ours(), theirs(), rtol=1e-4)
    at_least(lead(ours, seconds(theirs, 2)), 15, 10)


@pytest.mark.parametrize(("kind", "target"), [("dense", 3), ("sparse", 1.5)])
def test_five_epochs_of_stochastic_descent(lead, note, kind, target):
    work = dense(200_000, 100) if kind == "dense" else documents(100_000, 50_000)
    model = fg.LogisticRegression(solver="sgd", tol=0, max_iter=5)
    peer = linear_model.SGDClassifier(
        "log_loss", alpha=1 / len(work.y), tol=None, max_iter=5, random_state=0
    )
    ours, theirs = (
        work.values([(m.fit(work.X, work.y).coef_, m.intercept_)]) for m in (model, peer)
    )
    excess = note("F over the peer's", ours[0] / theirs[0])
    assert excess <= 1.01
    peer_seconds = seconds(lambda: peer.fit(work.X, work.y))
    at_least(
        lead(lambda: model.fit(work.X, work.y), peer_seconds),
        {"dense": 2.8, "sparse": 0.98}[kind],
        target,
    )
    if excess > 1:
        pytest.xfail("the peer ends a little lower")


@pytest.mark.parametrize(("rows", "target"), [(1_000_000, 2), (1, 5)])
@pytest.mark.parametrize("classes", [2, 5])
def test_predict_proba(lead, rows, classes, target):
    work = dense(1_000_000, 30, classes=classes)
    model, X = fg.LogisticRegression().fit(work.X, work.y), work.X[:rows]
    peer = model.to_sklearn()
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-13)
    at_least(
        lead(lambda: model.predict_proba(X), seconds(lambda: peer.predict_proba(X))), 5.8, target
    )
