"""Absorbed factors and the conditional logit, against R, and against every dummy written out."""

import io
import json
import pickle

import fixest_cases
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from scipy.linalg import orth

import fastgd as fg

pytestmark = pytest.mark.filterwarnings("ignore:These were left out")
FROM_R, PANEL = json.loads(fixest_cases.FILE.read_text()), fixest_cases.table("panel")
CHOICES = fixest_cases.table("choices")


@pytest.mark.filterwarnings("ignore::fastgd.SeparationWarning", "ignore:With only")
@pytest.mark.parametrize("name", fixest_cases.CASES)
def test_fits_are_rs(name):
    (data, formula, model, options, _), expected = fixest_cases.CASES[name], FROM_R[name]
    fit = fg.fit(formula, fixest_cases.table(data), model, **options)
    assert fit.model.result_.converged and [fit.n_rows] == expected["n_rows"]
    assert_allclose(fit.coef, expected["coef"], rtol=1e-5)
    assert_allclose(fit.std_err, expected["std_err"], rtol=0.01)
    if "weights" not in options and model != "gamma" and name != "trials":  # other constants
        assert_allclose(fit.loglik, expected["loglik"], rtol=1e-7)


def dummies(data, effects):
    cells = (data.groupby(each.split(":")).ngroup() for each in effects)
    return np.hstack([np.eye(own.max() + 1)[own] for own in cells])


