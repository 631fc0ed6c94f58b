"""The same mathematics in plain NumPy, as a textbook writes it. The kernels are held to it.

The first three functions are logistic regression. The others are methods for any function: they
take Python functions of a vector, and return the start and every iterate, a row each.

Examples
--------
>>> from fastgd import reference
>>> reference.steepest_descent(lambda x: 2 * x, [8.0], step=0.25, n_iter=2).tolist()
[[8.0], [4.0], [2.0]]
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

__all__ = [
    "accelerated_descent",
    "gradient",
    "gradient_descent",
    "grid_search",
    "lbfgs",
    "line_search_descent",
    "newton",
    "proximal_descent",
    "sigmoid",
    "steepest_descent",
    "stochastic_descent",
]


def sigmoid(z: Any) -> np.ndarray:
    """Compute ``1 / (1 + exp(-z))``."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-np.asarray(z)))


def gradient(X: Any, y: np.ndarray, w: np.ndarray) -> np.ndarray:
    """The gradient of the summed logistic loss, with no intercept and no penalty."""
    h = sigmoid(X @ w)
    return X.T @ (h - y)


def gradient_descent(X: Any, y: np.ndarray, w0: Any, step: float, n_iter: int) -> np.ndarray:
    """Take `n_iter` steps ``w -= step * gradient`` from `w0`, and return the last `w`."""
    w = np.array(w0, dtype=float)
    for _ in range(n_iter):
        w -= step * gradient(X, y, w)
    return w


def steepest_descent(
    gradient: Callable, x0: Any, step: float, n_iter: int, norm: float = 2
) -> np.ndarray:
    """Fixed steps along the steepest direction in the 1, 2 or infinity norm.

    Given a subgradient, this is the subgradient method.
    """
    path = [np.array(x0, dtype=float)]
    for _ in range(n_iter):
        path.append(path[-1] + step * _steepest(gradient(path[-1]), norm))
    return np.array(path)


def line_search_descent(
    value: Callable, gradient: Callable, x0: Any, n_iter: int, norm: float = 2
) -> np.ndarray:
    """Double the last step, then halve it until f falls by half of what the slope promises."""
    path, step = [np.array(x0, dtype=float)], 0.5
    for _ in range(n_iter):
        x, g, step = path[-1], gradient(path[-1]), 2 * step
        d = _steepest(g, norm)
        while value(x + step * d) > value(x) + step * (g @ d) / 2:
            step /= 2
        path.append(x + step * d)
    return np.array(path)


def proximal_descent(
    gradient: Callable, x0: Any, step: float, n_iter: int, l1: Any = 0, bounds: Any = None
) -> np.ndarray:
    """Minimise ``f(x) + sum(l1 * abs(x))`` inside `bounds`, from the gradient of f."""
    path = [np.array(x0, dtype=float)]
    for _ in range(n_iter):
        path.append(_prox(path[-1] - step * gradient(path[-1]), step * l1, bounds))
    return np.array(path)


def accelerated_descent(
    value: Callable,
    gradient: Callable,
    x0: Any,
    step: float | None,
    n_iter: int,
    l1: Any = 0,
    bounds: Any = None,
) -> np.ndarray:
    """Nesterov's method with restarts, for the same problem. A `step` of None is searched for."""
    x = previous = np.array(x0, dtype=float)
    path, t, s = [x], 1.0, step or 0.5
    for _ in range(n_iter):
        t_next = (1 + np.sqrt(1 + 4 * t**2)) / 2
        y = _prox(x + (t - 1) / t_next * (x - previous), 0, bounds)
        g, s = gradient(y), step or s * (2 if t == 1 else 1.1)
        d = _prox(y - s * g, s * l1, bounds) - y
        while step is None and value(y + d) > value(y) + g @ d + d @ d / (2 * s):
            s /= 2
            d = _prox(y - s * g, s * l1, bounds) - y
        previous, x = x, y + d
        uphill = value(x) + np.sum(l1 * abs(x)) > value(previous) + np.sum(l1 * abs(previous))
        t = 1.0 if uphill or d @ (x - previous) <= 0 else t_next
        path.append(x)
    return np.array(path)


def stochastic_descent(
    gradient: Callable, x0: Any, step: float, batches: Iterable[Any]
) -> np.ndarray:
    """SGD. ``gradient(x, rows)`` is that of the loss of one of the `batches` of rows."""
    iterates = [np.array(x0, dtype=float)]
    for rows in batches:
        iterates.append(iterates[-1] - step * gradient(iterates[-1], rows))
    return np.array(iterates)


def newton(
    value: Callable, gradient: Callable, hessian: Callable, x0: Any, n_iter: int
) -> np.ndarray:
    """Newton's method with backtracking, for a strictly convex function."""
    path = [np.array(x0, dtype=float)]
    for _ in range(n_iter):
        x, g = path[-1], gradient(path[-1])
        path.append(x + _backtrack(value, x, g, -np.linalg.solve(hessian(x), g)))
    return np.array(path)


def lbfgs(value: Callable, gradient: Callable, x0: Any, n_iter: int, depth: int = 10) -> np.ndarray:
    """BFGS from the last `depth` steps, written with whole matrices, and with backtracking."""
    path, identity = [np.array(x0, dtype=float)], np.eye(len(x0))
    pairs: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(n_iter):
        x, g = path[-1], gradient(path[-1])
        if pairs:
            s, y = pairs[-1]
            inverse = identity * (s @ y) / (y @ y)
        else:
            inverse = identity / np.linalg.norm(g)
        for s, y in pairs[-depth:]:
            left = identity - np.outer(s, y) / (s @ y)
            inverse = left @ inverse @ left.T + np.outer(s, s) / (s @ y)
        s = _backtrack(value, x, g, -inverse @ g)
        path.append(x + s)
        pairs.append((s, gradient(x + s) - g))
    return np.array(path)


def grid_search(value: Callable, bounds: Any, points: int) -> np.ndarray:
    """The lowest point of a regular grid. Each side of `bounds` has a value for each variable."""
    axes = np.linspace(bounds[0], bounds[1], points).T
    return min((np.array(x) for x in itertools.product(*axes)), key=value)


def _steepest(g: np.ndarray, norm: float) -> np.ndarray:
    if norm == 1:
        return -g * (np.arange(len(g)) == np.argmax(abs(g)))
    return -g if norm == 2 else -np.sum(abs(g)) * np.sign(g)


def _prox(x: np.ndarray, shrink: Any, bounds: Any) -> np.ndarray:
    x = np.sign(x) * np.maximum(abs(x) - shrink, 0)
    return x if bounds is None else np.clip(x, *bounds)


def _backtrack(value: Callable, x: np.ndarray, g: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Shorten d to the minimum of a fitted parabola until Armijo's condition holds."""
    while (change := value(x + d) - value(x)) > 1e-4 * (g @ d):
        d = d * np.clip((g @ d) / (2 * (g @ d - change)), 0.1, 0.5)
    return d
