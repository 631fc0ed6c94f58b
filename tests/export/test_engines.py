"""SQL and ONNX, run in real engines, predict what the model does."""

import io
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from engines import DATABASES, ENGINES, assert_agrees, exported, in_database, in_onnx
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.base import clone

import fastgd as fg

each_engine = pytest.mark.parametrize("engine", ENGINES)
ODD = [
    "it's",
    'a "b"',
    "back\\slash\\",
    "\\'",
    "select",
    "x; -- y",
    "/* z",
    "two\nlines",
    "é 水 🙂",
]
ODD += ["100%", "`tick`", "[box]", "$$", "?", ":name", "{a}", " padded ", "NULL", "None"]


def table(seed, n=300):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "size": rng.gamma(3, size=n),
            "n": rng.integers(1, 9, n),
            "small": rng.normal(size=n).astype(np.float32),
            "flag": rng.random(n) < 0.4,
            "city": rng.choice(["Oslo", "oslo", "Lima", "Pune"], n),
            "code": pd.Categorical(rng.choice([3, 10, 200], n)),
        }
    )


def targets(X, seed):
    rng = np.random.default_rng([seed, 1])
    score = (X.x + 0.2 * X.n - (X.city == "Lima") + rng.logistic(size=len(X))).to_numpy()
    rank = np.digitize(score, [-0.5, 0.7, 2])
    return {
        "number": score,
        "numbers": np.column_stack([score, score[::-1]]),
        "count": rng.poisson(np.exp(score.clip(-3, 3) / 2)),
        "positive": np.exp(score / 4),
        "binary": (score > 0.5) * 1,
        "flag": score > 0.5,
        "word": np.array(["no", "yes"])[(score > 0.5) * 1],
        "rank": rank,
        "words": np.array(["d", "a", "c's", "b"])[rank],
        "ordered": pd.Categorical.from_codes(rank, ["d", "a", "c's", "b"], ordered=True),
        "labels": np.column_stack([score > 0, rank % 2, rank == 2]) * 1,
    }


def untidy(seed, reach=1e4):
    """New rows with missing values, unseen levels, infinities and extreme scores."""
    rows, rng = table(seed + 1000, 48), np.random.default_rng(seed)
    rows["x"] *= rng.choice([1, 1, 1, 30, reach], len(rows))
    rows["code"] = rows["code"].astype(float)
    odd = [("x", np.nan), ("x", np.inf), ("size", np.nan), ("size", 0), ("size", -1), ("size", 99)]
    odd += [("city", None), ("city", "Rome"), ("code", 7), ("code", np.nan), ("n", 0), ("n", -3)]
    for name, value in odd:
        rows.loc[rng.integers(len(rows)), name] = value
    return rows


COSTS = 1 + np.arange(16).reshape(4, 4) % 3 * (1 - np.eye(4)) - np.eye(4)
MODELS = [
    ("number", fg.LinearRegression()),
    ("number", fg.LinearRegression(40, l1_ratio=1)),
    ("number", fg.LinearRegression(1, loss="quantile", quantile=0.8)),
    ("number", fg.LinearRegression(loss="huber", fit_intercept=False)),
    ("number", fg.LinearRegressionCV()),
    ("number", fg.linear_model.Ridge()),
    ("numbers", fg.LinearRegression(1)),
    ("count", fg.GLM()),
    ("count", fg.GLM("negative_binomial", 1)),
    ("count", fg.GLMCV("tweedie", power=1.5)),
    ("positive", fg.GLM("gamma")),
    ("binary", fg.GLM("binomial")),
    ("binary", fg.GLM("binomial", link="probit")),
    ("binary", fg.GLM("binomial", link="cloglog")),
    ("flag", fg.LogisticRegression(0)),
    ("word", fg.LogisticRegression(costs=[[0, 1], [5, 0]])),
    ("binary", fg.LogisticRegressionCV()),
    ("words", fg.LogisticRegression()),
    ("words", fg.LogisticRegression(0, costs=COSTS)),
    ("rank", fg.LogisticRegression(class_weight={0: 0})),
    ("rank", fg.LogisticRegression(multi_class="ovr")),
    ("words", fg.LogisticRegression(multi_class="ovo")),
    ("labels", fg.LogisticRegression()),
    ("word", fg.LinearSVC()),
    ("rank", fg.LinearSVC()),
    ("rank", fg.LinearSVC(multi_class="ovo")),
    ("ordered", fg.OrdinalRegression()),
    ("rank", fg.OrdinalRegression(link="probit")),
    ("rank", fg.OrdinalRegression(class_weight={0: 0})),
    ("numbers", fg.linear_model.RidgeCV()),
    ("word", fg.linear_model.RidgeClassifier()),
    ("words", fg.linear_model.RidgeClassifierCV()),
    ("labels", fg.linear_model.RidgeClassifier()),
    ("number", fg.linear_model.HuberRegressor()),
]


