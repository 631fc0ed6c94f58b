"""What must hold for any data."""

import re
import warnings
from types import SimpleNamespace

import hard
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import LAYOUTS, problem

import fastgd as fg

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@st.composite
def cases(draw):
    """Data, a seeded generator, and a function that fits and gives the predictions."""
    loss = draw(st.sampled_from(["logistic", "multinomial", "squared"]))
    n, d, seed = draw(st.integers(40, 3000)), draw(st.integers(1, 80)), draw(st.integers(0, 2**31))
    options = {"alpha": draw(st.floats(0.01, 30)), "l1_ratio": draw(st.sampled_from([0, 0.5, 1]))}
    kind = fg.LinearRegression if loss == "squared" else fg.LogisticRegression

    def fit(X, y, weights=None, on=None, **extra):
        model = kind(tol=1e-12, **options, **extra).fit(X, y, weights)
        predict = model.predict if loss == "squared" else model.predict_proba
        return predict(X if on is None else on)

    return *problem(loss, n, d, seed), np.random.default_rng(seed), fit, options["l1_ratio"]


def assert_same(a, b):
    assert_allclose(a, b, atol=1e-4)


@settings(seeded, max_examples=200)
@given(st.integers(0, 2**31))
def test_converged_means_within_tol(seed):
    assert not hard.verdict(hard.draw(seed, most_rows=2000)).startswith("WRONG")


def test_few_fits_give_up():
    """Only twins may be beyond float64, and only if they differ by a few hundred roundings."""
    cases = [hard.draw(seed, most_rows=500) for seed in range(300)]
    verdicts = [(hard.verdict(case), "twins" in case.quirks) for case in cases]
    gave_up = [has_twins for verdict, has_twins in verdicts if verdict.startswith("stopped")]
    assert not [verdict for verdict, _ in verdicts if verdict.startswith("WRONG")]
    assert gave_up.count(False) <= 2 and gave_up.count(True) <= 12


def test_a_path_is_within_tol_at_all_but_the_fits_that_it_warns_of():
    warned = []
    for seed in range(80):
        case = hard.draw(seed, most_rows=1000, losses=("logistic", "multinomial", "squared"))
        kind = fg.LinearRegression if case.loss == "squared" else fg.LogisticRegression
        model, X = kind(**case.options | {"solver": "auto"}), LAYOUTS[case.layout](case.X)
        with warnings.catch_warnings(record=True, action="always") as caught:
            path = fg.path(model, X, case.y, 12, case.weights, case.offset)
        told = [re.match(r"(\d+) of the fits stopped short", str(each.message)) for each in caught]
        assert all(told)
        short, missed = sum(int(each[1]) for each in told), 0
        for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
            case.options["alpha"] = alpha
            missed += hard.Judge(case).excess(SimpleNamespace(coef_=coef, intercept_=intercept)) > 1
        assert missed <= short, seed
        warned.append(short)
    assert np.count_nonzero(warned) <= 2 and sum(warned) <= 6  # of 80 paths, and 960 fits


@seeded
@given(cases())
def test_shuffled_rows_give_the_same_model(case):
    X, y, rng, fit, _ = case
    order = rng.permutation(len(y))
    assert_same(fit(X[order], y[order], on=X), fit(X, y))


@seeded
@given(cases())
def test_rescaled_and_shifted_columns_give_the_same_model(case):
    X, y, rng, fit, l1_ratio = case
    scale = 10 ** rng.uniform(-6, 6, X.shape[1]) if l1_ratio != 0.5 else 1.0
    shift = rng.normal(size=X.shape[1]) * 10 ** rng.uniform(-2, 5)
    moved = fit((X + shift) * scale, y, penalty_factor=scale ** (2 - l1_ratio))
    assert_same(moved, fit(X, y))


@seeded
@given(cases(), st.sampled_from(list(LAYOUTS)))
def test_another_layout_gives_the_same_model(case, layout):
    X, y, _, fit, _ = case
    assert_same(fit(LAYOUTS[layout](X), y), fit(X, y))


@seeded
@given(cases())
def test_integer_weights_give_the_model_of_repeated_rows(case):
    X, y, rng, fit, _ = case
    counts = rng.integers(4, size=len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    assert_same(fit(X, y, counts, on=X[rows]), fit(X[rows], y[rows]))


def test_the_judge_catches_a_fit_that_stopped_early():
    X, y = problem()
    options = {"alpha": 1.0, "l1_ratio": 0.0, "fit_intercept": True, "tol": 1e-8}
    judge = hard.Judge(hard.Case("logistic", X, y, np.ones(len(y)), "rows", options, []))
    assert judge.excess(fg.LogisticRegression(tol=0, max_iter=1).fit(X, y)) > 1
    assert judge.excess(fg.LogisticRegression().fit(X, y)) == pytest.approx(0, abs=1e-3)
