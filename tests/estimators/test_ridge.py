"""Ridge regression for many alphas, targets and folds, against closed forms and scikit-learn."""

import io
import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from support import LAYOUTS, problem

import fastgd as fg
from fastgd import linear_model as ours
from fastgd._data.per_row import paired
from fastgd._fitting.ridge import Ridge

ALPHAS = np.geomspace(300, 0.03, 5)
SHAPES = {"tall": (150, 20), "square": (45, 40), "wide": (30, 90)}
every_shape = pytest.mark.parametrize("shape", SHAPES)


def drawn(shape, targets=3, seed=0, spread=0.5, noise=0.5):
    rng, (n, d) = np.random.default_rng(seed), SHAPES[shape]
    Z = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) + 1
    Y = Z @ rng.normal(size=(d, targets)) / np.sqrt(d) + noise * rng.normal(size=(n, targets)) + 3
    return Z * 10 ** rng.uniform(-spread, spread, d), Y, rng.integers(0, 4, n) * 1.0


def exact(X, Y, alpha, weights=None, intercept=True, factors=1.0):
    """By least squares on X above the root of the penalty, which never forms a Gram matrix."""
    weights = np.ones(len(X)) if weights is None else weights
    centre, means = (intercept * np.average(each, 0, weights) for each in (X, Y))
    roots, d = np.sqrt(weights)[:, None], X.shape[1]
    A = np.vstack([roots * (X - centre), np.sqrt(alpha * factors) * np.eye(d)])
    scale = np.linalg.norm(A, axis=0) if alpha else np.ones(d)
    sides = np.vstack([roots * (Y - means), np.zeros((d, Y.shape[1]))])
    coef = np.linalg.lstsq(A / scale, sides, rcond=1e-13)[0].T / scale
    return coef, means - coef @ centre


def values(X, Y, coef, intercept, alpha, weights):
    """F, from the first row's exact residual and the other rows' differences from that row."""
    X, Y, coef = (each.astype(np.longdouble) for each in (X, Y, coef))
    first = [
        rational(y)
        - rational(b)
        - sum(rational(x) * rational(w) for x, w in zip(X[0], own, strict=True))
        for y, b, own in zip(Y[0], intercept, coef, strict=True)
    ]
    errors = Y - Y[0] - (X - X[0]) @ coef.T + np.array(first, float)
    return (weights @ errors**2 + alpha * (coef**2).sum(axis=1)) / 2


def rational(number):
    return Fraction(float(number))


@every_shape
@pytest.mark.parametrize("layout", ["rows", "columns", "strided", "table", "csr"])
@pytest.mark.parametrize("targets", [2, 9])
def test_paths_and_many_targets_have_the_closed_form(shape, layout, targets):
    X, Y, weights = drawn(shape, targets)
    intercept, factors = targets == 9 or layout == "table", np.linspace(0.5, 2, X.shape[1])
    model = fg.LinearRegression(ALPHAS[2], fit_intercept=intercept, penalty_factor=factors)
    path = fg.path(model, LAYOUTS[layout](X), Y, ALPHAS, weights, offset=np.ones_like(Y))
    for alpha, *found in zip(ALPHAS, path.coefs, path.intercepts, strict=True):
        expected = exact(X, Y - 1, alpha, weights, intercept, factors)
        assert_allclose(np.column_stack(found), np.column_stack(expected), atol=1e-8)
    model.fit(LAYOUTS[layout](X), Y - 1, weights)
    assert_allclose(model.coef_, path.coefs[2], atol=1e-9)
    assert all(result.converged and result.n_passes < 8 for result in model.result_)