@each_engine
@pytest.mark.parametrize("seed", range(len(MODELS)), ids=[str(model) for _, model in MODELS])
def test_every_estimator_agrees_on_untidy_rows(engine, seed):
    (kind, model), X = MODELS[seed], table(seed)
    model = clone(model).fit(X, targets(X, seed)[kind])
    assert 0.7 < assert_agrees(engine, model, untidy(seed), keeps_nan=seed % 2) < 1


TERMS = [
    "x", "city", "C(n)", "C(flag)", "C(code, Sum)", "C(city, Helmert)",
    "C(city, Treatment('Oslo'))", "x:city", "city * code", "2:x:size", "flag:x:C(code, Poly)",
    "I(x**2)", "I(n / (n + 2))", "I(n // 2) + I(n % 3)", "I(1 / n)", "I(size**0.5) + I(2**-n)",
    "I(x > 0)", "C(x > 0)", "I((x > 0) & ~flag | (n != 3))", "I(city == 'Oslo') + I(code != 10)",
    "log(size) + sqrt(size)", "np.where(size > 1, log(size), 0)", "np.where(x > 0, 'up', 'down')",
    "np.clip(size / n, 0, 2)", "np.maximum(log(size), -1)", "np.fmax(x, size)",
    "C(np.round(n / 2))", "exp(-abs(x))", "center(x) + scale(size) + standardize(n)",
    "I(scale(x)**2)", "scale(log(size))", "poly(size, 4)", "poly(n, 2, raw=True)", "bs(size, df=6)",
    "bs(n, df=4, degree=1)", "bs(x, df=4):flag", "bs(size, df=5, include_intercept=True)",
    "bs(n, knots=[3, 5], degree=0)", "cr(x, df=4) - 1", "cr(size, df=3, constraints='center')",
    "cc(size, df=4, constraints='center')", "bs(size, df=4):cr(x, df=3, constraints='center')",
    *(f"bs(n, df=4, extrapolation='{way}')" for way in ("clip", "zero", "na", "raise")),
    "x + I(2 * x + (size > 50))", "ns(size, 4) + factor(n)", "ns(log(size), 2):city",
]  # fmt: skip
FITS = [("squared", "number"), ("logistic", "word"), ("poisson", "count"), ("probit", "binary")]
FITS += [("multinomial", "words"), ("ordinal", "ordered")]


@each_engine
@pytest.mark.parametrize("seed", range(len(TERMS)), ids=TERMS)
def test_every_plain_term_agrees_on_untidy_rows(engine, seed):
    X, (model, kind) = table(seed, 600), FITS[seed % len(FITS) * ("- 1" not in TERMS[seed])]
    fit = fg.fit(f"y ~ small + {TERMS[seed]}", X.assign(y=targets(X, seed)[kind]), model)
    assert assert_agrees(engine, fit, untidy(seed, 100), keeps_nan=seed % 2) > 0.7


