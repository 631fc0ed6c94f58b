"""partial_fit."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import clone
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import normalize
from support import LAYOUTS, objective, optimum, problem

import fastgd as fg


def streamed(model, X, y, rows):
    extra = {"classes": np.unique(y)} if isinstance(model, fg.LogisticRegression) else {}
    for start in range(0, len(y), rows):
        model.partial_fit(X[start : start + rows], y[start : start + rows], **extra)
    return model


@pytest.mark.parametrize(("layout", "rows"), [("rows", 1), ("rows", 50), ("csc", 500)])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "squared"])
def test_one_pass_over_raw_columns_nears_the_minimum(loss, layout, rows):
    X, y = problem(loss, 10_000 if rows > 1 else 1500, spread=3)
    model = (fg.LinearRegression if loss == "squared" else fg.LogisticRegression)(1)
    streamed(model, LAYOUTS[layout](X), y, rows)
    value = objective(loss, X, y, model.coef_, model.intercept_, 1)
    assert value == pytest.approx(optimum(loss, X, y, 1), rel=0.02 if rows == 1 else 0.003)


def test_the_absolute_loss_nears_its_minimum():
    X, y = problem("absolute", 10_000)
    model = streamed(fg.LinearRegression(loss="absolute"), X, 1e4 * y, 100)
    least = fg.LinearRegression(loss="absolute").fit(X, 1e4 * y).result_.value
    assert np.abs(model.predict(X) - 1e4 * y).sum() == pytest.approx(least, rel=0.003)


def test_a_timestamp_column_changes_no_slope():
    X, y = problem(n=3000, spread=0, density=1)
    near, far = (streamed(fg.LogisticRegression(), X + shift, y, 100) for shift in (1e3, 1.7e9))
    assert_allclose(far.coef_, near.coef_, atol=1e-4)


@pytest.mark.parametrize("scheme", ["multinomial", "ovr", "ovo"])
def test_batches_may_lack_classes_and_a_pickle_goes_on_as_the_original(scheme):
    X, y = problem("multinomial", 3000)
    model = streamed(fg.LogisticRegression(multi_class=scheme), X, y, 100)
    exact = fg.LogisticRegression(multi_class=scheme).fit(X, y)
    assert (model.predict(X) == exact.predict(X)).mean() > 0.93
    twin, few = pickle.loads(pickle.dumps(model)), np.flatnonzero(y == 2)[:3]
    assert_array_equal(*(m.partial_fit(X[few], y[few]).coef_ for m in (twin, model)))


def test_a_batch_after_fit_does_not_undo_it():
    X, y = problem(n=5000, spread=0)
    model = fg.LogisticRegression().fit(X, y)
    coef = model.coef_
    assert_allclose(model.partial_fit(X[:20], y[:20]).coef_, coef, atol=0.02)
    with pytest.raises(ValueError, match="partial_fit only nears it"):
        model.summary(X, y)


@pytest.mark.parametrize(
    ("options", "classes", "message"),
    [({}, None, "classes must be passed"), ({}, [1, 2], "not among the model's classes"),
     ({"class_weight": "balanced"}, [0, 1], "from a batch"), ({"firth": True}, [0, 1], "firth"),
     ({"solver": fg.SGD(0.1)}, [0, 1], "its own steps")],
)  # fmt: skip
def test_what_a_batch_cannot_do_is_refused_and_leaves_no_model(options, classes, message):
    model = fg.LogisticRegression(**options)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*problem(), classes)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_a_stream_adapts_to_a_column_that_grows_a_million_times(loss):
    X, y = problem(loss, 20_000, 3, spread=0)
    X[:1000, 0] *= 1e-6
    model = (fg.LinearRegression if loss == "squared" else fg.LogisticRegression)(0)
    for rows in np.split(np.arange(20_000), 100):
        model.partial_fit(X[rows], y[rows], *[[0, 1]] * (loss == "logistic"))
    assert objective(loss, X, y, model.coef_, model.intercept_) < 1.01 * optimum(loss, X, y)


def words(seed, n=6000, d=5000):
    """Rows of length 1, of words that follow Zipf's law."""
    rng = np.random.default_rng(seed)
    rows, columns = np.repeat(np.arange(n), 30), rng.zipf(1.15, 30 * n) % d
    X = normalize(sparse.csr_matrix((np.ones(30 * n), (rows, columns)), (n, d)))
    return X, 1 * (X @ (2 * rng.normal(size=d)) + rng.logistic(size=n) > 0)


