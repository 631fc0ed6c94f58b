"""Under the defaults a result is right, or is refused with its cause."""

import pickle
import sys
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import get_scorer, mean_pinball_loss
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline

import fastgd as fg
from fastgd import linear_model

RNG, N = np.random.default_rng(2), 300
X = pd.DataFrame({"x": RNG.normal(size=N), "town": RNG.choice(list("abc"), N, p=[0.6, 0.3, 0.1])})
Y = X.x + 2 * (X.town == "c") + RNG.standard_t(4, N)
YEARS = pd.Series(RNG.uniform(0.2, 5, N))
TABLE = X.assign(claims=RNG.poisson(YEARS * np.exp(X.x / 2)), years=YEARS, n=1 + np.arange(N) % 3)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("place", [pd.DataFrame, lambda table: dd.from_pandas(table, 3)])
def test_an_unseen_level_with_no_penalty_is_the_average_one(intercept, place):
    model = fg.LinearRegression(fit_intercept=intercept).fit(place(X), Y, TABLE.n)
    expected = np.average(model.predict(X.assign(x=0.0)), weights=TABLE.n)
    new = pd.DataFrame({"x": [0.0], "town": ["z"]})
    with pytest.warns(UserWarning, match="average"):
        assert model.predict(new) == pytest.approx(expected)
    assert model.to_sklearn().predict(new) == pytest.approx(expected)


@pytest.mark.parametrize(("fitted", "new"), [(["1", "2"], [1, 2]), ([1, 2], ["1", "2"])])
def test_codes_may_not_change_between_text_and_numbers(fitted, new):
    model = fg.LinearRegression(1).fit(pd.DataFrame({"zip": pd.Categorical(fitted)}), [0, 1])
    with pytest.raises(ValueError, match=r"'zip' holds .* in the fit"):
        model.predict(pd.DataFrame({"zip": new}))


@pytest.mark.parametrize("values", [["1.5", "2", ""], [*map(str, range(13))], ["$1,200.50", "$3"]])
@pytest.mark.parametrize("make", [pd.DataFrame, pa.table])
def test_numbers_as_text_are_refused(values, make):
    with pytest.raises(ValueError, match="'a' holds numbers as text"):
        fg.LinearRegression(1).fit(make({"a": values}), range(len(values)))


@pytest.mark.parametrize("model", [fg.LinearRegression(), fg.LinearRegression(loss="huber")])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_a_stream_learns_a_later_level(model, start):
    early, model = (
        X.town != "c",
        getattr(sklearn.clone(model), start)(X[X.town != "c"], Y[X.town != "c"]),
    )
    for _ in range(40):
        model.partial_fit(X, Y)
    exact = sklearn.clone(model).fit(X, Y)
    assert_allclose(model.predict(X[~early]), exact.predict(X[~early]), atol=0.2)


@pytest.mark.parametrize(
    "place", [pd.DataFrame, pa.table, lambda t: dd.from_pandas(t.sample(frac=1, random_state=0), 3)]
)
def test_arguments_may_name_columns(place):
    model = fg.GLM().fit(place(TABLE), "claims", "n", exposure="years")
    expected = fg.GLM().fit(X, TABLE.claims, TABLE.n, exposure=YEARS)
    assert_allclose(model.predict(TABLE), expected.predict(X, exposure=YEARS), 1e-6)
    assert model.score(place(TABLE), "claims") == pytest.approx(
        expected.score(X, TABLE.claims, exposure=YEARS)
    )
    with pytest.raises(ValueError, match="add the column 'years'"):
        model.predict(X)
    with pytest.raises(ValueError, match="y='claim' names no column"):
        model.fit(place(TABLE), "claim")


