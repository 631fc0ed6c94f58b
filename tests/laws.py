"""Laws that every model obeys, on generated tables, formulas, models and table libraries.

`python tests/laws.py [COUNT [FIRST]]` tries each law on so many seeds, and lists those that fail.
A law returns False for a case that shows nothing, such as one with separated classes.
The eighth law, that a 5% test rejects noise 5% of the time, is in levels.py.
"""

import sys
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import formulaic
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

import fastgd as fg
from fastgd._design.term import CALLS

NUMBERS, CATEGORIES = ["x", "size", "k", "big", "owner", "flag"], ["g", "h", "nest"]
# A name in braces is a column, and "{a}" is the first level of g.
MAIN = [
    "{x}", "{size}", "{k}", "{big}", "{owner}", "{flag}", "{g}", "{h}", "{nest}", "C({k})",
    "C({g}, Sum)", "C({g}, contr.helmert)", "bs({size}, df=4)",
    "cr({x}, df=3, constraints='center')", "ns({size}, 3)", "factor({k})",
    "poly({x}, 2)", "scale({size})", "center({k})", "log({size})", "np.log1p({k})", "I({big}**3)",
    "I({k}^2)", "I({flag} + {owner})", "I({x} * {size})", "I({k} / 2 + {x})", "I({x} > 0)",
    "I({g} == {a})", "{x}.fillna(0)", "I({time}.dt.hour >= 12)", "{wait}.dt.total_seconds()",
    "np.maximum({x}, 0)", "I({flag} & ({size} > 3))",
]  # fmt: skip
LINEAR = ["{x}", "{size}", "{big}", "{g}", "{h}", "{flag}", "poly({x}, 2)", "bs({size}, df=4)"]
OWN = ["s({x})", "s({size}, k=6)", "s(log({size}))", "(1 | {firm})", "(1 | {g})", "(1 | {g}:{k})"]
TARGETS = {
    "squared": "y", "logistic": "won", "probit": "won", "poisson": "count", "gamma": "cost",
    "negative_binomial": "count", "multinomial": "grade", "ordinal": "grade", "huber": "y",
}  # fmt: skip
ESTIMATORS = [
    (fg.LinearRegression(), "y"), (fg.LinearRegression(2, l1_ratio=0.5), "y"),
    (fg.LinearRegression(1, loss="huber", standardize=True), "y"), (fg.GLM("gamma"), "cost"),
    (fg.LinearRegression(3, l1_ratio=0.7, penalty_groups="columns"), "y"), (fg.GLM(), "count"),
    (fg.LogisticRegression(), "won"), (fg.LogisticRegression(0), "won"), (fg.LinearSVC(), "grade"),
    (fg.LogisticRegression(), "grade"), (fg.LogisticRegression(multi_class="ovo"), "grade"),
    (fg.OrdinalRegression(1), "grade"), (fg.GLM("tweedie", 1), "count"),
    (fg.AdditiveClassifier(), "won"), (fg.AdditiveRegressor(), "y"),
    (fg.LogisticRegression(missing="indicator"), "won"), (fg.AdditiveClassifier(), "grade"),
    (fg.LinearRegression(missing="indicator"), "y"), (fg.AdditiveRegressor("poisson"), "count"),
]  # fmt: skip
ODD_NAMES = [
    "cost $", "cost %", "class", "intercept", "Intercept", "1", "a b", "a_b", "log", "np", "C",
    "a:b", "x[T.b]", "dose_µg", "I(x)", "it's", "_q61_", "lambda", "y ~ x", "a.b", "^", "pd",
]  # fmt: skip
ODD_LEVELS = ["__other__", "T.cell", "cell", "a]", "", " ", "1", "nan", "None", "é", "a:b", "x'y"]