def mixed(seed, n=3000):
    """A table whose later rows bring new levels, and its scores."""
    rng = np.random.default_rng(seed)
    days, shops = np.arange(n) * 6 // n, rng.integers(30, size=n)
    amounts, times = rng.normal(size=n) * (rng.random(n) < 0.2), 1e9 + rng.normal(size=n)
    names = {"day": [f"d{k}" for k in days], "shop": [f"s{k:02}" for k in shops]}
    scores = days % 2 + np.cos(shops) + amounts + (times - 1e9)
    return pd.DataFrame({**names, "amount": amounts, "time": times}), scores


@pytest.mark.parametrize("rows", [8, 1000])
@pytest.mark.parametrize("seed", range(2))
def test_a_pass_over_text_ends_lower_than_scikit_learns(seed, rows):
    X, y = words(seed, 2000)
    ours, peer = fg.LogisticRegression(1), SGDClassifier("log_loss", alpha=1 / 2000, random_state=0)
    for start in range(0, 2000, 1000):
        peer.partial_fit(X[start : start + 1000], y[start : start + 1000], [0, 1])
    values = [
        objective("logistic", X.toarray(), y, model.coef_, model.intercept_, 1)
        for model in (streamed(ours, X, y, rows), peer, clone(ours).fit(X, y))
    ]
    assert values[0] - values[2] < min(values[1] - values[2], 0.02 * values[2])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("kind", [fg.LinearRegression, fg.LogisticRegression])
def test_l1_zeroes_the_columns_that_are_noise(kind, l1_ratio, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 30)) * (rng.random((8000, 30)) < np.linspace(1, 0.1, 30))
    z = X[:, ::6] @ [1, -1, 1, -1, 2]
    y = z + rng.normal(size=8000) if kind is fg.LinearRegression else z > rng.logistic(size=8000)
    model = kind((400 if kind is fg.LinearRegression else 150) / l1_ratio, l1_ratio=l1_ratio)
    coef = streamed(clone(model), layout(X), y, 500).coef_
    assert np.flatnonzero(coef).tolist() == [0, 6, 12, 18, 24]
    assert_allclose(coef, model.fit(X, y).coef_, atol=0.07)


def test_l1_keeps_about_the_words_that_fit_keeps():
    X, y = words(0)
    exact = fg.LogisticRegression(2, l1_ratio=1).fit(X, y).coef_ != 0
    found = streamed(fg.LogisticRegression(2, l1_ratio=1), X, y, 200).coef_ != 0
    assert (found & exact).sum() > 0.8 * exact.sum() and found.sum() < 1.5 * exact.sum() < 500


def test_bounds_and_factors_hold_for_each_column():
    X, y = problem("squared", 4000, 4, spread=0)
    free = fg.LinearRegression().fit(X, y).coef_
    bounds = np.append(free[0] + 0.2, [-np.inf] * 3), None
    model = fg.LinearRegression(1, bounds=bounds, penalty_factor=[0, np.inf, 3000, 0])
    coef = streamed(clone(model), X, y, 100).coef_
    assert coef[:2].tolist() == [free[0] + 0.2, 0]
    assert_allclose(coef, model.fit(X, y).coef_, atol=0.05)