def drawn(seed):
    """A small table whose factors may be crossed, nested, chained or in islands."""
    rng = np.random.default_rng(seed)
    n = rng.integers(60, 400)
    a = np.sort(rng.integers(rng.integers(3, n // 3), size=n))
    kinds = [
        rng.integers(rng.integers(2, 25), size=n), a // 3, (a + rng.integers(2, size=n)) // 2,
        a // 5 * 3 + rng.integers(3, size=n),
    ]  # fmt: skip
    b, c = (kinds[k] for k in rng.integers(4, size=2))
    x = rng.normal(size=n) + 10.0 ** rng.integers(4) * np.sin(a)
    data = pd.DataFrame({"a": a, "b": b, "c": c, "d": a + b, "x": x, "u": rng.normal(size=n)})
    z = data.u / 2 + np.sin(a) + np.cos(b)
    data = data.assign(
        k=rng.choice(list("pqr"), n), w=rng.integers(3, size=n) * 1.5, y=z + rng.normal(size=n),
        count=rng.poisson(np.exp(z)), won=1 * (z + rng.logistic(size=n) > 0),
    )  # fmt: skip
    effects = [["a"], ["a", "b"], ["b", "a", "c"], ["a", "b", "d"], ["a:k", "b"], ["b:c", "a", "c"]]
    return data.sample(frac=1, random_state=seed), effects[rng.integers(len(effects))], rng


@pytest.mark.filterwarnings("ignore:The coefficients of", "ignore:The design matrix")
@pytest.mark.parametrize("seed", range(60))
def test_least_squares_is_that_on_all_dummies(seed):
    data, effects, rng = drawn(seed)
    options = {"weights": "w", "weight_kind": "precision"} if seed % 2 else {}
    cov = rng.choice(["model", "HC1", "HC2"])
    fit = fg.fit(f"y ~ x + u | {' + '.join(effects)}", data, "squared", cov=cov, **options)
    rows = data.loc[fit.residuals().index].query("w > 0" if options else "w == w")
    # Their span, since statsmodels may take the rounding of redundant dummies for a direction.
    X, w = np.c_[rows.x, rows.u, orth(dummies(rows, effects), 1e-10)], rows.w if options else 1.0
    with np.errstate(all="ignore"):
        whole = sm.WLS(rows.y, X, w).fit(cov_type="HC1" if cov == "HC1" else "nonrobust")
    assert_allclose(fit.coef, whole.params[:2], rtol=1e-7)
    assert fit.df_resid == whole.df_resid
    assert_allclose(fit.predict(rows), whole.fittedvalues, atol=1e-7)
    inverse = np.linalg.pinv(whole.model.wexog, 1e-12)
    leverage = (whole.model.wexog * inverse.T).sum(axis=1)
    assert_allclose(fit.leverage[rows.index], leverage, atol=1e-7)
    squares = whole.wresid**2 / np.where(leverage < 1 - 1e-9, 1 - leverage, np.inf)
    errors = np.sqrt(inverse[:2] ** 2 @ squares) if cov == "HC2" else whole.bse[:2]
    assert_allclose(fit.std_err, errors, rtol=1e-6)

    # A new row is determined if it lies in the span of the old ones.
    new = rows.assign(b=rng.permutation(rows.b), c=rng.permutation(rows.c))
    both = dummies(pd.concat([rows, new]), effects)
    old, mixed = np.split(both, 2)
    is_known = np.abs(mixed - mixed @ np.linalg.pinv(old, 1e-12) @ old).max(axis=1) < 1e-7
    assert_array_equal(np.isfinite(fit.predict(new)), is_known)


def separated_rows(X, y, is_binary):
    """By a linear programme: those that some direction moves towards y, and moves none away."""
    from scipy.optimize import linprog

    n, signs = len(y), np.where(y == 0, -1, 1)
    A, is_free = sparse.csr_array(X * signs[:, None]), (y == 0) | is_binary
    bounds = [(None, None)] * X.shape[1] + [(0, int(own)) for own in is_free]
    both = sparse.hstack([-A, sparse.eye_array(n)], "csr")
    held = both[np.flatnonzero(~is_free)]
    cost = np.r_[np.zeros(X.shape[1]), -np.ones(n)]
    return linprog(cost, both, np.zeros(n), held, np.zeros(held.shape[0]), bounds).x[-n:] > 0.5


@pytest.mark.filterwarnings("ignore::fastgd.SeparationWarning")
@pytest.mark.parametrize("seed", range(80))
def test_exactly_the_separated_rows_are_left_out(seed):
    data, effects, rng = drawn(seed)
    y, model = [("count", "poisson"), ("won", "logistic")][seed % 2]
    data["v"] = np.cos(data.b) + (data[y] == 0) * (rng.random(len(data)) < 0.1) * rng.integers(2)
    X = np.c_[data.u, data.v, dummies(data, effects)]
    rows = data[~separated_rows(X, data[y].to_numpy(), y == "won")]
    for _ in range(len(rows)):
        sizes = [rows.groupby(each.split(":")).u.transform("size") for each in effects]
        if (is_kept := np.min(sizes, axis=0, initial=2) > 1).all():
            break
        rows = rows[is_kept]
    formula = f"{y} ~ u + v | {' + '.join(effects)}"
    if not len(rows):
        with pytest.raises(ValueError, match="perfectly"):
            fg.fit(formula, data, model)
        return
    fit = fg.fit(formula, data, model)
    assert fit.residuals().index.equals(rows.index) and fit.model.result_.converged
    X, means = np.c_[rows.u, rows.v, dummies(rows, effects)], fit.predict()
    assert np.abs((rows[y] - means) @ X).max() < 1e-6
    if np.isfinite(fit.coef[0]):
        variances = means * (1 - means * (y == "won"))
        root = np.linalg.pinv(X * np.sqrt(variances.to_numpy())[:, None], 1e-12)
        assert fit.std_err[0] == pytest.approx(np.linalg.norm(root[0]), 1e-5)


@pytest.mark.filterwarnings("ignore::fastgd.SeparationWarning")
@pytest.mark.parametrize("seed", range(12))
def test_an_estimated_theta_loses_the_rows_that_poisson_does(seed):
    data, effects, rng = drawn(seed)
    data["y"] = rng.poisson(np.exp(3 * np.sin(data.a)) * rng.gamma(0.5, 2, len(data)))
    data["v"] = np.cos(data.b) + (data.y == 0) * (rng.random(len(data)) < 0.1)
    formula = f"y ~ u + v | {' + '.join(effects)}"
    poisson, spread = (fg.fit(formula, data, model) for model in ("poisson", "negative_binomial"))
    assert spread.model.result_.converged
    assert spread.residuals().index.equals(poisson.residuals().index)


def test_long_identifiers_with_gaps_stay_apart():
    data = drawn(0)[0]
    data["id"] = pd.array(data.a + 2**60, "Int64")
    data.loc[data.index[:3], "id"] = pd.NA
    fit, expected = fg.fit("y ~ u | id", data, "squared"), fg.fit("y ~ u | a", data[3:], "squared")
    assert_allclose([fit.coef, fit.std_err], [expected.coef, expected.std_err])


def test_factor_takes_its_levels_as_r_does():
    data = drawn(0)[0]
    fit, means = (
        fg.fit("y ~ factor(k, ['r', 'q', 'p'])", data, "squared"),
        data.groupby("k").y.mean(),
    )
    assert_allclose(fit.coef, [means.r, means.q - means.r, means.p - means.r])


def test_a_robust_anova_refuses_fits_whose_offsets_differ():
    data = drawn(0)[0]
    fits = [fg.fit(f, data, "poisson", cov="robust") for f in ("count ~ offset(u)", "count ~ u")]
    with pytest.raises(ValueError, match="offsets"):
        fg.anova(*fits)


@pytest.mark.parametrize("model", ["squared", "poisson"])
def test_a_long_chain_of_firms_is_solved(model):
    """Each worker links a firm to the next, so that alternating means would never end."""
    rng, row = np.random.default_rng(0), np.arange(40_000)
    data = pd.DataFrame(
        {"worker": row // 4, "firm": (row + 2) // 4, "x": rng.normal(size=len(row))}
    )
    data["y"] = rng.poisson(30 * np.exp(data.x / 4 + np.sin(data.firm / 500)))
    fit = fg.fit("y ~ x | worker + firm", data, model)
    pairs = fg.fit("y ~ x | worker:firm", data, model)  # in a chain, the same model
    assert_allclose([fit.coef, fit.std_err], [pairs.coef, pairs.std_err], rtol=1e-7)
    assert fit.model.result_.converged and fit.df_resid == pairs.df_resid == 19_999


def test_singletons_go_in_turn():
    chain = pd.DataFrame(
        {"worker": 1000 + np.arange(1, 2001) // 2, "firm": 100 + np.arange(2000) // 2}
    )
    data = pd.concat([PANEL, chain.assign(x=1.0, y=2.0)], ignore_index=True)
    fit, plain = (fg.fit("y ~ x | worker + firm", own, "squared") for own in (data, PANEL))
    assert f"left out: {len(data) - plain.n_rows:,} rows that are alone" in repr(fit)
    assert_allclose([fit.coef, fit.std_err], [plain.coef, plain.std_err])


def test_threads_change_no_bit():
    data = fixest_cases.panel(n=60_000)
    fits = [fg.fit("c ~ x + u | worker + firm", data, fg.GLM(n_jobs=n)) for n in (1, 3)]
    assert_array_equal(*[[fit.coef, fit.std_err] for fit in fits])


def test_columns_that_the_effects_explain_are_aliased():
    data = PANEL.assign(born=1950 + 30 * np.sin(PANEL.worker), odd=PANEL.worker % 2 == 1)
    data = data.assign(age=data.year - data.born, sum=data.x + 1e4 * data.born)
    fit = fg.fit(
        "y ~ born + x + age + odd + sum + C(state) | worker + firm + year", data, "squared"
    )
    plain = fg.fit("y ~ x | worker + firm + year", data, "squared")
    assert np.compress(np.isfinite(fit.coef), fit.names).tolist() == ["x"]
    assert_allclose([fit.coef[1], fit.std_err[1]], [*plain.coef, *plain.std_err])
    assert_allclose(fit.predict(data), plain.predict(data))
    assert np.isnan(fit.predict(data.assign(age=data.age + 1))).all() and "aliased" in repr(fit)


def test_effects_add_up_to_the_prediction():
    data = fixest_cases.table("islands")
    fit = fg.fit("y ~ x | worker + firm + state:year", data, "squared")
    rows, effects = data.loc[fit.predict().index], fit.fixed_effects
    cells = effects["state:year"][pd.MultiIndex.from_frame(rows[["state", "year"]])].to_numpy()
    own = rows.worker.map(effects["worker"]) + rows.firm.map(effects["firm"]) + cells
    assert_allclose(own + fit.coef[0] * rows.x, fit.predict(), atol=1e-9)
    firms = fg.fit("y ~ x | worker + firm", data, "squared").fixed_effects["firm"]
    assert firms.groupby(firms.index // 24).first().abs().max() < 1e-9


def test_effects_alone_are_the_means():
    fit = fg.fit("y ~ 1 | firm", PANEL, "squared")
    assert_allclose(fit.fixed_effects["firm"], PANEL.groupby("firm").y.mean())
    assert fit.lr_p_value == pytest.approx(fg.fit("y ~ C(firm)", PANEL, "squared").lr_p_value)


def test_every_spelling_is_the_same_model():
    fit = fg.fit("y ~ x | worker + firm:year", PANEL, "squared")
    data = PANEL.assign(year=PANEL.year * 1.0, firm=PANEL.firm.astype(str) + ":")
    for formula, absorb in [
        ("y ~ x", ["worker", "firm:year"]), ("y ~ x - 1 | factor(worker)", "year:firm"),
        ("y ~ x + C(worker) | firm^year + worker + I(worker // 2)", None),
    ]:  # fmt: skip
        other = fg.fit(formula, data, "squared", absorb=absorb)
        assert_allclose([other.coef, other.std_err], [fit.coef, fit.std_err])
        fg.save(other, file := io.BytesIO())
        assert_allclose(fg.load(io.BytesIO(file.getvalue())).predict(data), fit.predict(PANEL))


def test_an_estimators_summary_absorbs_several_columns():
    X = PANEL[["x", "worker", "firm"]].astype({"worker": "category", "firm": "category"})
    table = fg.LinearRegression().fit(X, PANEL.y).summary(X, PANEL.y, absorb=["worker", "firm"])
    fit = fg.fit("y ~ x | worker + firm", PANEL, "squared")
    assert_allclose([table.coef, table.std_err], [fit.coef, fit.std_err], rtol=1e-3)


def test_a_logit_with_small_levels_names_the_conditional_one():
    assert "conditional_logit" in repr(fg.fit("b ~ x | worker", PANEL))
    assert "conditional_logit" not in repr(fg.fit("b ~ x | year", PANEL))


def test_new_sets_get_the_softmax_of_their_scores():
    data = CHOICES.assign(
        income=np.sin(CHOICES.person), chosen=CHOICES.chosen.map({0: "no", 1: "yes"})
    )
    fit = pickle.loads(pickle.dumps(fg.fit("chosen ~ x + income | set", data, "conditional_logit")))
    new = pd.DataFrame({"x": [1, 9000, 2, 0, np.nan, 5], "set": [-1, 0, -1, 0, -1, 7], "income": 3})
    first, second = (special.softmax(fit.coef[0] * np.array(x)) for x in ([1, 2], [9000, 0]))
    assert_allclose(fit.predict(new), [first[0], second[0], first[1], second[1], np.nan, 1])
    assert np.isnan(fit.coef[1]) and np.isnan(fit.predict(new.assign(income=new.x))[:4]).all()
    assert fit.null_loglik == pytest.approx(-np.log(data.groupby("set").size()).sum())
    assert (fit.aic, fit.odds_ratio[0]) == pytest.approx((2 - 2 * fit.loglik, np.exp(fit.coef[0])))


@pytest.mark.parametrize("cov", ["model", "robust"])
def test_a_sets_weight_repeats_it(cov):
    data = CHOICES.assign(n=1 + CHOICES.person % 2)
    twice = pd.concat([data, data[data.n == 2].assign(set=lambda d: -1 - d.set)])
    options = {"model": "conditional_logit", "cov": cov}
    fit = fg.fit("chosen ~ x + u | set", data, weights="n", weight_kind="frequency", **options)
    plain = fg.fit("chosen ~ x + u | set", twice, **options)
    assert_allclose(
        [fit.std_err, [fit.bic, fit.lr_p_value]],
        [plain.std_err, [plain.bic, plain.lr_p_value]],
        rtol=1e-5,
    )


@pytest.mark.parametrize(
    ("formula", "model", "options", "cause"),
    [
        ("chosen ~ x | person", "conditional_logit", {}, "the set 0 of person has 3"),
        ("chosen ~ x", "conditional_logit", {}, "sets after the bar"),
        ("t ~ x | set", "conditional_logit", {}, "as 0 or 1"),
        ("chosen ~ x | set", "conditional_logit", {"weights": "w"}, "one weight"),
        (
            "chosen ~ x | set",
            "conditional_logit",
            {"cov": "robust", "groups": "firm"},
            "one of the",
        ),
        ("y ~ x | set | firm", "squared", {}, "one '|'"),
        ("y ~ x | set[x]", "squared", {}, "slope for each level"),
        ("y ~ x | ", "squared", {}, "is a column"),
        ("y ~ x | sets", "squared", {}, "Did you mean 'set'"),
        ("y ~ x | y", "squared", {}, "to itself"),
        ("year ~ x | set", "multinomial", {}, "one score a row"),
        ("y ~ x | set", "huber", {}, "likelihood"),
        ("y ~ x:offset(u)", "squared", {}, "of its own"),
        ("cbind(c, b) ~ x", "poisson", {}, "binomial"),
        ("cbind(c, x) ~ u", "logistic", {}, "counts"),
        ("y ~ ns(task, 9)", "squared", {}, "Lower df"),
    ],
)
def test_mistakes_are_named(formula, model, options, cause):
    with pytest.raises(ValueError, match=cause):
        fg.fit(formula, CHOICES, model, **options)
