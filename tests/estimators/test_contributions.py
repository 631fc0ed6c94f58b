"""`contributions` and `feature_importances_`, against each term's share worked out by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.base import clone
from support import LAYOUTS, problem

import fastgd as fg

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"age": RNG.normal(40, 9, 300), "city": RNG.choice(["Oslo", "Lima", "Pune"], 300)},
    index=np.arange(300) * 2,
).assign(years=RNG.uniform(1, 3, 300))
Y, WEIGHTS = RNG.integers(3, size=300), RNG.integers(4, size=300)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n", "d"), [(101, 3), (203, 13), (30_011, 37), (60, 150)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_columns_contribution_is_its_weight_times_its_distance_from_the_mean(
    layout, n, d, is_weighted
):
    rows, y = problem("logistic", n, d)
    weights = np.arange(n) % 3 if is_weighted else None
    rows = rows.astype(np.float32).astype(float)
    model = fg.LogisticRegression().fit(LAYOUTS[layout](rows), y, weights)
    expected = (rows - np.average(rows, 0, weights)) * model.coef_
    found = model.contributions(LAYOUTS[layout](rows[:50]))
    assert_allclose(found.iloc[:, :-1], expected[:50], atol=1e-10)
    assert_allclose(found.sum(axis=1), rows[:50] @ model.coef_[0] + model.intercept_, atol=1e-10)
    assert_allclose(model.feature_importances_, np.average(expected**2, 0, weights) ** 0.5, 1e-8)


@pytest.mark.parametrize("intercept", [True, False])
def test_far_and_constant_columns_keep_their_spread(intercept):
    rows = np.column_stack([1.7e9 + 1e6 * X.years, np.full(300, 0.1), X.age])
    model = fg.LinearRegression(1, fit_intercept=intercept).fit(rows, Y)
    assert_allclose(model.feature_importances_, abs(model.coef_) * rows.std(0) * [1, 0, 1], 1e-7)


@pytest.mark.parametrize(
    "model",
    [
        fg.LogisticRegression(),
        fg.LogisticRegression(0, multi_class="ovr"),
        fg.LogisticRegression(multi_class="ovo"),
        fg.LogisticRegressionCV(3),
        fg.OrdinalRegression(),
        fg.GLM("negative_binomial", theta=2),
        fg.LinearRegression(loss="huber"),
        fg.LinearRegression(1, loss="absolute"),
    ],
    ids=str,
)
def test_terms_average_zero_and_add_up_to_the_score(model):
    model = pickle.loads(pickle.dumps(clone(model).fit(X, Y, WEIGHTS)))
    columns = pd.get_dummies(X, dtype=float).rename(
        columns=lambda c: c.replace("_", "[") + "]" * ("_" in c)
    )
    scores = columns[model.coef_names_].to_numpy() @ np.atleast_2d(model.coef_).T + model.intercept_
    found = model.contributions(X)
    assert found.index.equals(X.index) and list(found.columns.get_level_values(-1)[:4]) == [
        *X,
        "baseline",
    ]
    shares = found.to_numpy().reshape(300, -1, 4)
    assert_allclose(shares.sum(axis=2), scores, atol=1e-10)
    assert_allclose(np.average(shares[..., :3], 0, WEIGHTS), 0, atol=1e-10)
    spread = np.average(shares[..., :3] ** 2, 0, WEIGHTS).mean(axis=0) ** 0.5
    assert_allclose(model.feature_importances_, spread, atol=1e-7)


def test_classes_unseen_levels_and_names():
    model = fg.LogisticRegression(0).fit(
        X.rename(columns={"age": "baseline"}), np.array([*"abc"])[Y]
    )
    row = {"baseline": 30, "city": "Rome", "years": 2}
    with pytest.warns(UserWarning, match="average"):
        found, scores = model.contributions(row), model.decision_function(row)
    assert list(found["b"]) == ["`baseline`", "city", "years", "baseline"]
    assert found["b", "city"][0] == pytest.approx(0, abs=1e-12)
    assert found["b"].sum(axis=1)[0] == pytest.approx(scores[0, 1])


def test_an_exposure_has_a_column():
    model = fg.GLM().fit(X, Y, exposure="years")
    found = model.contributions(X)
    assert list(found) == ["age", "city", "offset", "baseline"]
    assert_allclose(found["offset"], np.log(X.years))
    assert_allclose(np.exp(found.sum(axis=1)), model.predict(X))
    assert not model.contributions(X, exposure=1)["offset"].any()


def test_a_formula_has_a_column_for_each_term():
    rows = X.assign(y=Y > 0, twice=2 * X.years, age=X.age.where(X.index > 5))
    fit = fg.fit("y ~ city * bs(age, df=4) + years + twice", rows)
    found = fit.contributions(rows)
    assert list(found) == [
        "city",
        "bs(age, df=4)",
        "years",
        "twice",
        "city:bs(age, df=4)",
        "baseline",
    ]
    assert found[:3].isna().all(axis=None) and fit.contributions(rows[:2]).isna().all(axis=None)
    assert_allclose(found[3:], fit.contributions())
    assert_allclose(special.expit(found[3:].sum(axis=1)), fit.predict())
    assert_allclose(found.iloc[3:, :-1].mean(), 0, atol=1e-12)
    assert fit.contributions(rows.assign(twice=0)).isna().all(axis=None)


@pytest.mark.parametrize("width", [4, 2**13])
def test_streams_and_sparse_weights_know_their_rows(width):
    rows = sparse.random_array((400, width), density=2 / width, format="csr", rng=0)
    y, stream = np.arange(400) % 2, fg.LogisticRegression()
    for k in range(0, 400, 8):
        stream.partial_fit(rows[k : k + 8], y[k : k + 8], [0, 1])
    for model in stream, fg.LogisticRegression(0.1, l1_ratio=1).fit(rows, y).sparsify():
        found = model.contributions(rows)
        assert_allclose(found.sum(axis=1), model.decision_function(rows), atol=1e-10)
        assert_allclose(found.iloc[:, :-1].mean(), 0, atol=1e-10)
        assert_allclose(found.iloc[:, :-1].std(ddof=0), model.feature_importances_, atol=1e-7)


def test_threads_change_no_bit_of_the_moments():
    rows, y = problem("logistic", 60_000, 20)
    one, two = (fg.LogisticRegression(n_jobs=k).fit(rows, y).feature_importances_ for k in (1, 2))
    assert_array_equal(one, two)


def test_a_model_that_saw_no_rows_says_so():
    model = fg.LinearRegression()
    model.coef_, model.intercept_ = np.ones(2), 0.0
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(ValueError, match="means of the training rows"):
        model.contributions([[1, 2]])


def test_the_picture_steps_from_the_baseline_to_the_score():
    model, row = (
        fg.LinearRegression().fit(X, X.age + 9 * X.years),
        {"age": 70, "city": "Oslo", "years": 1},
    )
    ax = fg.plot.contributions(model, row, most=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["age = 70", "2 others"]
    starts, sizes = np.transpose([(bar.get_x(), bar.get_width()) for bar in ax.patches])
    assert_allclose([starts[0], starts[1] + sizes[1]], [(X.age + 9 * X.years).mean(), 79])
    binary = fg.LogisticRegression(missing="indicator").fit(X, np.where(Y, "good", "bad"))
    ax = fg.plot.contributions(binary, X[:1].assign(age=np.nan))
    assert "age = missing" in [label.get_text() for label in ax.get_yticklabels()]
    assert ax.get_xlabel() == "log odds of good"
    fit = fg.fit("y ~ age", X.assign(y=np.where(Y, "good", "bad")))
    assert fg.plot.contributions(fit, row).get_xlabel() == "log odds of good"
    classes = fg.LogisticRegression().fit(X, Y)
    with pytest.raises(ValueError, match="several scores"):
        fg.plot.contributions(classes, row)
    assert len(fg.plot.contributions(classes.contributions(row)[2]).patches) == 3
    pyplot.close("all")


def test_absorbed_effects_are_terms_too():
    rows = X.assign(y=Y, band=X.age // 10, half=X.age // 20)
    fit = fg.fit("y ~ age + offset(years) | city + band + half", rows, "squared")
    found = fit.contributions()
    assert_allclose(found.sum(axis=1), fit.predict())
    assert_allclose(found[["age", "city", "band", "half"]].mean(), 0, atol=1e-10)
    assert_allclose(found["offset(years)"], X.years[found.index])


def test_curves_pairs_and_gaps_have_a_column_each():
    rows, y = X.assign(age=X.age.mask(Y == 2)), np.sin(X.age / 5) + (X.city == "Oslo") * X.years + Y
    additive = fg.AdditiveRegressor(interactions=[("city", "years")]).fit(rows, y, WEIGHTS)
    for model in fg.LinearRegression(missing="indicator").fit(rows, y, WEIGHTS), additive:
        found = model.contributions(rows)
        assert_allclose(found.sum(axis=1), model.predict(rows))
        assert_allclose(np.average(found.iloc[:, :-1], 0, WEIGHTS), 0, atol=1e-10)
        spread = np.average(found["age"] ** 2, 0, WEIGHTS) ** 0.5
        assert model.feature_importances_[0] == pytest.approx(spread)
    assert list(found) == [*additive.term_names_, "baseline"]
    fit = fg.fit("y ~ s(age) + (1 | city)", rows.assign(y=y), "squared", missing="indicator")
    assert_allclose(fit.contributions(rows).sum(axis=1), fit.predict())
    assert_allclose(fit.contributions().iloc[:, :-1].mean(), 0, atol=1e-10)


@pytest.mark.parametrize("sets", ["trip", "trip:day"])
def test_a_choices_contributions_give_its_share_of_its_set(sets):
    rows = X.assign(trip=np.arange(300) // 3, day="Monday", y=np.arange(300) % 3 == 0)
    fit = fg.fit(f"y ~ ns(age, 2) + city | {sets}", rows, "conditional_logit")
    for found in fit.contributions(), fit.contributions(rows):
        shares = special.softmax(found.sum(axis=1).to_numpy().reshape(-1, 3), axis=1)
        assert_allclose(shares.ravel(), fit.predict(rows))
        assert_allclose(found.iloc[:, :-1].mean(), 0, atol=1e-10)
    new = fit.contributions(rows[:3].assign(trip=-1))
    assert_allclose(special.softmax(new.sum(axis=1)), fit.predict(rows[:3]))
