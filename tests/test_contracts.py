"""What every loss, penalty and back end must do, against finite differences and plain NumPy."""

import pickle
from importlib import import_module

import numpy as np
import pytest
from libraries import TENSORS
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from support import LAYOUTS, losses, optimum, problem

import fastgd as fg
from fastgd._losses import LOSSES, make_loss
from fastgd._penalties import make_penalty

PARAMETERS = {"quantile": {"quantile": 0.3}}  # a loss that has none needs no entry
SMOOTH = [name for name in LOSSES if not make_loss(name).slopes]
PLACES = LAYOUTS | TENSORS
PLACES["dask"] = lambda X: import_module("dask.array").from_array(X, chunks=(25, -1))
pytestmark = pytest.mark.usefixtures("on_device")
each_loss = pytest.mark.parametrize("loss", LOSSES)
each_smooth_loss = pytest.mark.parametrize("loss", SMOOTH)
each_place = pytest.mark.parametrize("place", PLACES)


class Setting:
    """A loss on weighted rows with offsets, a point, and the same sums in NumPy."""

    def __init__(self, loss, place="rows", **options):
        rng, self.parameters = np.random.default_rng(1), PARAMETERS.get(loss, {})
        self.loss, (self.X, self.y) = loss, problem(loss, 60, 4, spread=0.3)
        self.outputs = make_loss(loss, **self.parameters).check_targets(self.y * 1.0)
        self.weights = rng.random(60) * (np.arange(60) % 7 > 0)
        self.offset = rng.normal(size=(60, self.outputs)) / 2
        self.A = np.column_stack([np.ones(60), self.X])
        self.x, self.v = rng.normal(size=(2, 5 * self.outputs)) / 4
        self.f = fg.Objective(
            PLACES[place](self.X), self.y, loss, sample_weight=self.weights,
            offset=self.offset.squeeze(), **self.parameters, **options,
        )  # fmt: skip
        self.backend = self.f._sums

    def scores(self, x):
        return self.A @ x.reshape(self.outputs, -1).T

    def rows(self, x):
        values, slopes = losses(self.loss, self.scores(x) + self.offset, self.y, **self.parameters)
        return self.weights * values, self.weights[:, None] * slopes

    def value(self, x):
        return self.rows(x)[0].sum()

    def gradient(self, x):
        return (self.rows(x)[1].T @ self.A).ravel()


def differences(function, x, step=1e-6):
    return np.array([function(x + e) - function(x - e) for e in step * np.eye(len(x))]) / 2 / step


@each_loss
@each_place
def test_sums_equal_numpys_and_finite_differences(loss, place):
    if place not in LAYOUTS and loss not in SMOOTH:
        with pytest.raises(ValueError, match=f"loss='{loss}' is not supported on (Dask|tensors)"):
            Setting(loss, place)
        return
    s = Setting(loss, place)
    backend, x, v, H = s.backend, s.x, s.v, differences(s.gradient, s.x)
    value, gradient = backend.value_gradient(x)
    assert_allclose([value, backend.values(x).sum()], s.value(x), rtol=1e-12)
    assert_allclose(gradient, s.gradient(x), rtol=1e-10)
    assert_allclose(gradient, differences(s.value, x), atol=1e-6)
    assert_allclose(backend.hessian(x), H, atol=1e-6)
    assert_allclose(backend.hessian_product(x, v), H @ v, atol=1e-6)
    assert_allclose(backend.intercept_hessian(x), H[::5, ::5], atol=1e-6)
    assert_allclose(backend.moments(x)[1], H.diagonal(), atol=1e-6)
    *along, product = backend.along(x, v)
    squares = ((s.scores(v) * s.rows(x)[1]) ** 2).sum()
    assert_allclose([*along, *product], [gradient @ v, v @ H @ v, squares, *H @ v], atol=1e-6)
    assert_allclose(backend.dual_point(x, v, None, True)[2], gradient + H @ v, atol=1e-6)
    assert backend.value_of_intercepts(x[::5].copy()) == pytest.approx(
        s.value(x * (np.arange(len(x)) % 5 == 0))
    )