@each_engine
def test_each_of_numpys_functions_has_numpys_values(engine):
    from fastgd._export.functions import UFUNCS

    grid = [-7.5, -2, -1, -0.5, -1e-7, 0, 1e-9, 0.25, 1, 1.5, 2.5, 3, 40]
    rows = pd.DataFrame({"a": grid, "b": np.roll(grid, 3)})
    known = pd.DataFrame({"a": [0.3, 0.6, 0.9], "b": [2, 0.5, 1], "y": [1, 3, 2]})
    for name in (name for name in UFUNCS if "bitwise" not in name and name != "invert"):
        call = f"np.{name}({'a, b'[: 3 * getattr(np, name).nin - 2]})"
        own = known.assign(a=known.a + (name == "arccosh"))
        fit = fg.fit(f"y ~ I({call} + a / 8) - 1", own, "squared")
        with np.errstate(all="ignore"):
            expected = fit.coef[0] * (eval(call, {"np": np, **rows}) + rows.a / 8)
        found = pd.Series(exported(engine, fit, rows)[:, 0]).astype(float)
        assert_allclose(found, expected.where(np.isfinite(expected)), 1e-10, 1e-15, err_msg=name)


@each_engine
def test_small_probit_probabilities_keep_their_digits(engine):
    model = fg.GLM("binomial", link="probit").fit([[0], [0], [1], [1]], [0, 1, 0, 1])
    model.coef_, model.intercept_, z = np.ones(1), 0.0, np.linspace(-36, 8, 89)
    found = exported(engine, model, pd.DataFrame({"x0": z}))[:, 0].astype(float)
    assert_allclose(found, stats.norm.cdf(z), rtol=1e-11)


@each_engine
@pytest.mark.parametrize("kind", ["text", "numbers", "long numbers"])
def test_ten_thousand_levels(engine, kind):
    rng, ids = np.random.default_rng(0), np.arange(-1, 10_001) + 2**60 * (kind == "long numbers")
    levels = np.array([f"{'aBé_'[k % 4]}{k}" for k in ids]) if kind == "text" else ids
    X = pd.DataFrame({"id": pd.Categorical(levels[1:-1]), "x": rng.normal(size=10_000)})
    model = fg.LogisticRegression().fit(X, X.x + rng.normal(size=len(X)) > 0)
    step = 1 if engine in ("onnx", "sqlite") else 23  # the others insert slowly
    rows = pd.DataFrame({"id": levels, "x": 0.5}).iloc[[*range(0, len(ids), step), -2, -1]]
    assert assert_agrees(engine, model, rows) == 1


@each_engine
def test_many_columns_and_classes(engine):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 1200)).astype(np.float32))
    assert assert_agrees(engine, fg.LinearRegression(1).fit(X, X[0]), X[:2]) == 1
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    for count, scheme in (30, "multinomial"), (8, "ovo"):
        model = fg.LogisticRegression(multi_class=scheme).fit(X, np.arange(300) % count)
        assert assert_agrees(engine, model, X[:9] * 20) == 1


def odd_model():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.normal(size=190) for name in ODD}).assign(order=ODD * 10)
    return fg.LogisticRegression().fit(X, rng.choice(ODD[:3], len(X))), X[: len(ODD)]


@each_engine
def test_odd_names_and_levels_stay_text(engine):
    model, rows = odd_model()
    assert assert_agrees(engine, model, rows) == 1
    if engine != "onnx":
        found = in_database(engine, model, rows, 'a "table"; --')
        assert list(found) == ["prediction", *(f"probability_{c}" for c in model.classes_)]


def test_odd_names_and_levels_stay_text_in_every_dialect():
    sqlglot, (model, _) = pytest.importorskip("sqlglot"), odd_model()
    for dialect in {each.value for each in sqlglot.Dialects} - {"dax", "prql"}:  # which are no SQL
        (tree,) = sqlglot.parse(model.to_sql("a'; --", dialect), dialect)
        assert {*ODD, "a'; --"} <= {each.name for each in tree.find_all(sqlglot.exp.Identifier)}, (
            dialect
        )
        assert {*ODD} <= {
            each.name for each in tree.find_all(sqlglot.exp.Literal, sqlglot.exp.National)
        }, dialect