def draw_table(rng, n):
    """With rare levels, empty cells, a nested category, gaps and numbers of every size."""
    count = rng.integers(2, 6)
    g = rng.choice(count, n, p=rng.dirichlet(np.full(count, 8)))
    h = np.where((g == 0) & (rng.random() < 0.4), 0, rng.integers(rng.integers(2, 4), size=n))
    table = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "size": rng.uniform(0.5, 9, n),
            "k": rng.integers(0, 4, n),
            "big": rng.integers(1, 9, n) * 10 ** rng.integers(0, 10),
            "owner": rng.integers(2, size=n),
            "flag": rng.random(n) < 0.4,
            "g": np.array(list("abcde"), object)[g],
            "h": pd.Categorical.from_codes(h, ["w", "u", "v", "never"]),
            "nest": np.array(["p", "q"], object)[(g > 0) * 1],
            "firm": rng.integers(8, size=n),
            "time": pd.to_datetime(rng.integers(10**7, size=n), unit="s", utc=True),
            "wait": pd.to_timedelta(rng.integers(1, 99, n), "h"),
            "weight": rng.uniform(0.5, 2, n),
        },
        index=rng.permutation(3 * n)[:n],
    )
    z = table.x / 2 + np.log(table["size"]) / 3 + (g == 1) / 2 - table.owner / 3
    table = table.assign(
        time=table.time.dt.tz_convert("Asia/Tokyo"),
        y=z + rng.standard_t(5, n),
        won=np.where(z + rng.logistic(size=n) > 0.3, "yes", "no"),
        count=rng.negative_binomial(2, 2 / (2 + np.exp(z + 1))),
        cost=rng.gamma(3, np.exp(z)),
        grade=pd.cut(z + rng.logistic(size=n), [-99, -0.3, 1, 99], labels=["low", "mid", "high"]),
    )
    for name in rng.choice(["x", "k", "g", "h", "y", "time"], rng.integers(3), replace=False):
        table[name] = table[name].where(rng.random(n) > 0.05)
    return table


@dataclass(frozen=True)
class Case:
    table: pd.DataFrame
    new: pd.DataFrame
    terms: tuple
    model: str
    options: dict
    names: dict  # what each column is called
    first: str = "a"
    convert: object = pd.DataFrame

    @classmethod
    def drawn(cls, seed, pool=MAIN, models=(*TARGETS,)):
        rng = np.random.default_rng(seed)
        table, model = draw_table(rng, rng.integers(250, 400)), str(rng.choice(models))
        new = table.apply(lambda column: column.sample(25, random_state=rng).array)
        factors = rng.choice(pool, rng.integers(1, 5), replace=False).tolist()
        terms = [f"{a}{rng.choice([':', ' * '])}{b}" for a, b in pairwise(factors[:2])]
        terms = [*terms, *factors[2:]] if terms and rng.random() < 0.6 else factors
        options = {}
        if rng.random() < 0.3:
            options |= {
                "weights": "weight",
                "weight_kind": str(rng.choice(["precision", "sampling"])),
            }
        if rng.random() < 0.3:
            options |= {"cov": "robust"}
        if model in ("squared", "poisson", "gamma") and rng.random() < 0.25:
            options |= {"absorb": "firm"}
        if rng.random() < 0.2:
            options |= {"missing": "indicator"}
        is_plain = not {"absorb", "cov"} & options.keys() and "sampling" not in options.values()
        if is_plain and model not in ("multinomial", "ordinal", "huber") and rng.random() < 0.5:
            terms += rng.choice(OWN, rng.integers(1, 3), replace=False).tolist()
        return cls(
            table, new.astype(table.dtypes), tuple(terms), model, options, {c: c for c in table}
        )

    def written(self, text):
        return text.format(a=repr(self.first), **{c: f"`{name}`" for c, name in self.names.items()})

    def given(self, table):
        return self.convert(table.rename(columns=self.names))

    def fit(self):
        formula = self.written(f"{{{TARGETS[self.model]}}} ~ {' + '.join(self.terms)}")
        options = {key: self.names.get(value, value) for key, value in self.options.items()}
        return fg.fit(formula, self.given(self.table), self.model, **options)

    def changed(self, change, **more):
        return replace(self, table=change(self.table), new=change(self.new), **more)


