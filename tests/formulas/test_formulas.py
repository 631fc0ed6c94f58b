"""Formula fits on made-up tables, against statsmodels, finite differences and their twins."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special  # noqa: F401 (a formula names it)

import fastgd as fg

pl = pytest.importorskip("polars")  # it has no wheel for free-threaded Python


def draw(n=400, seed=0):
    rng = np.random.default_rng(seed)
    x, size, kind = rng.normal(size=n), rng.uniform(1, 9, n), rng.choice(list("abc"), n)
    firm, years = rng.integers(20, size=n), rng.uniform(0.5, 2, n)
    z = x / 2 + np.log(size) / 2 - (kind == "b") + np.sin(firm) / 2
    grade = pd.cut(z + rng.logistic(size=n), [-99, 0, 1, 99], labels=["low", "mid", "high"])
    columns = {"x": x, "size": size, "kind": kind, "firm": firm, "years": years, "grade": grade}
    return pd.DataFrame(columns).assign(
        flag=x + rng.normal(size=n) > 0,
        y=z + rng.normal(size=n),
        count=rng.poisson(years * np.exp(z)),
        cost=rng.gamma(3, np.exp(z)),
        won=1 * (z + rng.logistic(size=n) > 0),
    )


DATA = draw()
TERMS = "kind * x + bs(size, df=4) + flag"
TARGETS = {
    "squared": "y", "logistic": "won", "probit": "won", "cloglog": "won", "poisson": "count",
    "gamma": "cost", "tweedie": "count", "negative_binomial": "count", "multinomial": "grade",
    "ordinal": "grade", "quantile": "y", "huber": "y",
}  # fmt: skip
each_model = pytest.mark.parametrize("model", TARGETS)


def fitted(model="squared", terms=TERMS, data=DATA, **options):
    return fg.fit(f"{TARGETS[model]} ~ {terms}", data, model, **options)


@pytest.mark.parametrize(
    "terms",
    [TERMS, "0 + kind + x", "0 + x + C(firm) + kind * size", "0 + kind * x + C(firm)", "kind:x",
     "C(kind, Treatment('b')) + np.log(size)", "x + kind:grade", "C(firm) + firm:x"],
)  # fmt: skip
def test_the_model_is_statsmodels(terms):
    fit, peer = fitted(terms=terms), smf.ols(f"y ~ {terms}", DATA).fit()
    assert_allclose(fit.predict(DATA), peer.fittedvalues, atol=1e-8)
    assert_allclose([fit.df_resid, fit.r_squared], [peer.df_resid, peer.rsquared])
    assert_allclose(
        fit.predict(DATA[:3], "prediction").upper,
        peer.get_prediction(DATA[:3]).conf_int(True)[:, 1],
    )


@pytest.mark.filterwarnings("ignore:y varies no more than a Poisson")
@each_model
def test_a_pickle_keeps_the_state_of_transforms(model):
    terms = "kind + scale(x) + bs(size, df=4) + special.expit(years) + C(firm)"
    fit = fitted(model, terms, keep_rows=True)
    restored = pickle.loads(pickle.dumps(fit))
    assert_allclose(restored.predict(DATA[7:9]), fit.predict()[7:9])
    assert repr(restored) == repr(fit) and restored.anova().equals(fit.anova())


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.convert_dtypes]
)
def test_every_kind_of_table_drops_the_same_rows(convert):
    data = DATA.assign(unused=np.nan)
    data.loc[3, "x"], data.loc[5, "kind"], data.loc[8, "years"] = np.nan, None, np.nan
    fit = fitted("poisson", data=convert(data), exposure="years")
    assert (fit.n_rows, fit.n_dropped) == (397, 3) and "missing values: 3" in repr(fit)
    assert_allclose(fit.coef, fitted("poisson", data=DATA.drop([3, 5, 8]), exposure="years").coef)
    assert_array_equal(np.flatnonzero(np.isnan(fit.predict(convert(data)))), [3, 5, 8])
    with pytest.raises(ValueError, match="'kind' has a missing value at row 5"):
        fitted(data=convert(data), missing="raise")


def test_a_factor_of_many_levels_builds_no_dummy_columns():
    data = draw(100_000).assign(firm=lambda table: (table.index % 500).astype("category"))
    tracemalloc.start()
    fit = fitted(terms="x + firm", data=data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(fit.names) == 501 and peak < 100_000 * 500 * 8 / 8


@each_model
def test_margins_are_differences_of_predictions_with_delta_method_errors(model):
    weights = 1.0 + DATA.index % 2
    fit = fitted(model, "kind * x + log(size) + flag", weights=weights, weight_kind="frequency")
    found, step = fit.margins(), 1e-4
    assert found.names == ["kind[b]", "kind[c]", "x", "size", "flag"]

    def effects(coef):
        """After the fit's model has been given these coefficients."""
        own, blocks = fit._model, coef.reshape(-1, len(fit.names))
        if model == "ordinal":
            own.coef[:], own.link.thresholds[:] = coef[:-2], coef[-2:]
        else:
            blocks = np.vstack([0 * blocks[0], blocks]) if model == "multinomial" else blocks
            vars(own).update(coef=blocks[:, 1:], intercept=blocks[:, 0])

        def mean(**changes):
            return np.average(fit.predict(DATA.assign(**changes)), 0, weights)

        changes = [mean(kind=level) - mean(kind="a") for level in "bc"]
        for name in ("x", "size"):
            ends = [mean(**{name: DATA[name] + move}) for move in (step, -step)]
            changes.append((ends[0] - ends[1]) / 2 / step)
        return np.transpose([*changes, mean(flag=True) - mean(flag=False)]).ravel()

    coef = fit.coef.ravel().copy()
    assert_allclose(found.effect.ravel(), effects(coef), rtol=1e-5, atol=1e-8)
    if model in ("probit", "gamma", "multinomial", "ordinal"):
        slopes = optimize.approx_fprime(coef, effects, 1e-5)
        assert_allclose(found.std_err.ravel() ** 2, (slopes @ fit.cov @ slopes.T).diagonal(), 1e-3)


