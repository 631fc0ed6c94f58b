"""The same mathematics in plain NumPy, as a textbook writes it. The kernels are held to it."""

from __future__ import annotations

from typing import Any

import numpy as np

__all__ = ["gradient", "gradient_descent", "sigmoid"]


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