def test_an_exposure_is_no_offset_and_cannot_be_exported():
    model = fg.GLM().fit(X, TABLE.claims, exposure=YEARS)
    for call in (
        lambda: model.predict(X, 0),
        model.to_sklearn,
        lambda: model.score(X, TABLE.claims),
    ):
        with pytest.raises(ValueError, match="exposure"):
            call()
    assert fg.GLM().fit(X, TABLE.claims, offset=0, exposure=np.ones(N)).predict(X).shape == (N,)


@pytest.mark.parametrize(
    "pair",
    [
        lambda t: (t[["x"]].persist(), Y.to_numpy()),
        lambda t: (t[["x"]].values, da.from_array(Y.to_numpy(), 100)),
        lambda t: (t.shuffle("town")[["x"]].reset_index(drop=True), t.y),
        lambda t: (t.sort_values("x", ignore_index=True)[["x"]], t.y),
    ],
)
def test_rows_that_dask_may_have_moved_are_refused(pair):
    table = dd.from_pandas(X.assign(y=Y).sample(frac=1, random_state=0), 3)
    with pytest.raises(ValueError, match="y='column'"):
        fg.LinearRegression().fit(*pair(table))


def test_ordered_words_are_ranked_by_their_type_and_shown_sorted():
    ranks, words = np.digitize(Y, [-0.5, 1]), ["poor", "fair", "good"]
    y, plain = pd.Categorical.from_codes(ranks, words), fg.OrdinalRegression().fit(X, ranks)
    with pytest.warns(sklearn.exceptions.DataConversionWarning):
        model = fg.OrdinalRegression().fit(X, pd.DataFrame({"y": y}))
    scorer = get_scorer("neg_log_loss")
    assert scorer(model, X, y) == pytest.approx(scorer(plain, X, ranks))
    assert_allclose(fg.evaluate(model, X, y).confusion, fg.evaluate(plain, X, ranks).confusion)
    with pytest.raises(ValueError, match="no order"):
        model.fit(X, np.asarray(y))


@pytest.mark.parametrize("scale", [1e-5, 1e5])
@pytest.mark.parametrize("place", [np.asarray, lambda a: da.from_array(a, 110)])
def test_hubers_default_is_statsmodels_in_any_unit(scale, place):
    rows = X[["x"]].to_numpy()
    peer = sm.RLM(Y.to_numpy(), sm.add_constant(rows)).fit(tol=1e-12, conv="coefs")
    model = fg.LinearRegression(loss="huber").fit(place(rows), scale * Y.to_numpy())
    assert_allclose(
        [model.intercept_, *model.coef_, model.delta_],
        scale * np.append(peer.params, 1.345 * peer.scale),
        1e-4,
    )


def test_hubers_errors_are_refused_far_below_the_residuals():
    with pytest.raises(ValueError, match=r"delta=0\.01"):
        fg.LinearRegression(loss="huber", delta=0.01).fit(X, Y).summary(X, Y)


def test_huber_settles_where_most_rows_are_fitted_exactly():
    model = fg.LinearRegression(loss="huber").fit(X[["x"]], np.where(np.arange(N) % 9, 3 * X.x, Y))
    assert model.result_.converged and model.coef_ == pytest.approx(3)


@pytest.mark.parametrize("seed", range(8))
def test_theta_is_the_highest_maximum(seed):
    rng = np.random.default_rng(seed)
    y = np.append(rng.negative_binomial(0.7, 0.15, 10), 10 ** rng.integers(2, 6))
    means = np.append(np.full(10, y[:10].mean()), y[-1])

    def loss(theta):
        return -stats.nbinom.logpmf(y, theta, theta / (theta + means)).sum()

    with warnings.catch_warnings(action="ignore"):
        theta = fg.GLM("negative_binomial").fit(np.eye(11)[:, -1:], y).theta_
    least = optimize.brute(
        lambda t: loss(np.exp(t[0])), [(-4, 15)], Ns=400, full_output=True, finish=None
    )[1]
    assert loss(min(theta, 1e8)) <= least + 1e-3