def test_a_step_has_no_slope():
    with pytest.warns(UserWarning, match="firm has no slope"):
        assert np.isnan(fitted(terms="x + I(firm > 5)").margins().effect).tolist() == [False, True]


@each_model
def test_confidence_limits_surround_the_mean(model):
    limits = fitted(model).predict(DATA[5:9], "confidence")
    assert limits.index.tolist() == [5, 6, 7, 8]
    assert np.all(limits["lower"] < limits["mean"]) and np.all(limits["mean"] < limits["upper"])


def test_confidence_limits_of_a_probability_are_statsmodels():
    peer = smf.logit("won ~ kind + x", DATA).fit(disp=0).get_prediction(DATA).conf_int()
    assert_allclose(fitted("logistic", "kind + x").predict(DATA, "confidence").iloc[:, 1:], peer)


@pytest.mark.parametrize(("model", "most"), [("gamma", 0.92), ("poisson", 0.98)])
def test_prediction_intervals_cover_new_rows(model, most):
    options = {"exposure": "years"} if model == "poisson" else {}
    fit, new = (
        fitted(model, "x + log(size) + kind + I(np.sin(firm))", level=0.9, **options),
        draw(2000, 1),
    )
    limits = fit.predict(new, "prediction")
    assert 0.88 < new[TARGETS[model]].between(limits.lower, limits.upper).mean() < most


@pytest.mark.parametrize("model", ["logistic", "multinomial", "ordinal"])
def test_leverages_add_up_to_the_coefficients_and_residuals_to_the_deviance(model):
    fit = fitted(model, weights=DATA.index % 3)
    near = 0.02 if model == "ordinal" else 1e-6  # its Hessian is observed, and not expected
    assert fit.leverage.sum() == pytest.approx(fit.coef.size, near)
    assert (fit.residuals() ** 2).sum() == pytest.approx(fit.deviance)
    assert np.isfinite(fit.cooks_distance).all()


@pytest.mark.parametrize("model", ["squared", "poisson", "logistic", "gamma", "negative_binomial"])
@pytest.mark.parametrize(
    "options", [{}, {"cov": "HC3"}, {"cov": "robust", "groups": DATA.index % 30}]
)
def test_absorbed_levels_leave_the_rest_as_it_was(model, options):
    options |= {"weights": 1 + DATA.index % 2, "weight_kind": "frequency"}
    whole = fitted(model, "x + kind + C(firm)", **options)
    fit = fitted(model, "x + kind", absorb="firm", **options)
    assert fit.names == whole.names[1:4] and "20 levels of" in repr(fit)
    assert_allclose([fit.coef, fit.std_err], [whole.coef[1:4], whole.std_err[1:4]], rtol=1e-5)
    assert_allclose(
        [fit.df_resid, fit.aic, fit.r_squared], [whole.df_resid, whole.aic, whole.r_squared]
    )
    assert_allclose([fit.predict(DATA), fit.leverage], [whole.predict(), whole.leverage], rtol=1e-5)


