"""Several targets and `fit_many`, against one fit at a time."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from support import LAYOUTS, problem

import fastgd as fg

MODELS = [
    ("squared", fg.LinearRegression()),
    ("squared", fg.LinearRegression(3, l1_ratio=0.5)),
    ("huber", fg.LinearRegression(loss="huber")),
    ("quantile", fg.LinearRegression(loss="quantile", quantile=0.31)),
    ("logistic", fg.LogisticRegression(0)),
    ("logistic", fg.LogisticRegression(standardize=True)),
    ("poisson", fg.GLM(alpha=2)),
    ("gamma", fg.GLM("gamma")),
    ("probit", fg.GLM("binomial", link="probit")),
]
each_model = pytest.mark.parametrize(("loss", "model"), MODELS, ids=str)


@each_model
@pytest.mark.parametrize("layout", ["rows", "columns", "csr", "table"])
@pytest.mark.parametrize(("n", "d"), [(200, 4), (12_000, 100)])
def test_several_targets_are_each_fitted_alone(loss, model, layout, n, d):
    if d > 4 and (layout != "rows" or loss == "quantile"):
        n, d = 1500, 10
    (X, y), weights = problem(loss, n, d, spread=0.3), 1.0 + np.arange(n) % 2
    Y = np.column_stack([y, y[::-1], np.roll(y, 1)])
    together = clone(model).fit(LAYOUTS[layout](X), Y, weights)
    assert together.coef_.shape == (3, d) and together.predict(LAYOUTS[layout](X)).shape == (n, 3)
    for column, result, coef in zip(Y.T, together.result_, together.coef_, strict=True):
        alone = clone(model).fit(X, column, weights)
        assert result.converged and result.value == pytest.approx(alone.result_.value, rel=2e-8)
        assert_allclose(coef, alone.coef_.ravel(), atol=2e-3)


def test_several_targets_have_scikit_learns_shapes_on_dask_too():
    X, y = problem("squared")
    peer = linear_model.Ridge(2).fit(X, Y := np.column_stack([y, y**2]))
    for rows in X, da.from_array(X, chunks=(110, -1)):
        model = fg.LinearRegression(2).fit(rows, Y)
        assert_allclose(model.intercept_, peer.intercept_)
        assert_allclose(model.predict(rows), peer.predict(X))
        assert model.score(rows, Y) == pytest.approx(peer.score(X, Y))
    assert fg.path(model, X, Y, 3).coefs.shape == (3, 2, 6)


def test_each_label_has_its_own_probability_and_its_own_verdict():
    X, y = problem()
    Y = np.column_stack([y, X[:, 0] > 0])
    alone = fg.LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(fg.LogisticRegression().fit(X, Y).predict_proba(X)[:, 0], alone, atol=1e-6)
    with pytest.warns(fg.SeparationWarning):
        results = fg.LogisticRegression(0).fit(X, Y).result_
    assert [result.converged for result in results] == [True, False]
    with pytest.raises(ValueError, match="row 0, column 1"):
        fg.GLM().fit(X, Y - [0, 2])


@each_model
@pytest.mark.parametrize("layout", ["rows", "columns", "csc", "table"])
@pytest.mark.parametrize("kind", ["groups", "weights", "each"])
def test_many_fits_are_those_of_a_loop(loss, model, layout, kind):
    (X, y), rng = problem(loss, 600, 3, spread=1), np.random.default_rng(0)
    X[:, 0] += 1e4
    groups, weights = rng.choice(["c", "a", "b"], 600), rng.poisson(1, (3, 600))
    each = rng.normal(size=(600, 3)) + np.array([0, 5, 1e6])
    given = {"groups": groups, "weights": weights, "each": each}[kind]
    fits = fg.fit_many(model, LAYOUTS[layout](X), y, **{kind: given})
    assert fits.converged.all() and fits.keys.tolist() == (
        ["a", "b", "c"] if kind == "groups" else [0, 1, 2]
    )
    for k, key in enumerate(fits.keys):
        inputs = {
            "groups": (X[groups == str(key)], y[groups == str(key)]),
            "weights": (X, y, weights[k]),
            "each": (np.column_stack([X, each[:, k]]), y),
        }[kind]
        alone = clone(model).fit(*inputs)
        assert_allclose(fits.coef[k], alone.coef_.ravel(), rtol=1e-4, atol=1e-7)
        assert fits.intercept[k] == pytest.approx(np.ravel(alone.intercept_)[0], rel=1e-4)
        if model.alpha != 0:
            assert np.isnan(fits.std_err).all()
        elif loss != "quantile":
            table = alone.summary(*inputs, weight_kind="frequency")
            assert_allclose(fits.std_err[k], table.std_err[1:], rtol=1e-5)
            assert_allclose(fits.p_value[k], table.p_value[1:], rtol=2e-3, atol=1e-12)


def test_groups_with_exposure_are_statsmodels():
    (X, y), exposure, groups = problem("poisson"), np.linspace(1, 2, 200), np.arange(200) % 2
    table = pd.DataFrame(X, columns=list("abcdef"))
    fits = fg.fit_many(fg.GLM(), table, y, groups=groups, exposure=exposure).to_pandas()
    peer = sm.Poisson(y[1::2], sm.add_constant(X[1::2]), exposure=exposure[1::2]).fit(disp=False)
    assert_allclose(
        fits.loc[1].iloc[:, :3].T, [peer.params[1:], peer.bse[1:], peer.pvalues[1:]], 1e-5
    )
    assert fits.loc[1].index.tolist() == list("abcdef")


def test_a_fit_that_fails_marks_its_row_and_one_warning_counts_them():
    (X, y), groups = problem(n=400, d=2), np.arange(400) // 100
    y[100:200], y[300:] = 1, X[300:, 0] > 0
    with pytest.warns(ConvergenceWarning, match="2 of the 4 fits failed") as caught:
        fits = fg.fit_many(fg.LogisticRegression(0), X, y, groups=groups)
    assert len(caught) == 1
    assert_array_equal(fits.converged, [True, False, True, False])
    assert_array_equal(np.isfinite(fits.coef[:, 0]), fits.converged)


def test_a_column_that_adds_nothing_has_no_error():
    X, y = problem()
    each = np.column_stack([np.ones(200), X[:, 1], np.arange(200)])
    fits = fg.fit_many(fg.LogisticRegression(0), X, y, each=each)
    assert_array_equal(np.isnan(fits.p_value[:, -1]), [True, True, False])


def test_the_bits_do_not_depend_on_the_threads():
    X, y = problem(n=3000)
    weights = np.random.default_rng(0).poisson(1, (100, 3000))
    fits = [fg.fit_many(fg.LogisticRegression(), X, y, weights=weights, n_jobs=n) for n in (1, 2)]
    assert_array_equal(fits[0].coef, fits[1].coef)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "exactly one"),
        ({"groups": [1, 2]}, "groups"),
        ({"weights": np.ones(200)}, "shape"),
        ({"weights": -np.ones((2, 200))}, "negative"),
        ({"each": np.ones((3, 200))}, "shape"),
    ],
)
def test_bad_arguments_are_named(given, cause):
    with pytest.raises(ValueError, match=cause):
        fg.fit_many(fg.LogisticRegression(), *problem(), **given)


def shops(n=600):
    rng = np.random.default_rng(0)
    columns = {
        "x": rng.normal(size=n),
        "city": rng.choice([*"abc"], n),
        "year": rng.normal(2000, 5, n),
    }
    ways = pd.DataFrame({"shop": rng.choice(["s", "t"], n), "floor": rng.integers(2, size=n)})
    return pd.DataFrame(columns), ways, rng.integers(3, size=n)


@pytest.mark.parametrize(
    "model",
    [fg.LinearRegression(), fg.GLM(alpha=1), fg.LogisticRegression(), fg.OrdinalRegression()],
    ids=str,
)
def test_each_row_is_predicted_by_its_groups_model(model):
    X, ways, y = shops()
    y = np.array(["no", "yes"])[y % 2] if isinstance(model, fg.LogisticRegression) else y
    fits = fg.fit_many(model, X, y, groups=ways, offset=X.x / 2)
    assert fits.keys.tolist() == [("s", 0), ("s", 1), ("t", 0), ("t", 1)]
    assert fits.to_pandas().index[0] == (("s", 0), "x")
    for method in {"predict", "predict_proba"} & {*dir(model)}:
        found = getattr(pickle.loads(pickle.dumps(fits)), method)(X, ways, offset=X.x / 2)
        for rows in ways.groupby(["shop", "floor"]).indices.values():
            own = X.iloc[rows]
            expected = getattr(clone(model).fit(own, y[rows], offset=own.x / 2), method)(
                own, own.x / 2
            )
            is_text = expected.dtype.kind == "U"
            assert np.all(found[rows] == (expected if is_text else pytest.approx(expected, 1e-4)))


def test_several_group_columns_may_come_in_any_form():
    X, ways, y = shops()
    expected = fg.fit_many(fg.GLM(), X, y, groups=ways.shop + ways.floor.astype(str))
    means, whole = expected.predict(X, ways.shop + ways.floor.astype(str)), X.join(ways)
    forms = [ways.shop, ways.floor], ways.to_numpy(), list(ways.itertuples(False, None))
    for rows, groups in *((X, form) for form in forms), (whole, ["shop", "floor"]):
        fits = fg.fit_many(fg.GLM(), rows, y, groups=groups)
        assert_array_equal(fits.coef, expected.coef)
        assert_array_equal(fits.predict(rows, groups), means)
    for turned in (whole, ["floor", "shop"]), (X, ways[["floor", "shop"]]):
        assert_array_equal(fits.predict(*turned), means)
    assert fits.feature_names_in_.tolist() == list(X)
    assert_allclose(fits.predict(whole.iloc[0].to_dict(), ["shop", "floor"]), means[:1])


def test_a_row_that_no_model_determines_is_nan():
    X, ways, y = shops()
    kept = ~((ways.shop == "s") & (X.city == "a"))
    fits = fg.fit_many(fg.LinearRegression(), X[kept], y[kept], groups=ways.shop[kept])
    found, own = fits.predict(X, ways.shop), (ways.shop == "s") & kept
    assert_array_equal(np.isnan(found), ~kept)
    assert_allclose(found[own], fg.LinearRegression().fit(X[own], y[own]).predict(X[own]))
    with pytest.warns(UserWarning, match="'city' has levels that no fit saw.*NaN"):
        assert np.isnan(fits.predict(X[:2].assign(city="z"), ["s", "t"])).all()
    with pytest.warns(UserWarning, match="no model, such as 'u'"):
        assert np.isnan(fits.predict(X[:2], ["u", "t"])).tolist() == [True, False]