@each_smooth_loss
@pytest.mark.parametrize("size", [1e-3, 0.1, 0.3])
def test_the_loss_lies_above_its_dual_plane_less_the_gap(loss, size):
    s = Setting(loss)
    gap, _, slopes = s.backend.dual_point(s.x, size * s.v, None, True)
    assert np.isfinite(gap) or size > (0.01 if loss == "cloglog" else 0.1)  # it bends fastest

    def above_plane(w):
        return s.value(w) - s.value(s.x) - slopes @ (w - s.x), s.gradient(w) - slopes

    deepest = -optimize.minimize(above_plane, s.x, jac=True, tol=1e-12).fun
    assert deepest <= gap * (1 + 1e-6)
    assert gap <= 2 * deepest or size > 1e-3


@each_loss
def test_what_a_loss_says_of_itself_is_true(loss):
    s = Setting(loss)
    kind, y, zero = s.backend.loss, s.y * 1.0, np.zeros((60, s.outputs))

    def at(z):
        with np.errstate(all="ignore"):
            return losses(loss, zero + z, s.y, **s.parameters)

    best = kind.start(y, s.weights, s.outputs)
    for move in 1e-3 * np.concatenate([np.eye(s.outputs), -np.eye(s.outputs)]):
        assert s.weights @ at(best)[0] <= s.weights @ at(best + move)[0]
    assert min(at(z)[0].min() for z in np.linspace(-9, 9, 50)) >= -1e-12
    limits = kind.recession(y, s.outputs) or (zero > 0, zero > 0)
    far = 6 if loss == "cloglog" else 20  # whose slope underflows soon after
    for sign, keeps_falling in zip((-1, 1), limits, strict=True):
        slopes = [sign * at(sign * far * unit)[1] @ unit for unit in np.eye(s.outputs)]
        assert_array_equal(np.transpose(slopes) < 0, keeps_falling)
    if kind.is_quadratic:
        assert_allclose(s.f.hessian(s.x), s.f.hessian(s.v))
    if kind.depends_on_residual:
        assert_allclose(losses(loss, zero + 3, y + 3, **s.parameters)[0], at(0)[0])
    assert pickle.loads(pickle.dumps(s.f)).value(s.x) == s.f.value(s.x)


@each_smooth_loss
@each_place
@pytest.mark.parametrize(("l1_ratio", "limit"), [(0, np.inf), (1, np.inf), (0.5, 0.1)])
def test_the_minimum_is_scipys(loss, place, l1_ratio, limit):
    s = Setting(loss, place, alpha=0.7, l1_ratio=l1_ratio)
    upper = np.tile([np.inf, *[limit] * 4], s.outputs)
    result = fg.minimize(s.f, bounds=(-upper, upper))
    best = optimum(loss, s.X, s.y, 0.7, l1_ratio, 1.0, s.weights, s.offset, (-limit, limit))
    assert result.status == "converged" and result.value == pytest.approx(best, rel=1e-8)


@each_smooth_loss
@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", "gd", "accelerated", "sgd"])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (2, 0), (2, 1)])
@pytest.mark.parametrize("tol", [1e-1, 1e-3])
def test_the_reported_gap_is_at_least_the_true_one(loss, solver, alpha, l1_ratio, tol):
    X, y = problem(loss, 300, 5, spread=0.5)
    f, seen = fg.Objective(X, y, loss, alpha=alpha, l1_ratio=l1_ratio), []
    result = fg.minimize(f, solver=solver, tol=tol, callback=seen.append)
    best = optimum(loss, X, y, alpha, l1_ratio)
    assert result.converged and result.gap <= tol * best
    assert all(at.value - best <= at.gap + 1e-12 * best for at in seen)


def penalties():
    ridge, l1 = np.array([0, 2, 0, 0.5, 1]), np.array([0, 0, 1.5, 0.3, 4])
    box = np.array([-np.inf, -0.2, 0, -1, 0.1]), np.array([np.inf, 0.3, np.inf, 0, 0.1])
    return [
        (ridge, None, None, None),
        (ridge, l1, None, None),
        (ridge, None, *box),
        (ridge, l1, *box),
    ]


