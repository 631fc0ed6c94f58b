import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning

import fastgd as fg

LAYOUTS = [np.asarray, sparse.csr_array, sparse.csc_array, pd.DataFrame]


def noisy(n=400, d=4, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, (X @ rng.normal(size=(d, classes)) / 2 + rng.gumbel(size=(n, classes))).argmax(axis=1)


def with_indicator(classes=2, n=400):
    """Column 2 is 1 in five rows, all of class 1."""
    X, y = noisy(n, classes=classes)
    X[:, 2] = 0
    X[np.flatnonzero(y == 1)[:5], 2] = 1
    return X, y


def separation_message(X, y, sample_weight=None, **options):
    with pytest.warns(fg.SeparationWarning) as caught:
        model = fg.LogisticRegression(**{"alpha": 0} | options).fit(X, y, sample_weight)
    assert not model.result_.converged
    assert np.isfinite(model.coef_).all()
    assert len(caught) == 1
    return str(caught[0].message)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("n", [400, 30_000])
def test_indicator_of_one_class_is_named(layout, classes, n):
    X, y = with_indicator(classes, n)
    message = separation_message(layout(X), y)
    assert f"In 5 of {n:,} rows" in message
    assert "by column 2," in message


def test_column_that_leaks_the_label_is_named_alone():
    X, y = noisy(d=20)
    X[:, 7] = 100 + y + X[:, 7] / 20
    frame = pd.DataFrame(X).add_prefix("c")
    assert "by column 'c7'," in separation_message(frame, y)


def test_columns_that_separate_only_together_are_both_named():
    X, _ = noisy(d=6)
    assert "by columns 4 and 1," in separation_message(X, X[:, 1] + 2 * X[:, 4] > 0.3)


def test_baseline_level_of_one_class_is_found():
    X, y = noisy(5000)
    level = np.arange(5000) % 3 + 1
    level[np.flatnonzero(y == 0)[:4]] = 0
    message = separation_message(np.column_stack([X, np.eye(4)[level, 1:]]), y)
    assert "In 4 of" in message


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_wide_data_is_separated(layout):
    X, y = noisy(40, 2500)
    assert "In 40 of 40 rows" in separation_message(layout(X), y)


def test_wide_sparse_data_with_a_contradiction_is_separated():
    X = sparse.random_array((300, 3000), density=0.01, rng=0, format="csr")
    y = np.arange(300) % 2
    separation_message(sparse.vstack([X, X[:5]]), np.r_[y, 1 - y[:5]])


def test_only_a_column_free_of_penalty_can_separate():
    X, y = with_indicator()
    assert "by column 2," in separation_message(X, y, alpha=1, penalty_factor=[1, 1, 0, 0])
    assert "by column 2," in separation_message(X, y, alpha=1, l1_ratio=1, penalty_factor={2: 0})
    assert fg.LogisticRegression(1, penalty_factor=[0, 0, 1, 0]).fit(X, y).result_.converged


def test_only_a_bound_in_the_way_prevents_separation():
    X, y = with_indicator()
    assert "by column 2," in separation_message(X, y, bounds=(-1, None))
    assert fg.LogisticRegression(0, bounds=(None, 20)).fit(X, y).result_.converged


def test_row_of_zero_weight_does_not_prevent_separation():
    X, y = with_indicator()
    row, weights = np.argmin(y), np.ones(len(y))
    X[row, 2], weights[row] = 1, 0
    assert "by column 2," in separation_message(X, y, weights)


def test_separation_is_found_by_a_run_that_was_cut_short():
    assert "by column 2," in separation_message(*with_indicator(), max_iter=1)


def test_proportions_separate_only_at_0_and_1():
    x = np.arange(4.0)[:, None]
    with pytest.warns(fg.SeparationWarning, match="In 3 of 4 rows"):
        fg.minimize(fg.Objective(x, [0, 0.4, 1, 1]))
    assert fg.minimize(fg.Objective(x, [0, 0.4, 0.99, 1])).converged


def test_single_class_has_no_minimum():
    with pytest.warns(fg.SeparationWarning, match="no row"):
        fg.minimize(fg.Objective([[1.0], [2.0]], [1, 1], alpha=1))


@pytest.mark.parametrize("overlap", [1e-2, 1e-5, 1e-8])
def test_large_but_finite_optimum_gives_no_warning(overlap):
    x = np.array([-3, -2, -1, overlap, -overlap, 1, 2, 3])
    model = fg.LogisticRegression(0).fit(x[:, None], [0, 0, 0, 0, 1, 1, 1, 1])
    assert model.result_.converged


def is_separated(X, y, classes):
    """Konis's linear programme, on all rows at once."""
    rows = np.column_stack([np.ones(len(X)), X])
    identity = np.eye(classes)
    margins = np.array(
        [
            np.kron(identity[c] - other, row)
            for row, c in zip(rows, y, strict=True)
            for other in identity
        ]
    )
    return (
        optimize.linprog(-margins.sum(0), -margins, 0 * margins[:, 0], bounds=(-1, 1)).fun < -1e-7
    )


@pytest.mark.parametrize("seed", range(80))
def test_warning_comes_exactly_when_a_linear_programme_finds_separation(seed):
    rng, classes = np.random.default_rng(seed), 2 + seed % 2
    X, y = noisy(rng.choice([15, 30, 60]), rng.integers(1, 6), classes, seed)
    X, y[:classes] = X if seed % 4 < 2 else 1.0 * (X > 1), range(classes)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = fg.LogisticRegression(0).fit(X * 10.0 ** rng.integers(-6, 7, X.shape[1]), y)
    categories = {warning.category for warning in caught}
    assert ConvergenceWarning not in categories
    assert (fg.SeparationWarning in categories) == is_separated(X, y, classes)
    assert model.result_.converged != is_separated(X, y, classes)


MODELS = [
    lambda **options: fg.LogisticRegression(**{"alpha": 0} | options),
    lambda **options: fg.LinearRegression(**options),
    lambda **options: fg.LinearRegression(loss="absolute", **options),
]
EXTRA_COLUMNS = {
    "X's column 4 is constant": lambda X: np.full(len(X), 0.1),
    "column 4 is constant": lambda X: np.zeros(len(X)),
    "columns 1 and 4 are": lambda X: 1e6 * X[:, 1],
    "columns 0, 3 and 4, with the intercept, are": lambda X: X[:, 0] - X[:, 3] / 3 + 5,
}


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(
    ("model", "classes"), [*zip(MODELS, [2, 2, 9], strict=True), (MODELS[0], 3)]
)
@pytest.mark.parametrize("words", EXTRA_COLUMNS)
@pytest.mark.parametrize("n", [300, 20_000])
def test_dependent_columns_are_named_and_change_no_minimum(layout, model, classes, words, n):
    X, y = noisy(n, classes=classes)
    with pytest.warns(fg.CollinearityWarning, match=words):
        wider = model().fit(layout(np.column_stack([X, EXTRA_COLUMNS[words](X)])), y)
    assert wider.result_.converged
    assert wider.result_.value == pytest.approx(model().fit(X, y).result_.value, rel=2e-8)


@pytest.mark.parametrize("model", MODELS)
def test_dependence_matters_only_among_unpenalised_columns(model):
    X, y = noisy()
    X[:, 3] = X[:, 0]
    assert model(alpha=1, penalty_factor={0: 0}).fit(X, y).result_.converged
    with pytest.warns(fg.CollinearityWarning, match="columns 0 and 3"):
        model(alpha=1, penalty_factor={0: 0, 3: 0}, bounds=(-50, 50)).fit(X, y)


@pytest.mark.parametrize("model", MODELS)
def test_one_time_in_two_units_is_dependent_despite_its_rounding(model):
    X, y = noisy()
    seconds = 1.7e9 + 100 * X[:, :1]
    both = np.c_[seconds, seconds / 3600]
    with pytest.warns(fg.CollinearityWarning, match="columns 0 and 1"):
        value = model().fit(both, y).result_.value
    assert value == pytest.approx(model().fit(seconds, y).result_.value, rel=2e-8)


def test_nearly_dependent_columns_are_fitted_without_a_warning():
    X, y = noisy()
    near = X.copy()
    near[:, 3] = X[:, 0] + 1e-7 * X[:, 3]
    for model in MODELS[:2]:
        value = model().fit(X, y).result_.value
        assert model().fit(near, y).result_.value == pytest.approx(value, rel=2e-8)


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "d", "rank"), [(50, 6, 4), (15, 30, 15), (40, 600, 40)])
def test_least_squares_returns_the_shortest_weights(layout, intercept, n, d, rank):
    rng = np.random.default_rng(0)
    X = (
        rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)) * rng.uniform(0.1, 10, d)
        + intercept
    )
    y = rng.normal(size=n)
    with pytest.warns(fg.CollinearityWarning, match="the shortest"):
        model = fg.LinearRegression(fit_intercept=intercept).fit(layout(X), y)
    expected = np.linalg.pinv(X - intercept * X.mean(axis=0), rcond=1e-10) @ y
    np.testing.assert_allclose(model.coef_, expected, atol=1e-8 * np.abs(expected).max())