def test_absorbed_levels_with_no_events_are_left_out():
    data = DATA.assign(count=DATA["count"] * (DATA.firm != 3), sector=DATA.firm % 2)
    with pytest.warns(UserWarning, match="1 levels of firm"):
        fit = fitted("poisson", "x + sector", data, absorb="firm")
    expected = fitted("poisson", "x + C(firm)", data[data.firm != 3])
    assert_allclose(fit.coef, [expected.coef[1], np.nan], rtol=1e-6)


@pytest.mark.parametrize("model", ["squared", "multinomial", "ordinal"])
def test_a_nested_factors_last_levels_are_aliased(model):
    data = DATA.assign(sector=np.where(DATA.firm < 10, "old", "new"))
    fit, plain = (fitted(model, terms, data) for terms in ("sector + C(firm) + x", "C(firm) + x"))
    assert np.compress(np.isnan(np.atleast_2d(fit.coef)[0]), fit.names).tolist() == ["C(firm)[19]"]
    assert_allclose(fit.predict(data), plain.predict(), atol=1e-6)
    assert "aliased" in repr(fit) and fit.test("firm").df == fit.anova().df["C(firm)"]


def test_the_first_level_of_y_is_the_reference():
    answers = pd.Categorical.from_codes(DATA.won, ["yes", "no"])
    fit, plain = fg.fit("a ~ x", DATA.assign(a=answers)), fitted("logistic", "x")
    assert_allclose(fit.coef, plain.coef)
    assert fit.classes == ["yes", "no"] == fit.model.classes_.tolist()
    assert_allclose(fitted("logistic", "x", reference=1).coef, -plain.coef)


@pytest.mark.parametrize("y", [DATA.grade.astype(str), DATA.won])
def test_a_summarys_reference_is_that_of_a_refit(y):
    X, last = DATA[["x", "kind"]], y.max()
    found = fg.LogisticRegression(0).fit(X, y).summary(X, y, reference=last)
    expected = fg.fit("y ~ x + kind", X.assign(y=y), reference=last)
    assert found.classes == expected.classes
    assert_allclose([found.coef, found.std_err], [expected.coef, expected.std_err], rtol=1e-6)
    assert found.test("kind") == pytest.approx(expected.test("kind"), rel=1e-5)


def test_joint_tests_and_contrasts_are_statsmodels():
    fit, peer = fitted(terms="kind + x"), smf.ols("y ~ kind + x", DATA).fit()
    for found, L in [
        (fit.test("kind"), np.eye(4)[1:3]),
        (fit.test("kind[b]", "x"), np.eye(4)[[1, 3]]),
        (fit.contrast({"kind[b]": 1, "kind[c]": -1}), [[0, 1, -1, 0]]),
        (fit.contrast([[0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 1, 0]]), np.eye(4)[1:3]),
    ]:
        expected = peer.f_test(L)
        assert_allclose(found, [expected.fvalue, expected.df_num, expected.pvalue])


@pytest.mark.parametrize("model", ["squared", "poisson", "quantile"])
@pytest.mark.parametrize("kind", ["precision", "sampling"])
def test_the_scale_of_weights_that_are_no_counts_does_not_matter(model, kind):
    options = {"weight_kind": kind, "dispersion": "pearson" if model == "poisson" else None}
    small, large = (fitted(model, weights=DATA.years * size, **options) for size in (1e-4, 1e3))
    assert_allclose(small.std_err, large.std_err, rtol=1e-5)


@pytest.mark.parametrize("model", ["squared", "logistic", "quantile"])
@pytest.mark.parametrize("cov", ["HC1", "HC3"])
def test_frequency_weights_are_repeated_rows(model, cov):
    counts, cov = DATA.index % 3, "model" if model == "quantile" else cov
    repeated = fitted(model, "x + size", DATA.loc[DATA.index.repeat(counts)], cov=cov)
    weighted = fitted(model, "x + size", weights=counts, cov=cov, weight_kind="frequency")
    assert_allclose(weighted.cov, repeated.cov, 1e-6)


