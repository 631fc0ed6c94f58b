"""partial_fit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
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