def test_a_setting_without_its_loss_is_refused():
    for setting in {"quantile": 0.9}, {"delta": 2.0, "loss": "absolute"}:
        with pytest.raises(ValueError, match="needs loss="):
            fg.LinearRegression(**setting).fit(X, Y)


def test_a_quantiles_folds_are_scored_by_its_own_loss():
    own, (train, test) = {"loss": "quantile", "quantile": 0.8}, next(KFold(3).split(X))
    model = fg.LinearRegressionCV([1.0], cv=3, **own).fit(X, Y)
    fold = fg.LinearRegression(1, **own).fit(X.iloc[train], Y[train]).predict(X.iloc[test])
    assert model.scores_[0, 0, 0] == pytest.approx(-mean_pinball_loss(Y[test], fold, alpha=0.8))


def test_importances_are_the_spread_of_each_columns_share():
    model = fg.LinearRegression(1).fit(X, Y)
    shares = model.predict(X.assign(town="a")), model.predict(X.assign(x=0.0))
    assert_allclose(model.feature_importances_, np.std(shares, axis=1))


def test_scikit_learns_tools_know_a_lasso_and_a_splitter_of_groups():
    rows = RNG.normal(size=(N, 4))
    y = rows @ [9, 0.5, 0, 0]
    assert SelectFromModel(fg.LinearRegression(5, l1_ratio=1)).fit(rows, y).get_support().sum() == 2
    model, groups = linear_model.LassoCV(cv=GroupKFold(3)), np.arange(N) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(sklearn.clone(model)).fit(rows, y, groups=groups)[-1]
    assert_allclose(routed.mse_path_, model.fit(rows, y, groups=groups).mse_path_)


def test_many_fits_give_nan_for_what_a_group_leaves_open_or_ambiguous():
    groups = np.where(X.town == "a", 0, np.arange(N) % 2)
    fits = fg.fit_many(fg.LinearRegression(), X, Y, groups=groups)
    assert np.isnan(fits.coef).tolist() == [[False] * 3, [False, True, True]]
    given = {"groups": np.arange(N) % 2, "sample_weight": YEARS}
    assert np.isnan(fg.fit_many(fg.LinearRegression(), X[["x"]], Y, **given).std_err).all()
    fits = fg.fit_many(fg.LinearRegression(), X[["x"]], Y, **given, weight_kind="precision")
    assert fits.std_err[0, 0] == pytest.approx(
        sm.WLS(Y[::2], sm.add_constant(X.x[::2]), YEARS[::2]).fit().bse["x"]
    )


def test_no_call_touches_the_warning_filters(monkeypatch):
    class Watched(warnings.catch_warnings):
        def __enter__(self):
            callers.append(sys._getframe(1).f_globals["__name__"])
            return super().__enter__()

    callers = []
    monkeypatch.setattr(warnings, "catch_warnings", Watched)
    fg.fit_many(fg.LinearRegression(loss="absolute"), X, Y, groups=np.arange(N) % 2)
    fg.fit("y ~ bs(x, df=4) + town", X.assign(y=Y), "squared").anova()
    assert not [name for name in callers if name.startswith("fastgd")]


def test_an_evaluation_holds_no_rows():
    model = fg.LogisticRegression().fit(X, Y > 0)
    sizes = [
        len(
            pickle.dumps(
                fg.evaluate(
                    model, pd.concat([X] * k).assign(x=RNG.normal(size=N * k)), np.tile(Y > 0, k)
                )
            )
        )
        for k in (9, 90)
    ]
    assert sizes[1] < 1.01 * sizes[0] < 10_000


def test_dollars_stay_text():
    rows = pd.DataFrame({"a$_$": X.x, "b": YEARS})
    fg.plot.boundary(fg.LogisticRegression().fit(rows, Y > 0), rows, Y > 0).figure.canvas.draw()
    html = fg.LinearRegression().fit(rows, Y).summary(rows, Y)._repr_html_()
    assert html.count("mathjax_ignore") == html.count("<p") + html.count("<table")