def facts_of(case):
    """What the data says, whatever the model's columns are. None if the fit shows nothing."""
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        try:
            fit = case.fit()
        except ValueError as error:
            assert any(cause in str(error) for cause in ("has a minimum", "varies within")), error
            return None
        if any(each.category in (fg.SeparationWarning, ConvergenceWarning) for each in told):
            return None
        if np.isnan(fit.std_err[~np.isnan(fit.coef)]).any():  # a level of one row
            return None
        new, tests = case.given(case.new), fit.anova()
        facts = {"deviance": fit.deviance, "df": fit.df_resid, "overall": fit.lr_p_value}
        facts |= {"new": fit.predict(new), "tests": tests.sort_values(["df", "p_value"]).to_numpy()}
        if "absorb" not in case.options:
            facts["limits"] = fit.predict(new, "confidence").to_numpy()
        if "absorb" not in case.options or case.model == "squared":
            margins = fit.margins()
            for name in (name for name in NUMBERS if case.names[name] in margins.names):
                place = margins.names.index(case.names[name])
                facts[f"margin of {name}"] = margins.effect[..., place], margins.std_err[..., place]
    return facts


def agree(first, second, only=None):
    facts = facts_of(first), facts_of(second)
    if None in facts:
        return False
    assert facts[0].keys() == facts[1].keys()
    for name in only or facts[0]:
        size = np.nanmax(np.abs(np.append(facts[0][name], 0)))
        assert_allclose(
            facts[1][name],
            facts[0][name],
            1e-4,
            1e-6 * size + 1e-9 * (name == "tests"),
            err_msg=name,
        )
    return True


def estimators_case(seed):
    rng = np.random.default_rng(seed)
    table, (model, target) = draw_table(rng, 300), ESTIMATORS[seed % len(ESTIMATORS)]
    table = table.dropna(subset=[target] if model.missing == "indicator" else None)
    columns = ["g", *rng.choice([*NUMBERS, "h"], rng.integers(1, 5), replace=False).tolist()]
    X = table[columns]
    new = X.apply(lambda column: column.sample(12, random_state=rng).array).astype(X.dtypes)
    new.loc[0, "g"] = "unseen"
    return rng, clone(model), X, table[target], new


def outputs(model, X, y, new):
    """None if the fit has no one minimum."""
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        model = clone(model).fit(X, y)
        names = "predict_proba", "decision_function", "predict"
        found = getattr(model, next(name for name in names if hasattr(model, name)))(new)
    return None if any("unseen" not in str(each.message) for each in told) else found


def same_outputs(model, first, second):
    found = outputs(model, *first), outputs(model, *second)
    if found[0] is None or found[1] is None:
        return False
    assert_allclose(*found, rtol=1e-4, atol=1e-4)
    return True


def with_levels(table, levels):
    """g and h under other names. h keeps the order of its own."""
    changed = {"g": table.g.map(lambda level: levels.get(level, level))}
    return table.assign(
        **changed, **({"h": table.h.cat.rename_categories(levels)} if "h" in table else {})
    )


def odd_names(rng, columns):
    levels = dict(zip("abcdeuvw", rng.permutation(ODD_LEVELS).tolist(), strict=False))
    return dict(zip(columns, rng.permutation(ODD_NAMES).tolist(), strict=False)), levels


def names_mean_nothing_in_a_formula(seed):
    case = Case.drawn(seed)
    names, levels = odd_names(np.random.default_rng(seed), case.table)
    return agree(
        case, case.changed(lambda t: with_levels(t, levels), names=names, first=levels["a"])
    )


def names_mean_nothing_to_an_estimator(seed):
    rng, model, X, y, new = estimators_case(seed)
    names, levels = odd_names(rng, X)
    other, rows = (with_levels(each, levels).rename(columns=names) for each in (X, new))
    return same_outputs(model, (X, y, new), (other, y, rows))


def with_shuffled_levels(rng, table):
    orders = {
        "g": rng.permutation([*"abcde", "unseen"]),
        "h": rng.permutation(list("uvw")),
        "nest": ["q", "p"],
    }
    return lambda t: t.assign(
        **{c: pd.Categorical(t[c].astype(object), orders[c]) for c in CATEGORIES if c in table}
    )


def order_means_nothing_in_a_formula(seed):
    case, rng = Case.drawn(seed), np.random.default_rng(seed)
    other = case.changed(with_shuffled_levels(rng, case.table), terms=case.terms[::-1])
    return agree(case, replace(other, table=other.table.sample(frac=1, random_state=rng)))


