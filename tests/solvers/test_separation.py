"""A column that separates only rows that the other columns have saturated already."""

import dask.array as da
import numpy as np
import pytest
from libraries import strict
from sklearn.exceptions import ConvergenceWarning

import fastgd as fg

MODELS = {
    "logit": fg.LogisticRegression(0),
    "probit": fg.GLM("binomial", link="probit"),
    "cloglog": fg.GLM("binomial", link="cloglog"),
    "poisson": fg.GLM("poisson"),
    "multinomial": fg.LogisticRegression(0),
    "ordinal": fg.OrdinalRegression(),
}


def with_far_rows(kind, seed, count):
    """The first rows lie far out, on the side that suits their outcomes."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=int(10 ** rng.uniform(1.8, 3.8)))
    cuts = [-1, 1] if kind in ("multinomial", "ordinal") else [0]
    y = np.digitize(x + rng.logistic(size=len(x)), cuts)
    sides = rng.choice([-1, 1], count)
    if kind == "poisson":
        y, sides = rng.poisson(np.exp(x)), -np.ones(count)
    x[:count], y[:count] = sides * 10 ** rng.uniform(1, 3.3, count), y.max() * (sides > 0)
    return x, y


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("kind", MODELS)
def test_dummies_of_far_rows_have_no_minimum(kind, seed):
    x, y = with_far_rows(kind, seed, count := 1 + seed // 3)
    dummies = np.eye(len(x), count)
    coded = [dummies, 1 - dummies, x[:, None] ** 2 / 1e6 - 2 * dummies][seed % 3]
    X = np.c_[x, x**2 / 1e6, coded] if seed % 3 == 2 else np.c_[x, coded]
    with pytest.warns(fg.SeparationWarning):
        assert MODELS[kind].fit(X, y).result_.status == "no_minimum"


@pytest.mark.parametrize("put", [strict, lambda X: da.from_array(X, chunks=(len(X) // 2, -1))])
@pytest.mark.parametrize("seed", range(4))
def test_so_it_is_where_only_sums_can_be_had(put, seed, on_device):
    x, y = with_far_rows("cloglog", seed, 1)
    x[0], y[0] = 10 + 3 * seed, 1
    with pytest.warns(fg.SeparationWarning):
        MODELS["cloglog"].fit(put(np.c_[x, np.eye(len(x), 1) - seed % 2]), y)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["logit", "probit", "cloglog", "poisson"])
def test_only_the_resample_that_leaves_a_dummy_one_far_row_fails(kind, seed):
    x, y = with_far_rows(kind, seed, 1)
    ordinary = [1 + np.argmax(y[1:] == 0), 1 + np.argmax(y[1:] > 0)]
    dummy, weights = np.isin(np.arange(len(x)), [0, *ordinary]), np.ones((2, len(x)))
    weights[1, ordinary] = 0
    with pytest.warns(ConvergenceWarning, match="1 of the 2"):
        fits = fg.fit_many(MODELS[kind], np.c_[x, dummy], y, weights=weights)
    assert fits.converged.tolist() == [True, False]


def test_a_path_tells_of_a_free_dummy_on_a_far_row():
    x, y = with_far_rows("probit", 0, 1)
    x[0] *= 100
    model = fg.GLM("binomial", link="probit", penalty_factor=[1, 0])
    with pytest.warns(ConvergenceWarning, match="2 of the fits.*separated"):
        fg.path(model, np.c_[x, np.eye(len(x), 1)], y, [1, 0.1])
