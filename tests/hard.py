"""Random hard problems, and a judge in extended precision: python tests/hard.py [COUNT [FIRST]]

The judge goes on from fastgd's answer with its own Newton steps. A converged fit that it can
improve by more than tol is a false claim.
"""

import sys
import time
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax
from support import LAYOUTS

import fastgd as fg

QUIRKS = ("near-separation", "rare class", "rare columns", "sorted", "far", "outlier", "collinear")


@dataclass
class Case:
    loss: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    layout: str
    options: dict
    quirks: list

    def fit(self):
        kind = fg.LinearRegression if self.loss == "squared" else fg.LogisticRegression
        weights = None if (self.weights == 1).all() else self.weights
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = kind(**self.options).fit(LAYOUTS[self.layout](self.X), self.y, weights)
        return model, [w.category.__name__ for w in caught]


def draw(seed, most_rows=100_000):
    rng = np.random.default_rng(seed)
    loss = str(rng.choice(["logistic", "logistic", "multinomial", "squared"]))
    n = int(np.exp(rng.uniform(np.log(20), np.log(most_rows))))
    d = int(np.exp(rng.uniform(0, np.log(min(2e6 / n, 40 if loss == "multinomial" else 200)))))
    quirks = [quirk for quirk in QUIRKS if rng.random() < 0.25]
    Z = rng.normal(size=(n, d)) + rng.choice([0, 1, 5]) * rng.normal(size=(n, 1))
    if "rare columns" in quirks:
        for j in rng.choice(d, d // 3 + 1):
            Z[:, j] = np.isin(np.arange(n), rng.choice(n, rng.integers(2, 9)))
    if "collinear" in quirks and d > 1:
        Z[:, 0] = Z[:, -1] + 10 ** rng.uniform(-7, -2) * rng.normal(size=n)
    k = int(rng.integers(3, 6)) if loss == "multinomial" else 2
    z = Z @ rng.normal(size=(d, k))
    z *= (30 if "near-separation" in quirks else 1.5) / (z.std() or 1)
    if loss == "squared":
        y = z[:, 0] + rng.choice([0, 1e4]) + rng.normal(size=n)
    else:
        z += rng.gumbel(size=z.shape)
        if "rare class" in quirks:
            z[:, -1] -= np.quantile(z[:, -1] - z[:, :-1].max(axis=1), 1 - 4 / n)
        y = z.argmax(axis=1)
        y[:k] = range(k)
    weights = np.ones(n) if rng.random() < 0.7 else 10 ** rng.uniform(-2, 2, n)
    if "outlier" in quirks:
        Z[rng.integers(n), rng.integers(d)] = rng.choice([-1, 1]) * 10 ** rng.uniform(3, 9)
    if "far" in quirks:
        Z[:, rng.integers(d)] += 10 ** rng.uniform(1, 6)
    order = np.argsort(y, kind="stable") if "sorted" in quirks else np.arange(n)
    X = Z * 10 ** (rng.choice([0, 2, 8]) * rng.uniform(-1, 1, d))
    options = {
        "alpha": 0.0 if rng.random() < 0.3 else 10 ** rng.uniform(-4, 2),
        "l1_ratio": rng.choice([0, 0, 0, 0.5, 1]),
        "solver": str(rng.choice(["auto"] * 4 + ["newton", "lbfgs"])),
        "tol": rng.choice([1e-4, 1e-6, 1e-8, 1e-8, 1e-10]),
        "fit_intercept": bool(rng.random() < 0.9),
    }
    layout = str(rng.choice(list(LAYOUTS)))
    return Case(loss, X[order], y[order], weights[order], layout, options, quirks)


class Judge:
    """F as a function of x, a row an output, on columns less their medians."""

    def __init__(self, case):
        self.case, options = case, case.options
        self.shift = np.median(case.X, axis=0) * options["fit_intercept"]
        ones = np.full(len(case.y), float(options["fit_intercept"]))
        self.exact = np.column_stack([ones, case.X.astype(np.longdouble) - self.shift])
        self.A = self.exact.astype(float)
        strength = options["alpha"] * np.sign(np.arange(self.A.shape[1]))
        self.l1, self.l2 = options["l1_ratio"] * strength, (1 - options["l1_ratio"]) * strength

    def value(self, x):
        z, y = self.exact @ x.T, self.case.y
        if self.case.loss == "squared":
            rows = (z[:, 0] - y) ** 2 / 2
        elif self.case.loss == "logistic":
            rows = np.logaddexp(0, (1 - 2 * y) * z[:, 0])
        else:
            rows = np.logaddexp.reduce(z - z[np.arange(len(y)), y, None], axis=1)
        return self.case.weights @ rows + (self.l1 * np.abs(x) + self.l2 / 2 * x * x).sum()

    def derivatives(self, x, cutoff):
        """With `cutoff`, rows fitted beyond doubt lend no curvature, and so hide no direction."""
        A, y, s = self.A, self.case.y, self.case.weights[:, None]
        z = (self.exact @ x.T).astype(float)
        if self.case.loss == "squared":
            slope, h = z - y[:, None], np.ones((len(y), 1, 1))
        elif self.case.loss == "logistic":
            sign = 1 - 2 * y[:, None]
            slope, h = sign * expit(sign * z), (expit(z) * expit(-z))[:, :, None]
        else:
            p, eye = softmax(z, axis=1), np.eye(len(x))
            slope, h = p - eye[y], p[:, :, None] * (eye - p[:, None, :])
        if self.case.loss != "squared":
            s = s * (np.abs(slope).max(axis=1, keepdims=True) >= cutoff)
        outputs = range(len(x))
        H = np.block([[A.T @ (s * h[:, k, m, None] * A) for m in outputs] for k in outputs])
        return (s * slope).T @ A + self.l2 * x, H + np.diag(np.tile(self.l2, len(x)))

    def step(self, x, cutoff, damping):
        g, H = self.derivatives(x, cutoff)
        x, l1 = x.astype(float), np.broadcast_to(self.l1, x.shape)
        g = (g + np.where(x == 0, -np.clip(g, -l1, l1), l1 * np.sign(x))).astype(float).ravel()
        live = ((x.ravel() != 0) | (g != 0)) & (H.diagonal() > 1e-250)
        scale, step = 1 / np.sqrt(H.diagonal()[live]), np.zeros(x.size)
        H = H[np.ix_(live, live)] * scale * scale[:, None] + damping * np.eye(len(scale))
        step[live] = -scale * np.linalg.solve(H, scale * g[live])
        return step.reshape(x.shape)

    def excess(self, model):
        """By how much F can still be lowered, over what tol allows."""
        w = np.atleast_2d(model.coef_).astype(np.longdouble)
        x = np.column_stack([model.intercept_ + w @ self.shift, w])
        claimed = best = self.value(x)
        for cutoff, damping in [(0, 1e-14), (1e-4, 1e-12), (0, 1e-6), (0, 1e-14), (0, 1e-14)]:
            with np.errstate(all="ignore"):
                step = self.step(x, cutoff, damping)
                for length in 0.25 ** np.arange(6):
                    trial = x + length * step
                    trial[(trial * x < 0) & (self.l1 > 0)] = 0
                    if (value := self.value(trial)) < best:
                        x, best = trial, value
                        break
        # The documented floor, and what rounding the coefficients to float64 costs.
        start = self.value(np.zeros_like(x))
        rounding = (
            1e-15 * (np.abs(self.case.X) @ np.abs(w).T).max(axis=1)
        ) ** 2 @ self.case.weights
        allowed = self.case.options["tol"] * max(best, 1e-12 * start) + rounding
        return float((claimed - best) / allowed)


def verdict(case):
    model, caught = case.fit()
    if not (np.isfinite(model.coef_).all() and np.isfinite(model.intercept_).all()):
        return "WRONG: not finite"
    if model.result_.converged:
        return "converged" if Judge(case).excess(model) <= 1 else "WRONG: false convergence"
    if "SeparationWarning" in caught:
        return "WRONG: false separation" if case.options["alpha"] else "separated, and said so"
    return "stopped short, and said so" if "ConvergenceWarning" in caught else "WRONG: silent"


if __name__ == "__main__":
    count, first = (*map(int, sys.argv[1:]), *(2000, 0)[len(sys.argv) - 1 :])
    counts = Counter()
    for seed in range(first, first + count):
        case, start = draw(seed), time.perf_counter()
        counts[outcome := verdict(case)] += 1
        if (seconds := time.perf_counter() - start) > 5 or outcome[:3] in ("WRO", "sto"):
            print(seed, outcome, f"{seconds:.1f} s", case.loss, case.X.shape, case.layout,
                  *case.options.values(), case.quirks, flush=True)  # fmt: skip
    print(dict(counts))
    sys.exit(any(outcome.startswith("WRONG") for outcome in counts))