def order_means_nothing_to_an_estimator(seed):
    rng, model, X, y, new = estimators_case(seed)
    change, rows, columns = (
        with_shuffled_levels(rng, X),
        rng.permutation(len(y)),
        rng.permutation(X.columns),
    )
    return same_outputs(
        model, (X, y, new), (change(X).iloc[rows][columns], y.iloc[rows], change(new)[columns])
    )


def as_polars(table):
    import polars as pl

    return pl.from_pandas(
        table,
        schema_overrides={"grade": pl.Enum(["low", "mid", "high"])} if "grade" in table else None,
    )


def in_other_types(table):
    types = {"k": "float32", "big": float, "owner": "int8", "flag": "boolean", "g": "category"}
    types |= {"wait": "m8[ns]", "h": object, "count": "uint16", "x": "Float64"}
    return table.astype({name: kind for name, kind in types.items() if name in table})


STORES = [
    as_polars,
    in_other_types,
    pd.DataFrame.convert_dtypes,
    lambda table: pa.Table.from_pandas(table, preserve_index=False),
    lambda table: pa.Table.from_pandas(table, preserve_index=False).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
]


def storage_means_nothing_in_a_formula(seed):
    """Nor does it if the new rows are stored in another way than the fit's."""
    case = Case.drawn(seed)
    if not agree(case, other := replace(case, convert=STORES[seed % len(STORES)])):
        return False
    with warnings.catch_warnings(action="ignore"):
        fit = case.fit()
    new = replace(other, convert=STORES[seed // 7 % len(STORES)]).given(
        case.new.assign(time=case.new.time.dt.tz_convert("UTC"))
    )
    assert_allclose(fit.predict(new), fit.predict(case.new), 1e-9)
    return True


def storage_means_nothing_to_an_estimator(seed):
    _, model, X, y, new = estimators_case(seed)
    first, second = STORES[seed % len(STORES)], STORES[seed // 7 % len(STORES)]
    return same_outputs(model, (X, y, new), (first(X), y, second(new)))


def a_row_stands_alone_in_a_formula(seed):
    if (facts := facts_of(case := Case.drawn(seed))) is None:
        return False
    with warnings.catch_warnings(action="ignore"):
        fit = case.fit()
    alone = np.concatenate([fit.predict(case.new[k : k + 1]) for k in range(6)])
    assert_allclose(alone, facts["new"][:6], 1e-7)
    assert_allclose(fit.predict(case.table.loc[(fitted := fit.predict()).index]), fitted, 1e-7)
    assert np.isfinite(fitted.to_numpy()).all()
    return True


def a_row_stands_alone_for_an_estimator(seed):
    _, model, X, y, new = estimators_case(seed)
    many = outputs(model, X, y, pd.concat([new, X]))
    if many is not None:
        alone = [outputs(model, X, y, new[k : k + 1]) for k in range(2)]
        assert_allclose(np.concatenate(alone), many[:2], 1e-9, 1e-12)
    return many is not None


def units_mean_nothing_to_a_test(seed):
    case, rng = Case.drawn(seed, LINEAR), np.random.default_rng(seed)
    factors = dict(zip(["x", "size", "big", "y", "cost"], 10 ** rng.uniform(-6, 6, 5), strict=True))
    if case.model in ("squared", "gamma", "huber") or case.options.get("weight_kind") == "sampling":
        factors["weight"] = 10 ** rng.uniform(-4, 4)
    other = case.changed(lambda t: t.assign(**{c: t[c] * factor for c, factor in factors.items()}))
    return agree(case, other, ["tests", "overall", "df"])


def labels_beat_positions(seed):
    rng, model, X, y, new = estimators_case(seed)
    weights = pd.Series(rng.uniform(1, 2, len(y)), y.index)
    for call in (
        lambda: model.fit(X, y[::-1]),
        lambda: model.fit(X, y, weights.sort_values()),
        lambda: model.fit(X, y, offset=weights.sort_values()),
        lambda: fg.fit("y ~ g", X.assign(y=weights), "squared", weights=weights[::-1]),
        lambda: fg.fit(
            "y ~ g", X.assign(y=weights), "squared", cov="robust", groups=X[["g"]][::-1]
        ),
        lambda: fg.fit_many(fg.LinearRegression(), X[X.columns[1:]], weights, groups=X.g[::-1]),
    ):
        try:
            call()
        except ValueError as error:
            assert "another order" in str(error), error
        else:
            raise AssertionError("Rows in another order were taken.")
    factors = pd.Series(rng.uniform(0.1, 9, X.shape[1]), X.columns)
    plain, labelled = {"penalty_factor": factors.to_numpy()}, {"penalty_factor": factors[::-1]}
    if "monotonic_cst" in model.get_params():
        kinds = {name: "linear" for name in X if name in ("x", "k")}
        plain, labelled = {"terms": kinds}, {"terms": dict(reversed(kinds.items()))}
        if not hasattr(y, "cat"):  # with several classes nothing is monotone
            signs = pd.Series(rng.choice([-1, 1], X.shape[1]) * X.columns.isin(NUMBERS), X.columns)
            plain["monotonic_cst"], labelled["monotonic_cst"] = signs.to_numpy(), signs[::-1]
    if "costs" in model.get_params():
        order = list(y.cat.categories) if isinstance(model, fg.OrdinalRegression) else sorted({*y})
        costs = pd.DataFrame(rng.uniform(0, 9, (len(order),) * 2), order, order)
        plain["costs"], labelled["costs"] = costs.to_numpy(), costs.iloc[::-1, ::-1]
    with warnings.catch_warnings(action="ignore"):
        found = [clone(model).set_params(**own).fit(X, y).predict(new) for own in (plain, labelled)]
    assert np.array_equal(*found) if is_classifier(model) else np.allclose(*found)
    return True


def what_is_not_determined_is_nan(seed):
    """And the rest is least squares, on the columns that formulaic itself builds."""
    ours = ["^", "big", "+", ".fill", ".dt", *(f"{call}(" for call in CALLS.keys() - {"C"})]
    pool = [term for term in MAIN if not any(word in term for word in ours)]
    case = Case.drawn(seed, pool, ["squared"])
    case = case.changed(
        lambda t: t.dropna().astype({"g": "category", "nest": "category"}),
        options={},
        terms=tuple(term for term in case.terms if term not in OWN),
    )
    with warnings.catch_warnings(action="ignore"):
        fit = case.fit()
    table = case.table.assign(h=case.table.h.cat.remove_unused_categories())
    X = formulaic.model_matrix(case.written(" + ".join(case.terms)).replace("`", ""), table)
    new = case.new.astype(table.dtypes).dropna()
    new["size"] = new["size"].clip(table["size"].min(), table["size"].max())
    rows = np.asarray(X.model_spec.get_model_matrix(new), float)
    assert [name.replace("[T.", "[") for name in X.columns[1:]] == fit.names[1:]
    inverse = np.linalg.pinv(X := np.asarray(X, float), 1e-11)
    is_open = np.abs(rows - rows @ inverse @ X).max(axis=1) > 1e-7
    assert_allclose(
        fit.predict(new), np.where(is_open, np.nan, rows @ inverse @ table.y), 1e-6, 1e-8
    )
    return True


LAWS = [
    names_mean_nothing_in_a_formula, names_mean_nothing_to_an_estimator,
    order_means_nothing_in_a_formula, order_means_nothing_to_an_estimator,
    storage_means_nothing_in_a_formula, storage_means_nothing_to_an_estimator,
    a_row_stands_alone_in_a_formula, a_row_stands_alone_for_an_estimator,
    units_mean_nothing_to_a_test, labels_beat_positions, what_is_not_determined_is_nan,
]  # fmt: skip


def main(count=1000, first=0):
    failures = 0
    for law in LAWS:
        tally = Counter()
        for seed in range(first, first + count):
            try:
                tally["held" if law(seed) else "showed nothing"] += 1
            except Exception as error:
                tally["FAILED"] += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(f"  seed {seed}, {place.name}: {' '.join(repr(error).split())[:300]}")
        print(f"{law.__name__}: {dict(tally)}", flush=True)
        failures += tally["FAILED"]
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
