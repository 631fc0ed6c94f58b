"""The other models, several targets and many fits, each beside its usual peer."""

from importlib.util import find_spec

import numpy as np
import pytest
import statsmodels.api as sm
from floors import at_least
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import linear_model, multiclass, svm
from statsmodels.miscmodels.ordinal_model import OrderedModel
from threadpoolctl import threadpool_limits
from timing import GAP, fastest, seconds, seconds_to_reach
from workloads import dense, documents

import fastgd as fg

pytestmark = pytest.mark.filterwarnings("ignore")
LOOPED = 300  # of the 10,000 fits; a loop's time is in proportion


def scores(n, d, outputs=1):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) / 2
    return rng, X, (X @ rng.normal(size=(d, outputs))).squeeze() / np.sqrt(d)


def gap_of(f):
    least = fg.minimize(f, tol=1e-11).value
    return lambda fit: abs(f.value(np.append(fit.intercept_, fit.coef_)) / least - 1)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_generalised_linear_models(lead, family):
    rng, X, z = scores(300_000, 40)
    y = rng.poisson(np.exp(z / 2 - 1)) if family == "poisson" else rng.gamma(1.5, np.exp(z / 2))
    model, gap = fg.GLM(family, 1, tol=GAP), gap_of(fg.Objective(X, y, family, alpha=1))
    kind = getattr(linear_model, f"{family.capitalize()}Regressor")

    def fit(solver):
        return lambda tol: kind(alpha=1 / len(y), solver=solver, tol=tol).fit(X, y)

    assert gap(model.fit(X, y)) <= GAP
    peer = fastest(gap, {solver: fit(solver) for solver in ("newton-cholesky", "lbfgs")})[0]
    at_least(lead(lambda: model.fit(X, y), peer), 11, 3)


def test_support_vector_machine(lead):
    work, model = documents(30_000, 30_000), fg.LinearSVC(tol=GAP)
    X, y = work.X, work.y
    gap = gap_of(fg.Objective(X, y, "squared_hinge", alpha=1))

    def fit(dual):
        return lambda tol: svm.LinearSVC(dual=dual, tol=tol, intercept_scaling=3).fit(X, y)

    assert gap(model.fit(X, y)) <= GAP
    peer = fastest(gap, {"dual": fit(True), "primal": fit(False)})[0]
    at_least(lead(lambda: model.fit(X, y), peer), 29, 3)


def test_quantile_regression(lead):
    rng, X, z = scores(100_000, 20)
    y, design = z + rng.standard_t(3, len(z)), sm.add_constant(X)
    model = fg.LinearRegression(loss="quantile", quantile=0.75, tol=GAP).fit(X, y)
    f = fg.Objective(X, y, "quantile", quantile=0.75)

    def gap(fit):
        return f.value(fit.params) / model.result_.value - 1

    peer = seconds_to_reach(gap, lambda tol: sm.QuantReg(y, design).fit(0.75, p_tol=tol))
    at_least(lead(lambda: model.fit(X, y), peer), 12, 5)


def test_ordered_classes(lead):
    rng, X, z = scores(100_000, 20)
    y = np.digitize(z + rng.logistic(size=len(z)), [-1.5, -0.5, 0.5, 2])
    model, likelihood = fg.OrdinalRegression(tol=GAP).fit(X, y), OrderedModel(y, X, distr="logit")

    def fit(tol):  # with no Hessian, which would take longer than the fit
        return likelihood.fit(method="bfgs", gtol=tol, disp=False, skip_hessian=True)

    peer = seconds_to_reach(lambda fit: -fit.llf / model.result_.value - 1, fit)
    at_least(lead(lambda: model.fit(X, y), peer), 153, 20)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("n", "d"), [(5000, 500), (500, 5000)])