@pytest.mark.parametrize(("seed", "rows"), [(0, 100), (1, 5000), (2, 15_000)])
def test_a_half_life_follows_a_change_of_five_signs_within_15_000_rows(seed, rows):
    rng = np.random.default_rng(seed)
    X, old = rng.normal(size=(45_000, 20)), rng.choice([-0.5, 0.5], 20)
    new = old * np.repeat([-1, 1], [5, 15])
    y = np.append(X[:30_000] @ old, X[30_000:] @ new) > rng.logistic(size=45_000)
    forgetful, steady = (
        np.abs(streamed(fg.LogisticRegression(half_life=life), X, y, rows).coef_ - new).max()
        for life in (2500, None)
    )
    assert forgetful < 0.12 and steady > 0.25


@pytest.mark.parametrize("rows", [37, 6000])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_half_life_is_least_squares_with_weights_that_halve(layout, rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 3)) * (rng.random((12_000, 3)) < [1, 1, 0.2])
    y = X @ [1, 2, 3] * np.repeat([1, -1], [10_500, 1500])
    weights = 0.5 ** (np.arange(12_000)[::-1] / 1000)
    rows_with_ones = np.c_[np.ones(12_000), X]
    gram = rows_with_ones.T * weights @ rows_with_ones + np.diag([0, 100, 100, 100])
    expected = np.linalg.solve(gram, rows_with_ones.T @ (weights * y))[1:]
    model = streamed(fg.LinearRegression(100, half_life=1000), layout(X), y, rows)
    assert_allclose(model.coef_, expected, atol=0.15)


def test_a_column_that_is_no_longer_used_loses_its_weight():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random((9000, 2)) < 0.2) * 1.0)
    X = sparse.vstack([X[:1000], X[1000:] * [1, 0]]).tocsr()
    X.eliminate_zeros()
    model = fg.LinearRegression(5, l1_ratio=1, half_life=500)
    assert streamed(model, X[:1000], X[:1000] @ [1, 1], 100).coef_[1] > 0.8
    assert streamed(model, X[1000:], X[1000:] @ [1, 1], 100).coef_[1] == 0 < model.coef_[0] - 0.8


@pytest.mark.parametrize("half_life", [0, -1, np.nan, "1000"])
def test_a_half_life_is_a_number_of_rows(half_life):
    with pytest.raises(ValueError, match="half_life must be"):
        fg.GLM(half_life=half_life).partial_fit([[0], [1]], [1, 2])


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("seed", range(2))
def test_levels_are_learnt_as_they_arrive(seed, start):
    X, y = mixed(seed)
    model = streamed(
        getattr(fg.LinearRegression(0.1), start)(X[:400], y[:400]), X[400:], y[400:], 50
    )
    assert len(model.coef_) == 38 and np.std(model.predict(X) - y) < 0.05 * np.std(y)


def test_every_layout_takes_the_same_steps():
    rng = np.random.default_rng(0)
    codes, amounts = np.arange(300) % 20, rng.normal(size=300) * (rng.random(300) < 0.3)
    X, y = np.c_[amounts, np.eye(20)[codes]], amounts + codes % 2 + rng.logistic(size=300) > 0
    table = pd.DataFrame({"amount": amounts, "code": pd.Categorical(codes)})
    i, j = X.nonzero()
    wide = sparse.csr_array((X[i, j], (i, 2**12 * j)), (300, 21 * 2**12))
    dense, *others, scattered = (
        streamed(fg.LogisticRegression(1e-3), each, y, 100).coef_[0]
        for each in (X, sparse.csr_array(X), sparse.csc_array(X), table, wide)
    )
    assert_allclose([*others, scattered[:: 2**12]], [dense] * 4, atol=1e-9)


@pytest.mark.parametrize("rows", [4, 500])
@pytest.mark.parametrize("level", [-3, 4])
def test_counts_of_any_size_on_skewed_columns_find_their_rates(level, rows):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(2000, 3))
    y = rng.poisson(np.exp(level + X @ [0.1, -0.2, 0.05]))
    model, exact = streamed(fg.GLM(), X, y, rows), fg.GLM().fit(X, y)
    deviances = [special.kl_div(y, each.predict(X)).sum() for each in (model, exact)]
    assert deviances[0] < 1.03 * deviances[1]