def test_the_table_shows_terms_references_and_ratios():
    fit = fitted("logistic", "kind + x", DATA.replace({"kind": {"c": "<b>c"}}), cov="HC1")
    lines = [line.split() for line in repr(fit).splitlines()]
    assert ["kind"] in lines and ["kind[<b>c]", "reference"] in lines and "(HC1)" in lines[0]
    row = [line for line in lines if line[:1] == ["x"]][-1]  # a wide table goes on below
    assert_allclose(np.array(row[-3:], float), [fit.odds_ratio[-1], *fit.ratio_conf_int[-1]], 1e-4)
    assert "<b>" not in fit._repr_html_() + fit.margins()._repr_html_()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fitted(terms="sizes"), "no column 'sizes'. Did you mean 'size'"),
        (lambda: fitted(terms="log(DATA2)"), "no column 'DATA2'"),
        (lambda: fitted(terms="nothing(x)"), "nothing"),
        (lambda: fitted(terms="x +* kind"), "cannot be read"),
        (lambda: fitted(terms="x | firm | kind"), "fixed effects"),
        (lambda: fitted(terms="log(x)"), r"log\(x\) is nan where"),
        (lambda: fitted(weights="wait"), "no column 'wait'"),
        (lambda: fitted(weights=[1, 2]), "400 rows but weights has 2"),
        (lambda: fitted(groups="firm"), "cov='robust'"),
        (lambda: fitted("ordinal", cov="HC3"), "HC3"),
        (lambda: fitted(reference=1), "reference"),
        (lambda: fitted("multinomial", reference="top"), "none of the classes"),
        (lambda: fg.fit("kind ~ x", DATA, "poisson"), "needs numbers"),
        (lambda: fg.fit("y ~ x", DATA, "ols"), "model"),
        (lambda: fg.fit("y ~ x", DATA.to_numpy()), "table"),
        (lambda: fitted().predict(DATA.assign(kind="z")), "'kind' has levels that were unseen"),
        (lambda: fitted(terms="C(firm)").predict(DATA.assign(firm=77)), "unseen in the fit: 77"),
        (lambda: fitted().predict(DATA[["x"]]), "no column 'kind'"),
        (lambda: fitted(offset=DATA.x).predict(DATA), "Pass offset="),
        (lambda: fitted("logistic").predict(DATA, "prediction"), "no prediction interval"),
        (lambda: fitted().test("age"), "'age' is no coefficient"),
        (lambda: fitted().contrast([1, 2]), "a column for each"),
        (lambda: fg.anova(fitted(terms="years"), fitted()), "not nested"),
        (lambda: fg.anova(fitted(), fitted(terms="x")), "not nested"),
        (lambda: fg.anova(fitted("probit", "x"), fitted("cloglog")), "other models"),
        (lambda: fg.anova(fitted(terms="x", data=DATA[1:]), fitted()), "other rows"),
        (lambda: fg.anova(fitted(terms="x", weights="flag"), fitted()), "other weights"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_line_is_nested_in_its_spline():
    assert fg.anova(fitted(terms="size"), fitted(terms="bs(size, df=4)")).df == 3


@pytest.mark.parametrize("model", ["poisson", "logistic", "ordinal"])
def test_pictures_draw_the_fits_own_numbers(model):
    fit, ax = fitted(model, "kind + x"), pyplot.subplots()[1]
    assert fg.plot.effect(fit, "x", ax=ax) is ax and len(ax.collections) == len(ax.lines)
    x, drawn = ax.lines[-1].get_data()
    expected = fit.predict(pd.DataFrame({"x": x, "kind": DATA.kind.mode()[0]}))
    assert_allclose(drawn, expected.reshape(len(x), -1)[:, -1])
    assert [label.get_text() for label in fg.plot.effect(fit, "kind").get_xticklabels()] == [*"abc"]
    assert len(fg.plot.residuals(fit).collections[0].get_offsets()) == fit.predict().size
    predicted, seen = fg.plot.calibration(fit, DATA, DATA[TARGETS[model]]).lines[0].get_data()
    assert predicted.mean() == pytest.approx(seen.mean(), rel=0.02)
    pyplot.close("all")


def test_the_picture_of_a_cross_validation_marks_the_choice():
    model = fg.GLMCV(alphas=5, l1_ratios=[0, 1]).fit(DATA[["x", "kind"]], DATA["count"])
    *curves, mark = fg.plot.cv(model).lines
    assert max(curve.get_ydata().max() for curve in curves) == model.scores_.mean(axis=0).max()
    assert mark.get_xdata()[0] == model.alpha_
    pyplot.close("all")