@every_shape
@pytest.mark.parametrize("cv", [KFold(3), ShuffleSplit(2, random_state=0), TimeSeriesSplit(2)])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("standardize", [False, True])
def test_each_folds_score_is_that_of_a_fit_to_its_rows_alone(shape, cv, scoring, standardize):
    X, Y, weights = drawn(shape)
    X[:, 0], weights = X[:, 0] + 1e6, weights + 1
    model = fg.LinearRegressionCV(ALPHAS, cv=cv, scoring=scoring, standardize=standardize)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best alpha")
        model.fit(X, Y, weights)
    for scores, (train, test) in zip(model.scores_[:, 0], cv.split(X), strict=True):
        factors = np.cov(X[train].T, aweights=weights[train], ddof=0).diagonal() ** standardize
        fits = [exact(X[train], Y[train], a, weights[train], True, factors) for a in ALPHAS]
        errors = np.abs([Y[test] - X[test] @ coef.T - intercept for coef, intercept in fits])
        errors = np.average(errors ** (1 if scoring else 2), 1, weights[test]).mean(axis=1)
        assert_allclose(scores, -errors, rtol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_no_gap_is_smaller_than_the_distance_from_the_minimum(seed):
    """With wild scales, offsets, repeated columns and rows, and next to no noise."""
    rng = np.random.default_rng(seed)
    noise, spread = rng.choice([1, 1e-4]), rng.choice([0, 2, 5])
    X, Y, weights = drawn(rng.choice([*SHAPES]), 2, seed, spread, noise)
    X[:, 1] += rng.choice([0, 30, 1e8]) * X[:, 1].std()
    X[:, 2] = X[:, 3] + rng.choice([1, 1e-5, 0]) * X[:, 2]
    X[0], Y = X[rng.choice(2)], Y + rng.choice([0, 1e6])
    alphas = np.geomspace(1e3, 1e-9, 7)
    spec = fg.LinearRegression(1.0)._spec()
    backend = spec.load(paired(X, Y, weights, None)).backend
    with np.errstate(all="ignore"):
        x, verdicts = Ridge.if_it_pays(spec, backend, 7).whole.points(alphas)
    for alpha, own, gaps in zip(alphas, x, verdicts.gaps, strict=True):
        least = values(X, Y, *exact(X, Y, alpha, weights), alpha, weights)
        excess = values(X, Y, own[:, 1:], own[:, 0], alpha, weights) - least
        assert not (excess > gaps + 1e-11 * least).any()
    assert verdicts.proven[0].all() or spread == 5


@every_shape
def test_a_solution_that_is_off_is_not_proven(shape):
    X, Y, weights = drawn(shape)
    spec = fg.LinearRegression(1.0)._spec()
    direct = Ridge.if_it_pays(spec, spec.load(paired(X, Y, weights, None)).backend, 5).whole
    ((_, v, verdicts),) = direct.solutions(ALPHAS)
    assert verdicts.proven.all()
    v *= 1 + 1e-2 * np.random.default_rng(0).normal(size=v.shape)
    verdicts, x = direct.certificate.from_matrix(ALPHAS, v), direct.system.points(v)
    assert not verdicts.proven.any()
    for k, alpha in enumerate(ALPHAS):
        least = values(X, Y, *exact(X, Y, alpha, weights), alpha, weights)
        excess = values(X, Y, x[k, :, 1:], x[k, :, 0], alpha, weights) - least
        (found,) = direct.system.passes([alpha], v[:, [k]], x[[k]])
        by_pass = direct.certificate.from_pass(alpha, v[:, k], x[k], found, True)
        assert (excess <= np.minimum(verdicts.gaps[k], by_pass.gaps[0]) * (1 + 1e-6)).all()


@pytest.mark.parametrize(("n", "d"), [(900, 300), (300, 900)])
def test_threads_change_no_bit(n, d):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(n, d)), rng.normal(size=(n, 30))
    one, three = (fg.LinearRegressionCV(ALPHAS * 99, cv=3, n_jobs=k).fit(X, Y) for k in (1, 3))
    assert_array_equal(one.scores_, three.scores_)
    assert_array_equal(one.coef_, three.coef_)