@pytest.mark.parametrize("terms", penalties())
@pytest.mark.parametrize("seed", range(10))
def test_a_penalty_agrees_with_its_formula(terms, seed):
    rng, penalty, (ridge, l1, lower, upper) = (
        np.random.default_rng(seed),
        make_penalty(*terms),
        terms,
    )
    l1, box = (
        0 * ridge if l1 is None else l1,
        (-np.inf, np.inf) if lower is None else (lower, upper),
    )
    v, g = rng.normal(size=(2, 5)) * [[1], [3]]
    x, grid = (
        np.clip(v * (rng.random(5) < 0.6), *box),
        np.clip(np.mgrid[-20:20:40001j][:, None], *box),
    )
    assert_array_equal(penalty.project(v), np.clip(v, *box))
    assert penalty.value(x) == pytest.approx(ridge @ x**2 / 2 + l1 @ np.abs(x))
    assert penalty.scaled(3).value(x) == pytest.approx(3 * penalty.value(x))
    assert penalty.in_units(np.full(5, 4.0)).value(x / 4) == pytest.approx(penalty.value(x))

    proximal = np.argmin(0.7 * l1 * np.abs(grid) + (grid - v) ** 2 / 2, axis=0)
    expected = np.broadcast_to(grid, (len(grid), 5))[proximal, range(5)]
    assert_allclose(penalty.kernel.proximal_point(v, 0.7), expected, atol=1e-3)
    # The least slope is the rate at which a short proximal step moves.
    moved = penalty.kernel.proximal_point(x - 1e-7 * g, 1e-7)
    assert_allclose(penalty.least_slope(x, g), (x - moved) / 1e-7, atol=1e-6)

    g = np.where(ridge > 0, g, np.clip(g, -l1, l1))
    change = g * (grid - x) + ridge * (grid - x) ** 2 / 2 + l1 * (np.abs(grid) - np.abs(x))
    gap = penalty.kernel.duality_gap(x, g, np.zeros(5), 100.0)
    assert gap == pytest.approx(-change.min(axis=0).sum(), abs=1e-4)
    assert penalty.kernel.duality_gap(x, g + np.eye(5)[0] * 1e-30, np.zeros(5), 100.0) == np.inf


@pytest.mark.parametrize("loss", [name for name in SMOOTH if name != "multinomial"])
@pytest.mark.parametrize("z", [-7, -3, -1, 0.3, 0.98, 1.3, 2, 2.8])
@pytest.mark.parametrize("step", [-0.45, -0.1, -0.02, 0.02, 0.1, 0.45])
def test_one_rows_gap_holds_at_any_score(loss, z, step):
    grid = z + np.linspace(-5, 5, 20_001)
    for y in (1.0, 3.0 if loss == "gamma" else 0.0):
        backend = fg.Objective([[1.0]], [y], loss, fit_intercept=False)._sums
        gap, _, (slope,) = backend.dual_point(np.array([z * 1.0]), np.array([step]), None, True)
        values = losses(loss, grid[:, None], np.array(y))[0]
        assert (slope * (grid - z) - (values - values[10_000])).max() <= gap * (1 + 1e-6) + 1e-13


@each_smooth_loss
@pytest.mark.parametrize("place", TENSORS)
@pytest.mark.parametrize("size", [1e-4, 0.03, 1, 20, 400])
def test_tensors_give_the_kernels_sums_and_gaps_at_any_score(loss, place, size):
    kernel, tensor = (Setting(loss, where) for where in ("rows", place))
    x, rows, inflation = size * kernel.x, np.arange(3, 60, 2), np.linspace(1, 3, 29)

    def answers(backend):
        sample = backend.take_rows(rows, inflation)
        return [
            *backend.value_gradient(x), *backend.moments(x), *backend.pooled_curvature(x),
            backend.derivatives(x), backend.scores(x), backend.influence(x, kernel.v, kernel.x**2),
            *backend.dual_point(x, 1e-3 * kernel.v)[:2], backend.dual_point(x, 9 * kernel.v)[0],
            *sample.dual_point(x, 1e-3 * kernel.v, 0.999 * x)[:2], *sample.value_gradient(x),
        ]  # fmt: skip

    for found, expected in zip(answers(tensor.backend), answers(kernel.backend), strict=True):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-100)