@each_engine
def test_whole_numbers_are_not_divided_as_such(engine):
    rows = pd.DataFrame({"a": [1, 7, 2**40, 5], "b": [2, 2, 2**41, 3]})
    known = pd.DataFrame({"a": 1, "b": 2, "y": [2, 3]})  # so that the weight is 1
    found = exported(engine, fg.fit("y ~ I(a / b + a * b) - 1", known, "squared"), rows)
    assert_allclose(found[:, 0].astype(float), [2.5, 17.5, 2.0**81, 15 + 5 / 3])


@each_engine
def test_offsets_and_exposures_are_columns(engine):
    X, rows = table(0), untidy(0, 1)
    y = targets(X, 0)
    named = fg.GLM().fit(X, y["count"], offset="small", exposure="size")
    assert assert_agrees(engine, named, rows) < 1
    assert_agrees(engine, named, rows, offset=0, exposure=2.5)
    fit = fg.fit("y ~ x", X.assign(y=y["count"]), "poisson", exposure=X["n"])
    assert assert_agrees(engine, fit, rows, exposure="size") < 1
    with pytest.raises(ValueError, match="name of its column as exposure="):
        exported(engine, fit, rows)
    moves, rows = ["x", "size", "n", "small"], table(1, 20)
    for scheme in "multinomial", "ovr", "ovo":
        model = fg.LogisticRegression(multi_class=scheme).fit(X, y["rank"], offset=X[moves])
        found = exported(engine, model, rows, offset=moves)[:, 1:].astype(float)
        assert_allclose(found, model.predict_proba(rows, offset=rows[moves]), atol=1e-11)


@each_engine
def test_ordered_categories_compare_by_their_order(engine):
    grades = pd.Categorical(["low", "mid", "high"] * 4, ["low", "mid", "high"], ordered=True)
    known = pd.DataFrame({"g": grades, "y": np.arange(12) % 3 + np.arange(12) / 20})
    fit = fg.fit("y ~ I(g >= 'mid')", known, "squared")
    assert assert_agrees(engine, fit, pd.DataFrame({"g": ["high", "low", "mid", None]})) == 0.75


@each_engine
def test_arrays_sparse_weights_and_stored_models(engine):
    X = table(0).iloc[:, :3].set_axis(["x0", "x1", "x2"], axis=1)
    model = fg.LogisticRegression().fit(sparse.csr_array(X.to_numpy()), X.x0 > X.x1 - 3).sparsify()
    fg.save(model, file := io.BytesIO())
    found = exported(engine, fg.load(io.BytesIO(file.getvalue())), X[:9])[:, 1:].astype(float)
    assert_allclose(found, model.predict_proba(X.to_numpy()[:9]), 1e-9)


@each_engine
def test_the_columns_of_an_array_keep_their_names_under_any_terms(engine):
    X = with_gaps(table(0), 0).iloc[:, :2].set_axis(["x0", "x1"], axis=1)
    for model in fg.LinearRegression(missing="indicator"), fg.AdditiveRegressor():
        expected = model.fit(X.to_numpy(), table(0).x).predict(X.to_numpy()[:30])
        assert_allclose(exported(engine, model, X[:30])[:, 0].astype(float), expected, 1e-9)
        assert_allclose(model.predict(X[:30].to_dict("records")), expected)


@pytest.mark.parametrize("engine", DATABASES)
def test_a_model_of_no_column_and_a_model_of_dates(engine):
    days = pd.to_datetime(["2024-01-01", "2024-01-02"] * 2)
    known = pd.DataFrame({"day": pd.Categorical(days), "y": [1, 4, 3, 6]})
    rows = pd.DataFrame({"day": ["2024-01-02", "2024-01-01 00:00:00"]})
    for formula, expected in ("y ~ 1", [3.5, 3.5]), ("y ~ day", [5, 2]):
        found = in_database(engine, fg.fit(formula, known, "squared"), rows)
        assert_allclose(found["prediction"], expected)


