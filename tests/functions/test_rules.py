"""The rules of convexity, against the textbook and against random chords."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from support import problem

import fastgd as fg

X, BOWL = fg.affine([1.0]), fg.quadratic([[2.0]], [1.0])
CUBE = fg.Function(lambda u: max(u[0], 0) ** 3, curvature="convex", monotone="increasing")
DECAY = fg.exp(-X)

TEXTBOOK = [
    (CUBE.of(BOWL), "convex"), (DECAY.of(-BOWL), "convex"), (DECAY.of(BOWL), "unknown"),
    (fg.log(X).of(-BOWL), "concave"), ((-CUBE).of(BOWL), "concave"), (CUBE.of(-BOWL), "unknown"),
    (BOWL.of(3 * X - 1), "convex"), (BOWL.of(BOWL), "unknown"),
    (X**2, "convex"), (X**3, "unknown"), (BOWL**2, "unknown"), (fg.norm(2) ** 3, "convex"),
    ((-fg.exp(X)) ** 3, "concave"), (X**0.5, "concave"), (1 / X, "unknown"),
    (1 / fg.sqrt(X), "convex"), (X**1.5, "convex"), (BOWL**1.5, "unknown"), (X**0, "affine"),
    (abs(X), "convex"), (abs(BOWL), "unknown"), (abs(fg.exp(X) + 1), "convex"),
    (fg.maximum(BOWL, X, 2), "convex"), (fg.maximum(-BOWL, X), "unknown"),
    (fg.maximum(BOWL, 0) ** 2, "convex"), (fg.softplus(BOWL) / 3, "convex"),
    (X - fg.log(1 + fg.exp(X)), "concave"), (fg.log(fg.exp(X) + 2 * DECAY), "convex"),
    (fg.log(1 / (1 + DECAY)), "concave"), (fg.log(fg.exp(X) - 1), "unknown"),
]  # fmt: skip


@pytest.mark.parametrize(("f", "curvature"), TEXTBOOK)
def test_curvature_and_derivatives_are_the_textbooks(f, curvature):
    assert f.curvature == curvature
    x = np.array([0.7])
    if np.isfinite(f(x)):
        assert_allclose(f.gradient(x), approx_fprime(x, f), rtol=1e-5, atol=1e-6)
        assert_allclose(f.hessian(x)[0], approx_fprime(x, f.gradient, 1e-6), rtol=1e-3, atol=1e-4)


def random_function(rng, depth):
    if depth == 0:
        return rng.normal() * X + rng.normal()
    f, g, number = random_function(rng, depth - 1), random_function(rng, depth - 1), rng.normal()
    power = float(rng.choice([-3, -2, -1, -0.5, 0.5, 1.5, 2, 3, 4]))
    return rng.choice([
        f + g, number * f, f + number, f**power, abs(f), fg.maximum(f, g), g.of(f), fg.exp(f),
        fg.log(f), fg.softplus(f), f.compose([[number]]), fg.maximum(f, number), -f,
    ])  # fmt: skip


@pytest.mark.parametrize("seed", range(4))
def test_what_the_rules_claim_holds_on_a_grid(seed):
    rng, grid, claims = np.random.default_rng(seed), np.linspace(-3, 3, 41), 0
    for _ in range(250):
        f = random_function(rng, rng.integers(1, 5))
        values = np.array([f([x]) for x in grid])
        inside = np.flatnonzero(np.abs(values) < 1e8)
        slack, values = 1e-9 * np.abs(values[inside]).max(initial=1), values[inside]
        if f.monotone and len(inside):
            assert (np.diff(values) * (1 if f.monotone == "increasing" else -1) >= -slack).all()
        if f.curvature != "unknown" and len(inside) > 2:
            bends, claims = np.diff(values, 2), claims + 1
            assert (np.diff(inside) == 1).all()  # its domain is an interval
            assert f.curvature == "concave" or (bends >= -slack).all()
            assert f.curvature == "convex" or (bends <= slack).all()
    assert claims > 100


@pytest.mark.parametrize("softplus", [fg.softplus, lambda z: fg.log(1 + fg.exp(z))])
def test_the_log_likelihood_built_from_parts_is_concave(softplus):
    rows, y = problem(n=40, d=2, spread=0)
    scores = [fg.affine([1, *row]) for row in rows]
    likelihood = sum(label * z - softplus(z) for label, z in zip(y, scores, strict=True))
    result = fg.maximize(likelihood)
    assert likelihood.curvature == "concave" and result.is_global
    assert_allclose(result.x, fg.minimize(fg.Objective(rows, y)).x, rtol=1e-6)


def test_only_a_true_curve_is_strict():
    assert (X**2).is_strict and fg.softplus(X).is_strict
    assert not any(f.is_strict for f in (abs(X), fg.log(fg.exp(X)), fg.maximum(BOWL, 1)))


def test_bad_declarations_are_refused():
    with pytest.raises(ValueError, match="curvature must be"):
        fg.Function(np.sum, curvature="round")
    with pytest.raises(ValueError, match="monotone must be"):
        fg.Function(np.sum, monotone="up")
    with pytest.raises(ValueError, match="one variable"):
        fg.affine([1, 2]).of(X)
