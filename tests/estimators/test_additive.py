import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import fastgd as fg
from fastgd._fitting.reml import blocks, search


def table(n, seed=0):
    """With its true log odds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=["bent", "straight", "noise", "gappy"])
    X["city"], X["flag"] = rng.choice(list("abcdef"), n), rng.random(n) < 0.4
    X.loc[rng.random(n) < 0.2, "gappy"] = np.nan
    z = np.sin(2 * X.bent) + 0.7 * X.straight + X.gappy.isna() + X.city.isin(["a", "b"]) - 0.5
    return X, z.to_numpy(), rng


X, Z, RNG = table(1500)
NOISY, WON = Z + RNG.normal(size=len(Z)), RNG.random(len(Z)) < expit(Z)
NEW, TRUTH, _ = table(2000, 1)


def edf(model):
    return model.summary().edf


def test_each_term_gets_the_freedom_that_it_needs():
    model = fg.AdditiveRegressor().fit(X, NOISY)
    assert model.term_names_ == list(X) and model.result_.converged
    assert list(model.summary().kind) == ["smooth"] * 4 + ["levels"] * 2
    assert edf(model).bent > 5 and 0.9 < edf(model).straight < 3 and edf(model).noise < 2.5
    assert np.std(model.predict(NEW) - TRUTH) < 0.17
    assert_allclose(model.feature_importances_, [0.707, 0.7, 0, 0.4, 0.471, 0], atol=0.07)


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        ("poisson", lambda rng, mean: rng.poisson(mean)),
        ("negative_binomial", lambda rng, mean: rng.poisson(rng.gamma(2, mean / 2))),
        ("gamma", lambda rng, mean: rng.gamma(2, mean / 2)),
        ("tweedie", lambda rng, mean: rng.gamma(rng.poisson(2 * mean**0.5), mean**0.5 / 2)),
    ],
)
def test_families_recover_the_rate_under_an_exposure(family, draw):
    rng = np.random.default_rng(2)
    years = rng.uniform(0.5, 3, len(Z))
    y = draw(rng, years * np.exp(Z))
    model = fg.AdditiveRegressor(family).fit(X, y, exposure=years)
    assert np.std(np.log(model.predict(NEW, exposure=1)) - TRUTH) < 0.17
    assert model.score(X, y, exposure=years) > 0.5 and model.term_names_ == list(X)
    assert family != "negative_binomial" or model.theta_ == pytest.approx(2, rel=0.2)
    with pytest.raises(ValueError, match="exposure"):
        model.predict(NEW)


def test_one_strength_is_that_of_reml():
    """The restricted likelihood of a one-way layout, from its covariance matrix."""
    rng = np.random.default_rng(0)
    g = rng.integers(12, size=80)
    y, same = rng.normal(size=12)[g] + rng.normal(size=80), g[:, None] == g

    def criterion(log_ratio):
        inverse = np.linalg.inv(np.eye(80) + np.exp(log_ratio) * same)
        r = y - (inverse @ y).sum() / inverse.sum()
        return 79 * np.log(r @ inverse @ r) - np.linalg.slogdet(inverse)[1] + np.log(inverse.sum())

    model = fg.AdditiveRegressor(terms={0: "levels"}).fit(g[:, None], y)
    best = optimize.minimize_scalar(criterion, bounds=(-5, 5))
    assert criterion(-np.log(model.strengths_[0])) - best.fun < 0.03


@pytest.mark.parametrize("most_joint", [0, 600])
def test_several_classes_get_their_probabilities(most_joint, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_JOINT", most_joint)
    chances = softmax(np.c_[0 * Z, Z, X.noise], axis=1)
    y = (np.random.default_rng(0).random((len(Z), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    model = fg.AdditiveClassifier().fit(X, y)
    assert (
        np.abs(model.predict_proba(NEW) - softmax(np.c_[0 * TRUTH, TRUTH, NEW.noise], 1)).mean()
        < 0.04
    )
    assert model.result_.converged and len(fg.plot.terms(model, "bent")[0].collections) == 3
    pyplot.close("all")


@pytest.mark.parametrize("levels", [(300, 20), (900, 700)])
def test_large_categories_are_shrunk_by_their_variances(levels):
    rng = np.random.default_rng(0)
    codes = {name: rng.integers(count, size=8000) for name, count in zip("ab", levels, strict=True)}
    effects = 0.5 * rng.normal(size=levels[0]), rng.normal(size=levels[1])
    z = effects[0][codes["a"]] + effects[1][codes["b"]] + np.sin(2 * (x := rng.normal(size=8000)))
    own = pd.DataFrame(codes).astype("category").assign(x=x)
    model = fg.AdditiveRegressor().fit(own, z + rng.normal(size=8000))
    assert_allclose(model.strengths_[:2] ** -0.5, [each.std() for each in effects], rtol=0.2)
    assert np.std(model.predict(own) - z) < 0.45


@pytest.mark.parametrize("seed", range(4))
def test_noise_gets_no_curves_and_no_pairs(seed):
    own, _, rng = table(1000, seed)
    for model, y in (
        (fg.AdditiveClassifier(), rng.random(1000) < 0.05 + 0.15 * seed),
        (fg.AdditiveClassifier(class_weight="balanced"), rng.random(1000) < 0.05),
        (fg.AdditiveRegressor(), rng.standard_t(3, 1000)),
        (fg.AdditiveRegressor("poisson"), rng.poisson(rng.gamma(0.5, 20, 1000))),
    ):
        assert model.fit(own, y).term_names_ == list(own) and model.edf_.sum() < 7


def test_a_wide_table_with_rare_positives_is_not_overfitted():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(5000, 50))
    y = rng.random(5000) < (chances := expit(wide[:, 0] - wide[:, 1] - 4.2))
    found = fg.AdditiveClassifier().fit(wide[:1500], y[:1500]).predict_proba(wide[1500:])
    assert log_loss(y[1500:], found) < 1.1 * log_loss(y[1500:], chances[1500:])


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("straight:noise", lambda t: 0.6 * t.straight * t.noise),
        ("noise:flag", lambda t: 2.0 * (t.noise > 0.5) * t.flag),
        ("city:flag", lambda t: 2.0 * (t.city == "c") * t.flag),
        ("noise:gappy", lambda t: t.noise * t.gappy.isna()),
    ],
)
def test_a_pair_that_interacts_is_found_alone(name, effect):
    model = fg.AdditiveRegressor().fit(X, NOISY + effect(X))
    assert model.term_names_[6:] == [name] and len(model.feature_importances_) == 6
    assert np.std(model.predict(NEW) - TRUTH - effect(NEW)) < 0.33
    assert fg.AdditiveRegressor(interactions=None).fit(X, NOISY + effect(X)).term_names_ == list(X)


def test_a_pair_leaves_each_column_its_average_effect():
    high = (X.noise > 0.5) * 1.0
    model = fg.AdditiveRegressor().fit(X, NOISY + 4 * high * X.flag)
    rises = model.contributions(X).groupby(high).mean().diff().iloc[1]
    assert_allclose(rises[["noise", "noise:flag"]], [4 * X.flag.mean(), 0], atol=0.15)


def test_pairs_that_are_asked_for_are_there_whatever_their_columns_kinds():
    options = {
        "terms": {"noise": "linear"},
        "interactions": [("noise", "straight"), ("city", "bent")],
    }
    model = fg.AdditiveRegressor(**options).fit(X, NOISY + X.noise * X.straight)
    assert model.term_names_[6:] == ["noise:straight", "city:bent"]
    assert model.summary().importance.iloc[6] > 0.8 > 0.15 > model.summary().importance.iloc[7]


def test_kinds_of_terms_have_their_shapes():
    kinds = {"bent": [-1, 0, 1], "straight": "linear", "noise": "bins", "flag": "linear"}
    model = fg.AdditiveRegressor(terms=kinds).fit(X, NOISY + X.noise)

    def along(name, values):
        return model.predict(X.iloc[[0] * len(values)].assign(**{name: values}))

    steps = np.diff(along("bent", [-9, -1.001, -1, -0.001, 0, 0.999, 1, 9]))
    assert not steps[::2].any() and steps[1::2].all()
    assert_allclose(np.diff(along("straight", [-50, 0, 50, 100])), 35, rtol=0.1)
    assert len(set(along("noise", np.linspace(-4, 4, 200)))) == 10


def test_a_frequent_value_is_one_step_and_leaves_the_others_to_the_rest():
    x = np.where(np.arange(2000) < 1820, 0, np.arange(2000) - 1819.0)[:, None]
    found = fg.AdditiveRegressor(terms={0: "bins"}).fit(x, x[:, 0]).predict(x)
    assert list(np.unique(found, return_counts=True)[1]) == [1820, *[20] * 9]


def test_a_float32_on_an_edge_lies_above_it_and_declared_text_is_codes():
    own = pd.DataFrame({"ratio": np.float32([0.6, 0.7, 0.8] * 40)})
    own["zip"] = [f"{k % 20:05}" for k in range(120)]
    y = (own.ratio > 0.65) + np.arange(120) % 20
    model = fg.AdditiveRegressor(terms={"ratio": [0.7], "zip": "levels"}).fit(own, y)
    assert_allclose(model.predict(own), y, atol=1e-4)
    assert model.predict([{"ratio": 0.7, "zip": "00003"}]) == pytest.approx(4, abs=1e-4)


@pytest.mark.parametrize("kind", ["smooth", "bins", "linear", "levels"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_effect_holds_for_every_input(kind, sign):
    y = WON ^ (X.flag & (X.bent > 0.5))
    model = fg.AdditiveClassifier({"bent": kind}, monotonic_cst={"bent": sign}).fit(X, y)
    grid = np.concatenate([[-1e300], np.linspace(-5, 5, 300), [1e300]])
    rows = NEW.iloc[np.arange(12).repeat(len(grid))].assign(bent=np.tile(grid, 12))
    assert (sign * np.diff(model.decision_function(rows).reshape(12, -1)) >= 0).all()
    assert model.result_.converged


def test_a_monotone_curve_still_bends_and_an_ordered_category_keeps_its_order():
    grades = pd.cut(X.noise, [-9, -1, 0, 1, 8, 9], labels=list("edcba"))
    own, z = X[["bent"]].assign(grade=grades), np.tanh(3 * X.bent) - grades.cat.codes
    model = fg.AdditiveRegressor(monotonic_cst=[1, -1]).fit(own, z + NOISY - Z)
    assert np.std(model.predict(own) - z) < 0.12
    every = pd.DataFrame({"bent": 0.0, "grade": list("edcba")})
    assert (np.diff(model.predict(every)) <= 0).all()


def awkward(n):
    own, z, rng = table(n)
    y = rng.random(n) < expit(z)
    own = own.assign(constant=3.0, one="x", empty=np.nan, row=np.arange(n), far=1.7e9 + own.noise)
    own["nothing"], own["name"] = pd.Categorical([None] * n), [f"id{k}" for k in range(n)]
    own["pure"], own["twin"] = np.where(y & (np.arange(n) < 10), "p", "q"), own.bent
    own["huge"], own["tiny"] = own.noise * 1e300, own.straight * 1e-300
    return own, y


@pytest.mark.parametrize("n", [30, 600])
def test_awkward_columns_give_a_sound_model(n):
    own, y = awkward(n)
    new = own.assign(bent=1e12, straight=-1e12, city="new", empty=5.0, noise=np.nan, name=None)
    for model in (fg.AdditiveClassifier(), fg.AdditiveRegressor("binomial", link="probit")):
        model.fit(own, y)
        assert not edf(model)[["constant", "one", "empty", "nothing", "name"]].any()
        chances = model.predict_proba(new) if hasattr(model, "classes_") else model.predict(new)
        assert chances.min() > 1e-4 and model.result_.converged
    assert len(fg.plot.terms(model, ["constant", "empty", "name", "gappy", "flag"])) == 5
    pyplot.close("all")


def test_nothing_to_learn_and_everything_to_learn():
    assert_allclose(fg.AdditiveRegressor().fit(np.ones((9, 2)), range(9)).predict([[0, 5]]), 4)
    assert_allclose(fg.AdditiveRegressor().fit(X, np.full(len(X), 7.0)).predict(NEW), 7)
    exact = fg.AdditiveRegressor().fit(X, 3.0 * X.flag + 1e6)
    assert_allclose(exact.predict(NEW), 3.0 * NEW.flag + 1e6, rtol=1e-10)
    separated = fg.AdditiveClassifier().fit(X, X.bent > 0)
    assert separated.score(NEW, NEW.bent > 0) > 0.99 and separated.result_.converged


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, {"day": pd.Timestamp("2020")}, "'day' has the type datetime"),
        ({}, {"noise": np.inf}, "infinity at row 0, column 'noise'"),
        ({}, {"noise": X.noise.astype(str)}, "'noise' holds numbers as text"),
        ({"terms": {"nose": "linear"}}, {}, "nose"),
        ({"terms": ["bent"]}, {}, "terms must be a dict"),
        ({"terms": {"bent": "spline"}}, {}, "must be one of"),
        ({"terms": {"bent": [2, 1]}}, {}, "rising"),
        ({"terms": {"city": "smooth"}}, {}, "'city' holds categories"),
        ({"monotonic_cst": {"city": 1}}, {}, "ordered category"),
        ({"monotonic_cst": {"bent": 2}}, {}, "1, -1 or 0"),
        ({"monotonic_cst": {"bent": 1}, "interactions": [("bent", "flag")]}, {}, "monotone"),
        ({"interactions": ("bent", "flag")}, {}, "pairs of two"),
        ({"interactions": [("bent", "bent")]}, {}, "pairs of two"),
        ({"interactions": [("bent", "nose")]}, {}, "nose"),
        ({"interactions": "all"}, {}, "'auto'"),
        ({"weight_kind": "counts"}, {}, "weight_kind"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(options, change, message):
    with pytest.raises(ValueError, match=message):
        fg.AdditiveClassifier(**options).fit(X.assign(**change), WON)


def test_other_uses_are_refused_by_name():
    model = fg.AdditiveClassifier(monotonic_cst={"bent": 1})
    for message, call in {
        "two classes": lambda: model.fit(X, np.digitize(Z, [0, 1])),
        "sparse": lambda: model.fit(sparse.eye_array(4), [0, 1, 0, 1]),
        "path takes": lambda: fg.path(model, X, WON),
        "scikit-learn has no": lambda: model.fit(X, WON).to_sklearn(),
        "plot.terms": lambda: fg.plot.coefficients(model),
        "infinity": lambda: model.predict(X.assign(bent=-np.inf)),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_strengths_that_do_not_settle_are_reported(monkeypatch):
    monkeypatch.setattr(search, "MOST_HESSIANS", 1)
    with pytest.warns(ConvergenceWarning, match="have not settled"):
        assert fg.AdditiveClassifier().fit(X, WON).result_.status == "unproven"


def test_names_order_storage_and_units_mean_nothing():
    y = NOISY + 2 * X.flag * (X.city == "c") + X.straight * X.noise
    model = fg.AdditiveRegressor().fit(X, y)
    rows, expected = np.random.default_rng(0).permutation(len(X)), model.predict(NEW)
    assert len(model.term_names_) > 7
    for change in (
        lambda t: t.rename(columns={"bent": "a:b"}).replace({"city": {"a": "z", "c": "missing"}}),
        lambda t: t.iloc[:, ::-1].astype({"city": pd.CategoricalDtype(list("fcxbeda"))}),
        lambda t: pa.Table.from_pandas(t.astype({"flag": int}), preserve_index=False),
        lambda t: t.assign(bent=1e6 * t.bent + 5, noise=t.noise / 1e6),
    ):
        other = fg.AdditiveRegressor().fit(change(X.iloc[rows]), 1e3 * y.to_numpy()[rows])
        assert_allclose(other.predict(change(NEW)) / 1e3, expected, atol=1e-6)
    assert_allclose([model.predict(NEW[k : k + 1])[0] for k in range(9)], expected[:9])
    assert_array_equal(fg.AdditiveRegressor(n_jobs=1).fit(X, y).coef_, model.coef_)
    fg.save(model, file := io.BytesIO())
    assert_array_equal((opened := fg.load(io.BytesIO(file.getvalue()))).predict(NEW), expected)
    assert opened.summary().equals(model.summary()) and len(fg.plot.terms(opened)) > 7
    pyplot.close("all")


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_whole_weights_are_repeated_rows_and_the_scale_of_others_means_nothing(class_weight):
    weights, model = RNG.integers(0, 4, len(X)), fg.AdditiveClassifier(class_weight=class_weight)
    rows = np.arange(len(X)).repeat(weights)
    expected = model.fit(X.iloc[rows], WON[rows]).predict_proba(NEW)
    assert_allclose(model.fit(X, WON, weights).predict_proba(NEW), expected, atol=1e-6)
    small, large = (
        model.fit(X, WON, k * (weights + np.pi)).predict_proba(NEW) for k in (1e-5, 1e3)
    )
    assert_allclose(small, large, atol=1e-6)


def test_large_whole_weights_are_no_evidence_unless_the_table_is_a_tally():
    def chances(own, y, weights=None, **options):
        return fg.AdditiveClassifier(**options).fit(own, y, weights).predict_proba(NEW[list(own)])

    survey = np.random.default_rng(0).integers(500, 1500, len(X))
    assert_allclose(chances(X, WON, survey), chances(X, WON, survey / np.pi), atol=1e-6)
    by_class = chances(X, WON, class_weight={True: 3, False: 1})
    assert_allclose(by_class, chances(X, WON, np.where(WON, 0.3, 0.1)), atol=1e-6)
    few = X[["city", "flag"]]
    tally, expected = few.assign(y=WON).value_counts().reset_index(), chances(few, WON)
    assert_allclose(chances(tally[list(few)], tally.y, tally["count"]), expected, atol=1e-6)
    with pytest.raises(ValueError, match="weight_kind"):
        chances(few, WON, survey)
    assert_allclose(chances(few, WON, 9, weight_kind="sampling"), expected, atol=1e-6)
    found = chances(tally[["city"]], tally.y, tally["count"], weight_kind="frequency")
    assert_allclose(found, chances(X[["city"]], WON), atol=1e-6)


@pytest.mark.parametrize("size", [1, 0.15])  # the second is mostly too faint to be found
def test_bands_cover_the_true_curve_about_95_times_in_100(size):
    covered = []
    for seed in range(25):
        own, z, rng = table(400, seed)
        y = z + (size - 1) * np.sin(2 * own.bent) + rng.normal(size=400)
        model = fg.AdditiveRegressor(interactions=None).fit(own, y)
        (ax,) = fg.plot.terms(model, "bent", pyplot.gca())
        x, estimate = ax.lines[-1].get_data()
        margin = estimate - ax.collections[-1].get_paths()[0].vertices[1 : len(x) + 1, 1]
        truth = size * (np.sin(2 * x) - np.sin(2 * own.bent).mean())
        covered.append(np.interp(own.bent, x, np.abs(estimate - truth) < margin).mean())
    pyplot.close("all")
    assert 0.92 < np.mean(covered) < 0.99


def test_progress_is_shown_if_asked_for(capsys):
    fg.AdditiveClassifier(verbose=1).fit(X, WON)
    assert "step" in capsys.readouterr().err


def looked_up(rows, value):
    """The label under which a person would find the value."""
    if pd.isna(value):
        return "missing" if "missing" in rows else "unseen"
    if isinstance(value, str):
        return value if value in rows else "unseen"
    return next(own for own in rows if isinstance(own, pd.Interval) and value in own)


@pytest.mark.parametrize("y", [WON, np.digitize(NOISY, [-1, 1])], ids=["two", "three"])
def test_scores_can_be_added_up_by_hand_from_the_tables_of_effects(y):
    columns, pair = ["bent", "straight", "gappy", "city"], ("bent", "city")
    kinds = {"bent": "bins", "straight": [-1, 0, 1]}
    model = fg.AdditiveClassifier(kinds, interactions=[pair]).fit(X[columns], y)
    new = NEW[columns][:30].copy()
    new.loc[0], new.loc[1] = [np.nan, 1, 50, "new"], [-50, np.nan, np.nan, None]
    total = model.decision_function(X[columns]).mean(axis=0)
    for name in model.term_names_:
        found = model.effects(name)
        found = found.xs("effect", axis=1, level=1) if len(set(y)) > 2 else found["effect"]
        sides = [list(found.index.get_level_values(own)) for own in found.index.names]
        places = {labels: k for k, labels in enumerate(zip(*sides, strict=True))}
        rows = [places[tuple(map(looked_up, sides, row))] for row in new[found.index.names].values]
        total = total + found.to_numpy()[rows]
    assert_allclose(total, model.decision_function(new), atol=1e-10)


def test_the_table_of_a_line_has_the_effects_and_errors_of_least_squares():
    x = X[["straight"]]
    y = 5 * x.straight + NOISY
    found = fg.AdditiveRegressor(terms={"straight": "linear"}).fit(x, y).effects("straight")
    assert_allclose(list(found.index), x.straight.agg(["min", "mean", "max"]))
    (slope, _), covariance = np.polyfit(x.straight, y, 1, cov=True)
    away = found.index.to_numpy(float) - x.straight.mean()
    assert_allclose(found.effect, slope * away, 1e-3, 1e-12)
    assert_allclose(found.std_err, covariance[0, 0] ** 0.5 * abs(away), 1e-2, 1e-12)
    with pytest.raises(ValueError, match="no term 'other'"):
        fg.AdditiveRegressor().fit(x, y).effects("other")