@pytest.mark.parametrize("missing", [{}, {"missing": "indicator"}])
def test_text_in_a_numeric_column_of_sqlite_is_neither_zero_nor_missing(missing):
    pytest.importorskip("sqlglot")
    query = fg.LinearRegression(**missing).fit([[0], [1]], [1, 3]).to_sql("main.new", "sqlite")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE new (x0)")
        values = ["", "?", "1,200", "2.5", 2, None]
        database.executemany("INSERT INTO new VALUES (?)", [[value] for value in values])
        found = [row[1] for row in database.execute(query)]
    assert found == pytest.approx([None, None, None, 6, 5, 2 if missing else None])


def test_names_that_differ_in_case_are_refused_where_they_are_one_name():
    pytest.importorskip("sqlglot")
    model = fg.LinearRegression(1).fit(pd.DataFrame({"Age": [1, 2], "age": [5, 3]}), [1, 3])
    for dialect in "duckdb", "sqlite":
        with pytest.raises(ValueError, match="takes 'Age' and 'age' for one column"):
            model.to_sql("rows", dialect)
    assert '"Age"' in model.to_sql("rows", "postgres")


@each_engine
def test_intervals_are_the_same_levels_beside_a_gap(engine):
    X = table(0)
    X = X.assign(band=pd.cut(X.n, [0, 2, 5, 7]), y=targets(X, 0)["number"])
    rows = X[:20].assign(band=[None if pd.isna(v) else str(v) for v in X.band[:20].tolist()])
    middle = "(2, 5]"
    assert middle in {*map(str, X.band.cat.categories)} and "(2.0, 5.0]" in {*rows.band}
    for formula in "y ~ band", "y ~ I(band == middle)", "y ~ x | band:flag":
        fit = fg.fit(formula, X, "squared")
        found = pd.Series(exported(engine, fit, rows)[:, 0]).astype(float)
        assert_allclose(found, fit.predict(X)[:20], 1e-9)


def test_the_graph_has_the_columns_in_order_and_takes_no_rows():
    X = table(0)
    model = fg.LogisticRegression().fit(X, targets(X, 0)["words"])
    assert [each.shape for each in in_onnx(model, X[:0])] == [(0,), (0, 4)]
    graph = model.to_onnx().graph
    assert [each.name for each in graph.input] == list(X)
    assert [each.name for each in graph.output] == ["prediction", "probabilities"]


@pytest.mark.parametrize("engine", ["duckdb", "onnx"])
@pytest.mark.parametrize(
    ("term", "why"),
    [
        ("x.clip(0)", "not plain"),
        ("lag(x)", "order of the rows"),
        ("hashed(city, 3)", "no such term"),
        ("np.spacing(x)", "np.spacing"),
        ("I(city < 'P')", "text by its order"),
        ("np.abs(poly(x, 2))", "several columns"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(engine, term, why):
    X = table(0)
    fit = fg.fit(f"small ~ {term}", X, "squared")
    with pytest.raises(ValueError, match=f"{re.escape(term)} cannot be exported.*{why}"):
        exported(engine, fit, X[:2])


@each_engine
@pytest.mark.parametrize("absorbed", ["city", "city + code", "n + city:code:flag", "I(x > 0):city"])
def test_absorbed_effects_and_a_formulas_offset(engine, absorbed):
    X = table(0, 900)
    known = X.assign(y=targets(X, 0)["count"])[(X.city != "Pune") | (X.code != 3)]
    fit = fg.fit(f"y ~ x + offset(log(size)) | {absorbed}", known, "poisson")
    assert 0.5 < assert_agrees(engine, fit, untidy(0)) < 1


@pytest.mark.parametrize("engine", DATABASES)
@pytest.mark.parametrize("sets", ["trip", "trip:day"])
def test_a_conditional_logit_shares_out_each_set(engine, sets):
    known = table(0).assign(trip=np.arange(300) // 3, day="Monday", y=np.arange(300) % 3 == 0)
    fit = fg.fit(f"y ~ x + flag + I(n + 1e6) | {sets}", known, "conditional_logit")
    rows = table(1, 40).assign(trip=np.arange(40) % 9 + 95.0, day=["Monday", "Friday"] * 20)
    rows.loc[3, "x"] = rows.loc[4, "trip"] = np.nan
    assert_allclose(
        in_database(engine, fit, rows)["prediction"].astype(float), fit.predict(rows), 1e-9
    )
    far = rows.assign(x=rows.x * 1e9)
    found = in_database(engine, fit, far)["prediction"].astype(float).to_numpy()
    assert np.isnan(found).sum() > 30
    pytest.importorskip("onnx")
    with pytest.raises(ValueError, match="conditional logit"):
        fit.to_onnx()


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"table": 3}, "table must be a name"),
        ({"table": "a..b"}, "table must be a name"),
        ({"table": "a\0b"}, "null character"),
        ({"dialect": "nosuch"}, "Unknown dialect"),
        ({"exposure": 0}, "exposure must be a column's name, or a number above 0"),
        ({"offset": pd.Series([1, 2])}, "offset must be a column's name"),
        ({"offset": "Prediction"}, "adds a column 'Prediction'"),
    ],
)
def test_a_bad_argument_is_refused_by_name(given, told):
    with pytest.raises(ValueError, match=told):
        fg.GLM().fit([[0], [1]], [1, 3]).to_sql(**{"table": "rows"} | given)