@pytest.mark.parametrize("repeats_a_row", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_wide_least_squares_has_the_shortest_weights_and_its_rank(repeats_a_row, intercept):
    X, Y, weights = drawn("wide", 1)
    X[0], weights[:2] = X[int(repeats_a_row)], 1
    with pytest.warns(fg.CollinearityWarning, match="too few rows.*the shortest"):
        model = ours.LinearRegression(fit_intercept=intercept).fit(X, Y[:, 0], weights)
    peer = linear_model.LinearRegression(fit_intercept=intercept).fit(X, Y[:, 0], weights)
    assert model.result_.converged
    assert_allclose(model.coef_, exact(X, Y, 0, weights, intercept)[0][0], atol=1e-8)
    assert model.rank_ == np.count_nonzero(weights) - intercept - repeats_a_row
    assert_allclose(model.singular_, peer.singular_, atol=1e-9)


def test_dependent_columns_are_still_named_for_many_targets():
    X, Y, _ = drawn("tall")
    X[:, 5] = X[:, 4]
    with pytest.warns(fg.CollinearityWarning, match="columns 4 and 5"):
        model = ours.LinearRegression().fit(X, Y)
    assert model.rank_ == 19
    assert_allclose(model.coef_, exact(X, Y, 0)[0], atol=1e-8)


@every_shape
@pytest.mark.parametrize("model", [fg.LinearRegression(1), fg.LinearRegressionCV(), ours.RidgeCV()])
def test_a_missing_value_is_found(shape, model):
    X, Y, _ = drawn(shape)
    X[7, 3] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 3"):
        model.fit(X, Y)


@every_shape
@pytest.mark.parametrize("layout", ["rows", "csr", "table"])
@pytest.mark.parametrize("spread", [0.5, 4])
def test_leaving_one_out_is_a_fit_without_each_row(shape, layout, spread):
    X, Y, weights = drawn(shape, spread=spread)
    intercept = layout != "table"
    model = ours.RidgeCV(ALPHAS, fit_intercept=intercept, store_cv_results=True)
    model.fit(LAYOUTS[layout](X), Y, weights)
    for i in range(6):
        others = weights * (np.arange(len(X)) != i)
        fits = [exact(X, Y, alpha, others, intercept) for alpha in ALPHAS]
        errors = np.transpose([Y[i] - coef @ X[i] - b for coef, b in fits])
        assert_allclose(model.cv_results_[i], weights[i] * errors**2, rtol=1e-4, atol=1e-8)


@every_shape
@pytest.mark.parametrize("scoring", [None, "r2"])
def test_each_target_may_have_its_own_alpha(shape, scoring):
    X, Y, _ = drawn(shape, noise=np.array([0.01, 1, 30]))
    options = {"alphas": ALPHAS, "alpha_per_target": True, "scoring": scoring}
    model, peer = (each.RidgeCV(**options).fit(X, Y) for each in (ours, linear_model))
    assert len(set(peer.alpha_)) > 1
    for name in "alpha_", "best_score_", "coef_", "intercept_":
        assert_allclose(getattr(model, name), getattr(peer, name), rtol=1e-6, atol=1e-9)


def test_two_classes_are_scored_by_their_labels_when_one_row_is_left_out():
    X, y = problem(n=60)
    model = ours.RidgeClassifierCV([2.0], scoring="accuracy").fit(X, y)
    fits = (exact(X, 2.0 * y[:, None] - 1, 2.0, 1.0 * (np.arange(60) != i)) for i in range(60))
    guesses = [(coef @ row + b)[0] > 0 for row, (coef, b) in zip(X, fits, strict=True)]
    assert model.best_score_ == pytest.approx(np.mean(guesses == y))


@pytest.mark.parametrize("name", ["RidgeClassifier", "RidgeClassifierCV"])
@pytest.mark.parametrize("kind", ["two", "three", "labels"])
def test_classifiers_are_stored_and_exported(name, kind):
    X, y = problem("multinomial")
    y = {"two": y > 0, "three": np.array([*"abc"])[y], "labels": np.c_[y > 0, y < 2] * 1}[kind]
    model, peer = (getattr(each, name)().fit(X, y) for each in (ours, linear_model))
    fg.save(model, file := io.BytesIO())
    for twin in model, model.to_sklearn(), fg.load(io.BytesIO(file.getvalue())):
        assert_array_equal(twin.predict(X), peer.predict(X))
        assert_allclose(twin.decision_function(X), peer.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(("epsilon", "alpha"), [(1.35, 1e-4), (1.1, 5), (3, 0)])
def test_hubers_weights_and_scale_minimise_scikit_learns_objective_together(epsilon, alpha):
    (X, y), weights = problem("huber", spread=0.3), 1.0 + np.arange(200) % 3
    options = {"epsilon": epsilon, "alpha": alpha, "max_iter": 1000}
    model, peer = (
        each.HuberRegressor(**options).fit(X, y, weights) for each in (ours, linear_model)
    )
    slopes = np.clip((y - model.predict(X)) / model.scale_, -epsilon, epsilon)
    assert np.average(slopes**2, weights=weights) == pytest.approx(1, abs=1e-6)
    assert_allclose(
        np.c_[X, np.ones(200)].T @ (weights * slopes), alpha * np.r_[model.coef_, 0], atol=1e-5
    )
    assert_allclose([*model.coef_, model.scale_], [*peer.coef_, peer.scale_], atol=1e-3)
    assert_array_equal(model.outliers_, peer.outliers_)


def test_each_of_scikit_learns_other_names_says_what_to_use():
    for name in set(linear_model.__all__) - set(ours.__all__):
        with pytest.raises(AttributeError, match=r"Import it from sklearn\.linear_model"):
            getattr(ours, name)
    with pytest.raises(
        AttributeError, match=r"use fastgd\.LinearRegression, which has partial_fit"
    ):
        ours.SGDRegressor  # noqa: B018


@pytest.mark.parametrize("seed", range(4))
def test_the_grid_of_several_targets_spans_each_ones_own(seed):
    X, Y, weights = drawn("tall", seed=seed, spread=2, noise=np.array([1, 0.1, 10.0**-seed]))
    grids = [fg.path(fg.LinearRegression(), X, y, 5, weights).alphas for y in (Y, *Y.T)]
    assert_allclose(grids[0][[0, -1]], [np.max(grids[1:]), np.min(grids[1:])])


@every_shape
def test_a_chosen_ridge_knows_its_own_rows_in_a_summary(shape):
    X, Y, _ = drawn(shape, 1, noise=1e-3)
    model = ours.RidgeCV([1e-3]).fit(X, y := Y[:, 0])
    errors = fg.LinearRegression(1e-3).fit(X, y).summary(X, y, cov="posterior").std_err
    assert_allclose(model.summary(X, y, cov="posterior").std_err, errors, rtol=1e-3)


@every_shape
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("centre", [0, 1e7])
def test_many_targets_show_the_columns_spreads_and_their_own_values(shape, intercept, centre):
    X, Y, _ = drawn(shape, 9)
    X[:, 0], Y = X[:, 0] + centre, Y - Y.mean(axis=0) + centre
    model = fg.LinearRegression(2.0, fit_intercept=intercept).fit(np.asfortranarray(X), Y)
    least = values(X, Y, *exact(X, Y, 2.0, None, intercept), 2.0, np.ones(len(X))).astype(float)
    assert_allclose([result.value for result in model.result_], least, rtol=1e-7)
    assert_allclose(model._current().moments, [X.mean(axis=0), X.std(axis=0)], rtol=1e-8)


@every_shape
@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_folds_with_repeated_rows_wild_scales_and_no_noise_have_their_own_scores(shape, layout):
    X, Y, _ = drawn(shape, 2, spread=4, noise=1e-6)
    train, test = np.r_[5 : len(X), 5:9], np.arange(5)
    model = fg.LinearRegressionCV(alphas := ALPHAS * 1e-4, cv=[(train, test)])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best alpha")
        model.fit(LAYOUTS[layout](X), Y)
    fits = [exact(X[train], Y[train], alpha) for alpha in alphas]
    errors = [((Y[test] - X[test] @ coef.T - b) ** 2).mean() for coef, b in fits]
    assert_allclose(-model.scores_[0, 0], errors, rtol=1e-3)