def test_group_lasso_path(lead, loss, n, d):
    if find_spec("adelie") is None:  # importing it here would pin this process to one core
        pytest.skip("adelie is not installed")
    rng, X, _ = scores(n, d)
    X, z = np.asfortranarray(X), X[:, :40] @ rng.normal(size=40) / 4 + rng.logistic(size=n)
    y, kind = (
        (z, fg.LinearRegression) if loss == "squared" else (1.0 * (z > 0), fg.LogisticRegression)
    )
    model = kind(l1_ratio=1, penalty_groups=np.arange(d) // 5, tol=GAP)
    alphas = fg.path(model, X, y, 1).alphas[0] * np.geomspace(1, 0.02, 50)

    def values(coefs, intercepts):
        z = coefs.reshape(50, d) @ X.T + intercepts.reshape(50, 1)
        rows = (z - y) ** 2 / 2 if loss == "squared" else np.logaddexp(0, z) - y * z
        lengths = np.linalg.norm(coefs.reshape(50, -1, 5), axis=2)
        return rows.sum(axis=1) + alphas * 5**0.5 * lengths.sum(axis=1)

    def fit(tol):
        import adelie

        family = adelie.glm.gaussian if loss == "squared" else adelie.glm.binomial
        state = adelie.grpnet(
            X, family(y), groups=np.arange(0, d, 5), lmda_path=alphas / n, tol=tol,
            early_exit=False, progress_bar=False,
        )  # fmt: skip
        return state.betas.toarray(), state.intercepts

    path = fg.path(model, X, y, alphas)
    least = values(path.coefs, path.intercepts)
    peer = fastest(lambda fits: (values(*fits) / least - 1).max(), {"adelie": fit})[0]
    at_least(
        lead(lambda: fg.path(model, X, y, alphas), peer),
        {"squared": (13, 0.9), "logistic": (5.3, 1.4)}[loss][d > n],
        2,
    )


@pytest.mark.parametrize(("n", "d"), [(100_000, 100), (20_000, 500)])
def test_ridge_with_50_targets(lead, n, d):
    rng, X, z = scores(n, d, 50)
    Y, model, peer = z + rng.normal(size=z.shape), fg.LinearRegression(1), linear_model.Ridge()
    assert_allclose(model.fit(X, Y).coef_, peer.fit(X, Y).coef_, atol=1e-8)
    at_least(
        lead(lambda: model.fit(X, Y), seconds(lambda: peer.fit(X, Y))), 2.3 if d == 100 else 1.8, 2
    )


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_50_labels(lead, kind):
    X = dense(20_000, 200).X if kind == "dense" else documents(8000, 10_000).X
    rng = np.random.default_rng(4)
    z = X @ rng.normal(size=(X.shape[1], 50))
    Y = 1 * (rng.random(z.shape) < expit(2 * (z - z.mean(axis=0)) / z.std(axis=0) - 2))
    model = fg.LogisticRegression(tol=GAP).fit(X, Y)
    least = np.array([result.value for result in model.result_])

    def gap(peer):
        w = np.vstack([each.coef_ for each in peer.estimators_])
        z = peer.decision_function(X)
        return (((np.logaddexp(0, z) - Y * z).sum(0) + (w * w).sum(1) / 2) / least - 1).max()

    def fit(solver):
        one = linear_model.LogisticRegression(solver=solver, max_iter=10_000)

        def run(tol):
            with threadpool_limits(1):  # which is its faster setting at this size
                return multiclass.OneVsRestClassifier(one.set_params(tol=tol), n_jobs=-1).fit(X, Y)

        return run

    peer = fastest(gap, {solver: fit(solver) for solver in ("lbfgs", "newton-cg")}, 30)[0]
    at_least(lead(lambda: model.fit(X, Y), peer), {"dense": 5.3, "sparse": 8.3}[kind], 10)


@pytest.mark.parametrize("kind", ["groups", "each"])
def test_10_000_fits(lead, note, benchmark, kind):
    rng, X, z = scores(2_000_000, 8) if kind == "groups" else scores(5000, 12)
    y, model = 1 * (rng.random(len(z)) < expit(z)), fg.LogisticRegression(0)
    if kind == "groups":
        given = np.arange(len(y)) // 200
        data = [(X[given == k], y[given == k]) for k in range(LOOPED)]
    else:
        given = rng.integers(0, 3, (5000, 10_000), np.int8)
        data = [(np.column_stack([X, column]), y) for column in given.T[:LOOPED]]

    def statsmodels():
        return [sm.Logit(y, sm.add_constant(X), check_rank=False).fit(disp=0).bse for X, y in data]

    def together():
        return fg.fit_many(model, X, y, **{kind: given})

    assert_allclose(together().std_err[:LOOPED], np.array(statsmodels())[:, 1:], rtol=1e-5)
    loop = seconds(lambda: [model.fit(X, y).summary(X, y) for X, y in data]) * 10_000 / LOOPED
    over_statsmodels = lead(together, seconds(statsmodels) * 10_000 / LOOPED)
    assert note("times our loop", loop / benchmark.stats["min"]) >= 5
    at_least(over_statsmodels, {"groups": 53, "each": 18}[kind], 50)