def with_gaps(X, seed):
    rng = np.random.default_rng(seed)
    return X.assign(**{name: X[name].mask(rng.random(len(X)) < 0.1) for name in ("x", "city")})


@each_engine
@pytest.mark.parametrize("seed", [0, 4, 6, 12, 14, 17, 21, 26], ids=lambda k: str(MODELS[k][1]))
def test_missing_values_get_their_own_weights(engine, seed):
    (kind, model), X = MODELS[seed], table(seed)
    model = (
        clone(model).set_params(missing="indicator").fit(with_gaps(X, seed), targets(X, seed)[kind])
    )
    assert assert_agrees(engine, model, with_gaps(untidy(seed), seed), keeps_nan=seed % 2) > 0.9


KINDS = {"size": "bins", "n": [2, 5], "small": "linear"}
PAIRS = [("x", "city"), ("size", "n"), ("city", "code"), ("flag", "small")]
ADDITIVE = [
    ("word", fg.AdditiveClassifier()),
    ("words", fg.AdditiveClassifier(interactions=PAIRS)),
    ("binary", fg.AdditiveClassifier(KINDS, monotonic_cst={"x": 1, "grade": -1})),
    ("number", fg.AdditiveRegressor(terms=KINDS, interactions=PAIRS)),
    ("count", fg.AdditiveRegressor("poisson", {"n": "levels"}, interactions=[("n", "id")])),
]


@each_engine
@pytest.mark.parametrize("seed", range(len(ADDITIVE)))
def test_additive_models_agree_on_untidy_rows(engine, seed):
    def widened(X):
        grade = pd.cut(X.small, [-9, 0, 1, 9], labels=["low", "mid", "high"])
        more = {"grade": grade, "id": [f"a{k}" for k in X.index], "one": 1.0, "none": np.nan}
        return with_gaps(X, seed).assign(**more)

    (kind, model), X = ADDITIVE[seed], table(seed, 800)
    model, rows = clone(model).fit(widened(X), targets(X, seed)[kind]), widened(untidy(seed))
    assert assert_agrees(engine, model, rows, keeps_nan=seed % 2) > 0.9


@each_engine
@pytest.mark.parametrize("missing", ["drop", "indicator"])
@pytest.mark.parametrize(
    "terms",
    [
        "s(x) + s(log(size), k=5) + (1 | city)",
        "n + (1 | city:code)",
        "x * city + log(size)",
        "bs(x, df=4):flag + C(city, Sum) + ns(size, 2)",
        "poly(x, 2) + C(x > 0) + np.fmax(x, log(size))",
    ],
)
def test_smooths_random_intercepts_and_filled_terms(engine, terms, missing):
    X = table(0, 600)
    fit = fg.fit(
        f"y ~ {terms}",
        with_gaps(X, 0).assign(y=targets(X, 0)["number"]),
        "squared",
        missing=missing,
    )
    assert assert_agrees(engine, fit, with_gaps(untidy(0, 100), 1), keeps_nan=True) > 0.5
