"""Paths and cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_regression
from sklearn.model_selection import GridSearchCV, GroupKFold
from support import LAYOUTS, SKLEARN, objective, optimum, problem

import fastgd as fg


def estimator(loss, *args, **options):
    return (fg.LinearRegression if loss == "squared" else fg.LogisticRegression)(*args, **options)


@pytest.mark.parametrize("layout", ["rows", "csc"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(60, 300), (500, 8), (5000, 40)])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "squared"])
def test_every_point_of_a_path_is_within_tol(loss, shape, l1_ratio, layout):
    X, y = problem(loss, *shape, spread=0.5)
    path = fg.path(estimator(loss, l1_ratio=l1_ratio), LAYOUTS[layout](X), y, 24)
    for k, alpha in enumerate(path.alphas):
        value = objective(loss, X, y, path.coefs[k], path.intercepts[k], alpha, l1_ratio)
        alone = estimator(loss, alpha, l1_ratio=l1_ratio, tol=1e-10).fit(X, y)
        assert value == pytest.approx(alone.result_.value, rel=1e-8)
    if layout == "rows":
        assert value <= optimum(loss, X, y, alpha, l1_ratio) * (1 + 1e-8)
    if l1_ratio:
        assert not path.coefs[0].any() and path.coefs[1].any()


@pytest.mark.parametrize("intercept", [True, False])
def test_a_path_keeps_factors_bounds_offsets_weights_and_the_order_of_its_alphas(intercept):
    (X, y), rng = problem(n=90, d=200, spread=0.5), np.random.default_rng(0)
    factors, weights, offset = np.r_[0, rng.random(199) + 0.5], rng.random(90), rng.normal(size=90)
    alphas, bounds = rng.permutation([*np.geomspace(30, 0.3, 15), 3, 3]), (-0.2, np.inf)
    model = fg.LogisticRegression(
        l1_ratio=1, penalty_factor=factors, bounds=bounds, fit_intercept=intercept
    )
    path = fg.path(model, X + 100 * intercept, y, alphas, weights, offset)
    assert path.coefs.min() == -0.2
    for alpha, w, b in zip(alphas, path.coefs, path.intercepts, strict=True):
        terms = alpha, 1, factors, weights, offset
        least = optimum("logistic", X, y, *terms, bounds, intercept)
        assert objective("logistic", X + 100 * intercept, y, w, b, *terms) <= least * (1 + 1e-8)


@pytest.mark.parametrize(
    ("loss", "scoring"),
    [("logistic", "neg_log_loss"), ("logistic", "roc_auc"), ("multinomial", "accuracy"),
     ("squared", "neg_mean_squared_error"), ("squared", "r2")],
)  # fmt: skip
def test_scores_are_those_of_a_grid_search(loss, scoring):
    X, y = problem(loss, 240, spread=0.5)
    alphas, ratios, groups = [30, 3, 0.3], [0, 1], np.arange(240) // 7
    kind = fg.LinearRegressionCV if loss == "squared" else fg.LogisticRegressionCV
    model = kind(alphas, l1_ratios=ratios, cv=GroupKFold(3), scoring=scoring, tol=1e-12)
    model.fit(X, y, groups=groups)
    grid = {"alpha": alphas, "l1_ratio": ratios}
    search = GridSearchCV(estimator(loss), grid, scoring=scoring, cv=GroupKFold(3))
    means = search.fit(X, y, groups=groups).cv_results_["mean_test_score"]
    assert_allclose(model.scores_.mean(axis=0).T.ravel(), means, rtol=1e-5)
    chosen = estimator(loss, model.alpha_, l1_ratio=model.l1_ratio_).fit(X, y)
    assert_allclose(model.coef_, chosen.coef_, atol=1e-8)


def test_one_standard_error_picks_the_largest_alpha_that_is_about_as_good(capsys):
    model = fg.LogisticRegressionCV(select="one_se", verbose=1).fit(*problem(spread=0))
    scores = model.scores_[:, 0]
    best = scores[:, scores.mean(axis=0).argmax()]
    good = scores.mean(axis=0) >= best.mean() - best.std(ddof=1) / np.sqrt(5)
    assert good.sum() > 1 and model.alpha_ == model.alphas_[good].max()
    assert "100/100" in capsys.readouterr().err


def test_a_weight_that_its_bound_holds_at_zero_does_not_set_the_first_alpha():
    X, model = np.array([[1, 1], [1, -1]] * 2), fg.LinearRegression(l1_ratio=1, fit_intercept=False)
    path = fg.path(model.set_params(bounds=(0, None)), X, X @ [1, -5000])
    assert path.alphas[0] == pytest.approx(4)


def test_a_splitter_gets_x():
    class BySign:
        def split(self, X, y, groups):
            yield np.flatnonzero(X[:, 0] > 0), np.flatnonzero(X[:, 0] <= 0)

    X, y = problem()
    by_sign, given = (
        fg.LogisticRegressionCV(3, cv=cv) for cv in (BySign(), [*BySign().split(X, y, None)])
    )
    assert_allclose(by_sign.fit(X, y).scores_, given.fit(X, y).scores_)


def test_an_automatic_grid_goes_on_while_the_score_improves_and_a_given_one_warns():
    X, y = make_regression(200, 10, noise=0.01, random_state=0)
    model = fg.LinearRegressionCV(l1_ratios=[1]).fit(X, y)
    assert -model.scores_.mean(axis=0).max() < 1.5 * 0.01**2
    with pytest.warns(UserWarning, match="Add smaller values"):
        model.set_params(alphas=model.alphas_[:20]).fit(X, y)


def test_several_l1_ratios_do_as_well_as_each_ones_own_search():
    X, y = problem(n=100, d=20)
    joint = fg.LogisticRegressionCV(l1_ratios=[0, 1]).fit(X, y)
    for ratio in (0, 1):
        alone = fg.LogisticRegressionCV(l1_ratios=[ratio]).fit(X, y)
        assert joint.scores_[:, ratio].mean(axis=0).max() >= alone.scores_.mean(axis=0).max() - 1e-6
    assert (np.diff(joint.alphas_) < 0).all()


@pytest.mark.parametrize("scoring", ["f1", "neg_brier_score", "average_precision", "precision"])
@pytest.mark.filterwarnings("ignore:Precision is ill-defined")
def test_words_for_labels_get_the_scores_of_zeros_and_ones(scoring):
    (X, y), model = problem(), fg.LogisticRegressionCV(3, scoring=scoring)
    assert_allclose(model.fit(X, np.array(["no", "yes"])[y]).scores_, model.fit(X, y).scores_)


@pytest.mark.skipif(SKLEARN < (1, 7), reason="Its scorer takes two classes alone.")
def test_a_fold_that_lacks_a_class_has_a_brier_score():
    X, y = problem("multinomial")
    test = np.flatnonzero(y != 1)[:50]
    train = np.setdiff1d(np.arange(200), test)
    model = fg.LogisticRegressionCV([1.0], cv=[(train, test)], scoring="neg_brier_score").fit(X, y)
    p = fg.LogisticRegression().fit(X[train], y[train]).predict_proba(X[test])
    assert_allclose(-model.scores_, ((p - np.eye(3)[y[test]]) ** 2).sum(axis=1).mean(), 1e-6)


@pytest.mark.parametrize("select", ["best", "one_se"])
def test_equal_scores_are_ranked_by_the_loss(select):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1))
    y = 2 * X[:, 0] + rng.logistic(size=400) > 1
    by_area, by_loss = (
        fg.LogisticRegressionCV(scoring=s, select=select) for s in ("roc_auc", "neg_log_loss")
    )
    assert by_area.fit(X, y).alpha_ == by_loss.fit(X, y).alpha_