def through_file(model):
    fg.save(model, file := io.BytesIO())
    return fg.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("way", [through_file, lambda m: pickle.loads(pickle.dumps(m)), copy.copy])
@pytest.mark.parametrize(
    "model",
    [fg.LogisticRegression(l1_ratio=0.5, half_life=300), fg.LinearSVC(random_state=3),
     fg.LinearRegression(1, loss="huber", half_life=999.5), fg.GLM(alpha=1, bounds=(-1, 1))],
)  # fmt: skip
@pytest.mark.parametrize("kind", ["text", "table"])
def test_a_stored_stream_goes_on_exactly_as_one_that_was_not(kind, model, way):
    X, y = words(0, 600) if kind == "text" else mixed(0, 600)
    model, stored, y = clone(model), clone(model), 1 * (y > 0.5)
    classes = [[0, 1]] * hasattr(model, "decision_function")
    for k in range(0, 600, 130):
        for each in model, stored:
            each.partial_fit(X[k : k + 130], y[k : k + 130], *classes)
        stored = way(stored)
    assert_array_equal(stored.coef_, model.coef_)
    assert_array_equal(stored.intercept_, model.intercept_)


@pytest.mark.parametrize("options", [{}, {"half_life": 200}, {"multi_class": "ovr"}])
def test_a_batch_that_is_interrupted_leaves_no_trace(options, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    X, y = words(0, 900)
    y += np.arange(900) % 2
    model, twin = (streamed(fg.LogisticRegression(**options), X[:300], y[:300], 100) for _ in "ab")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("fastgd._fitting.training.Training.model", interrupt)
        model.partial_fit(X[300:600], y[300:600])
    for each in model, twin:
        each.partial_fit(X[600:610], y[600:610])
    assert_array_equal(model.coef_, twin.coef_)
    assert_array_equal(model.intercept_, twin.intercept_)


def test_a_new_alpha_reaches_the_columns_that_a_batch_lacks():
    X, y = words(0, 2000)
    model = streamed(fg.LogisticRegression(), X, y, 500).set_params(alpha=1e4, l1_ratio=1)
    assert not model.partial_fit(X[:2], y[:2]).coef_.any()


def test_y_and_the_weights_may_name_columns():
    X, y = mixed(0, 600)
    weights, table = np.arange(600) % 3, X.assign(won=y > 0.5, n=np.arange(600) % 3)
    named, plain = fg.LogisticRegression(), fg.LogisticRegression()
    for rows in np.split(np.arange(600), 3):
        named.partial_fit(table.iloc[rows], "won", [False, True], sample_weight="n")
        plain.partial_fit(X.iloc[rows], y[rows] > 0.5, [False, True], weights[rows])
    assert_array_equal(named.predict_proba(table), plain.predict_proba(X))


@pytest.mark.parametrize("blank", [float, object, "string"])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning")
def test_a_column_that_is_empty_at_first_takes_the_kind_of_its_first_values(alpha, start, blank):
    rng = np.random.default_rng(0)
    (x, amount), code = rng.normal(size=(2, 6000)), rng.integers(3, size=6000)
    X = pd.DataFrame({"town": np.array(["Bree", "Oz", "Rye"])[code], "amount": amount, "x": x})
    y = x + np.where(np.arange(6000) < 300, 1, 2 * amount + code)
    empty = pd.Series([None] * 300, dtype=blank)
    first = X[:300].assign(town=empty, amount=empty)
    model = getattr(fg.LinearRegression(alpha, missing="indicator"), start)(first, y[:300])
    model = streamed(through_file(model), X[300:], y[300:], 100)
    assert list(model.coef_names_[-3:]) == ["amount", "amount[missing]", "x"]
    assert_allclose(model.predict(X[300:]), y[300:], atol=0.2)
    assert_allclose(model.predict(first), y[:300], atol=0.3)
    with pytest.raises(ValueError, match="'amount' holds categories or text"):
        model.partial_fit(X.assign(amount="much"), y)
