"""Random hard problems, and a judge in extended precision: python tests/hard.py [COUNT [FIRST]]

The judge goes on from fastgd's answer with its own Newton steps. A converged fit that it can
improve by more than tol is a false claim, and so is any fit that it can improve by more than the
gap that fastgd reported.
"""

import sys
import time
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, log_ndtr, softmax
from support import LAYOUTS

import fastgd as fg

QUIRKS = (
    "near-separation", "rare class", "rare columns", "sorted", "far", "outlier", "collinear",
    "twins", "nearly exact", "wild rows", "huge offsets", "bounds",
)  # fmt: skip
LOSSES = ("logistic", "logistic", "multinomial", "squared", "squared", "poisson")
MORE_LOSSES = (
    "gamma", "tweedie", "negative_binomial", "probit", "cloglog", "huber", "squared_hinge",
)  # fmt: skip
MEANS = {"poisson": {}, "gamma": {}, "tweedie": {"power": 1.5}, "negative_binomial": {"theta": 1}}
RESIDUALS = "squared", "huber"
ESTIMATORS = {
    "logistic": fg.LogisticRegression,
    "multinomial": fg.LogisticRegression,
    "squared_hinge": fg.LinearSVC,
    "squared": fg.LinearRegression,
    "huber": partial(fg.LinearRegression, loss="huber", delta=1.35),
    **{link: partial(fg.GLM, "binomial", link=link) for link in ("probit", "cloglog")},
    **{family: partial(fg.GLM, family, **own) for family, own in MEANS.items()},
}
EPSILON = np.finfo(float).eps
MOST_OVER = 1.001  # times the reported gap: for least squares it is exact, but for rounding


@dataclass
class Case:
    loss: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    layout: str
    options: dict
    quirks: list
    offset: np.ndarray | None = None

    def fit(self):
        X = LAYOUTS[self.layout](self.X)
        weights = None if (self.weights == 1).all() else self.weights
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = ESTIMATORS[self.loss](**self.options).fit(X, self.y, weights, self.offset)
        return model, [w.category.__name__ for w in caught]


def draw(seed, most_rows=100_000, losses=LOSSES, wide=False):
    """A `wide` problem is penalised, has more columns than rows, and may be mostly zeros."""
    rng = np.random.default_rng(seed)
    loss = str(rng.choice(losses))
    n = int(np.exp(rng.uniform(np.log(20), np.log(most_rows))))
    d = int(np.exp(rng.uniform(0, np.log(min(2e6 / n, 40 if loss == "multinomial" else 200)))))
    if wide:
        n, d = (
            int(rng.integers(20, 120)),
            int(rng.integers(130, 200 if loss == "multinomial" else 500)),
        )
    quirks = [quirk for quirk in QUIRKS if rng.random() < 0.25]
    Z = rng.normal(size=(n, d)) + rng.choice([0, 1, 5]) * rng.normal(size=(n, 1))
    if wide and rng.random() < 0.5:
        Z *= rng.random((n, d)) < 0.1
    if "rare columns" in quirks:
        for j in rng.choice(d, d // 3 + 1):
            Z[:, j] = np.isin(np.arange(n), rng.choice(n, rng.integers(2, 9)))
    if "collinear" in quirks and d > 1:
        Z[:, 0] = Z[:, -1] + 10 ** rng.uniform(-7, -2) * rng.normal(size=n)
    k = int(rng.integers(3, 6)) if loss == "multinomial" else 2
    z = Z @ rng.normal(size=(d, k))
    z *= (30 if "near-separation" in quirks else 1.5) / (z.std() or 1)
    difference = rng.normal(size=n)  # of the twins, which y may depend on
    if "twins" in quirks:
        z[:, 0] += rng.choice([0, 1]) * difference
    if loss in RESIDUALS:
        y = z[:, 0] + rng.choice([0, 1e4])
        y += rng.normal(size=n) * (10 ** rng.uniform(-9, -3) if "nearly exact" in quirks else 1)
    elif loss in MEANS:
        level = rng.uniform(10, 25) if "nearly exact" in quirks else rng.uniform(-3, 3)
        y = rng.poisson(np.exp(np.minimum(z[:, 0], 8) + level))
        y[0] += 1
        y = y + rng.random(n) if loss == "gamma" else y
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
    if "twins" in quirks:
        X = np.column_stack(
            [X[:, -1] + 10 ** rng.uniform(-13, -6) * X[:, -1].std() * difference, X]
        )
    offset = _huge_offsets(rng, loss, y, k) if "huge offsets" in quirks else None
    if "wild rows" in quirks:
        wild = rng.integers(k, n, 3)
        X[wild], weights[wild] = rng.choice([0, 1e15]) * rng.normal(size=(3, X.shape[1])), 0
    options = {
        "alpha": 0.0 if rng.random() < 0.3 else 10 ** rng.uniform(-4, 2),
        "l1_ratio": rng.choice([0, 0, 0, 0.5, 1]),
        "solver": str(rng.choice(["auto"] * 4 + ["newton", "lbfgs"])),
        "tol": rng.choice([1e-4, 1e-6, 1e-8, 1e-8, 1e-10]),
        "fit_intercept": bool(rng.random() < 0.9),
    }
    if wide:
        options |= {"alpha": 10 ** rng.uniform(-2, 2), "solver": "auto"}
    if "bounds" in quirks:
        sizes = 10 ** rng.uniform(-1, rng.choice([1, 14]), X.shape[1]) / (X.std(axis=0) + 1e-99)
        sides = rng.choice([0, 1, 1, np.inf], (2, X.shape[1])) * sizes
        options["bounds"] = -sides[0], sides[1]
    layout = str(rng.choice(list(LAYOUTS)))
    offset = None if offset is None else offset[order]
    return Case(loss, X[order], y[order], weights[order], layout, options, quirks, offset)


def _huge_offsets(rng, loss, y, classes):
    """They rule a class out in some rows. Under least squares y gains them too."""
    size, some = 10 ** rng.uniform(2, 9), rng.random(len(y)) < 0.2
    if loss in RESIDUALS:
        y += (offset := size * rng.normal(size=len(y)) ** rng.integers(2))
        return offset
    if loss in MEANS:
        return -size * some * (y == 0)
    ruled_out = -size * some[:, None] * (y[:, None] != np.arange(classes))
    return ruled_out if loss == "multinomial" else ruled_out[:, 1] - ruled_out[:, 0]


@np.errstate(all="ignore")
def terms(loss, z, y):
    """Each row's loss, slope and curvature, in forms that keep their digits near the best z."""
    sign, y = 2 * y - 1, y.astype(z.dtype)
    if loss == "huber":  # z is less y
        slope = np.clip(z, -1.35, 1.35)
        return slope * (z - slope / 2), slope, 1e-9 + (slope == z)
    if loss == "squared_hinge":
        shortfall = np.maximum(0, 1 - sign * z)
        return shortfall**2, -2 * sign * shortfall, 2.0 * (shortfall > 0)
    if loss == "probit":
        value = -log_ndtr(a := (sign * z).astype(float))
        ratio = np.exp(value - a * a / 2) / np.sqrt(2 * np.pi)
        return value.astype(z.dtype), -sign * ratio, np.clip(ratio * (ratio + a), 0, 1)
    if loss == "cloglog":
        mean = np.exp(np.clip(z, -300, 300))
        p, q = -np.expm1(-mean), np.exp(-mean)
        value = np.where(mean < 1, -np.log(p), -np.log1p(-q)) + np.maximum(-300 - z, 0)
        success = value, -mean * q / p, np.maximum(mean * q / p * (mean / p - 1), 0)
        return np.where(y == 1, success, mean)
    t = z - np.log(y + (y == 0))
    if loss == "gamma":
        return np.expm1(-t) + t, -np.expm1(-t), np.exp(-t)
    if loss == "tweedie":
        positive = 8 * np.sinh(t / 4) ** 2, 2 * np.sinh(t / 2), np.cosh(t / 2)
        zero = np.multiply.outer([2, 1, 0.5], np.exp(z / 2))
        return np.where(y == 0, zero, positive * np.sqrt(y))
    value = (y + 1) * np.log1p(np.expm1(-t) / (y + 1)) + t
    value = np.where(y == 0, np.logaddexp(0, z), np.where(t > -500, value, -(y * t)))
    return value, expit(z) - y * expit(-z), (y + 1) * expit(z) * expit(-z)


class Judge:
    """F as a function of x, a row an output, on columns less their medians.

    The first and last columns of twins have their difference beside them, which is exact.
    """

    def __init__(self, case):
        options, kept = case.options, case.weights > 0
        self.case, self.twins = case, "twins" in case.quirks
        self.X, self.y, self.weights = case.X[kept], case.y[kept], case.weights[kept]
        self.offset = 0 if case.offset is None else case.offset[kept].reshape(len(self.y), -1)
        self.shift = np.median(self.X, axis=0) * options["fit_intercept"]
        self.shift[0] = self.shift[-1 if self.twins else 0]
        ones = np.full(len(self.y), float(options["fit_intercept"]))
        self.exact = np.column_stack([ones, self.X.astype(np.longdouble) - self.shift])
        self.A = self.exact.astype(float)
        if self.twins:
            self.exact[:, 1] = self.X[:, 0].astype(np.longdouble) - self.X[:, -1]
        strength = options["alpha"] * np.sign(np.arange(self.A.shape[1]))
        self.l1, self.l2 = options["l1_ratio"] * strength, (1 - options["l1_ratio"]) * strength
        lower, upper = options.get("bounds", np.full((2, len(self.shift)), [[-np.inf], [np.inf]]))
        self.lower, self.upper = np.append(-np.inf, lower), np.append(np.inf, upper)

    def paired(self, x):
        """The weights of `exact`, whose last column stands for both twins."""
        return np.column_stack([x[:, :-1], x[:, -1] + self.twins * x[:, 1]])

    def scores(self, x):
        """For least squares, less y."""
        known = np.longdouble(self.offset) - (self.case.loss in RESIDUALS) * self.y[:, None]
        # A far y cancels against the intercept first, since longdouble may be only float64.
        return self.exact[:, 1:] @ self.paired(x)[:, 1:].T + (self.exact[:, :1] * x[:, 0] + known)

    def value(self, x):
        z, y = self.scores(x), self.y
        if self.case.loss == "squared":
            rows = z[:, 0] ** 2 / 2
        elif self.case.loss == "poisson":
            t = z[:, 0] - np.log(np.longdouble(y + (y == 0)))
            rows = np.where(y == 0, np.exp(t), y * (np.expm1(t) - t))
        elif self.case.loss == "logistic":
            rows = np.logaddexp(0, (1 - 2 * y) * z[:, 0])
        elif self.case.loss in MORE_LOSSES:
            rows = terms(self.case.loss, z[:, 0], y)[0]
        else:
            rows = np.logaddexp.reduce(z - z[np.arange(len(y)), y, None], axis=1)
        return self.weights @ rows + (self.l1 * np.abs(x) + self.l2 / 2 * x * x).sum()

    def derivatives(self, x, cutoff):
        """With `cutoff`, rows fitted beyond doubt lend no curvature, and so hide no direction."""
        z, y, s = self.scores(x).astype(float), self.y, self.weights[:, None]
        if self.case.loss == "squared":
            return s * z, s[:, :, None]
        if self.case.loss == "poisson":
            slope, h = np.exp(z) - y[:, None], np.exp(z)[:, :, None]
        elif self.case.loss == "logistic":
            sign = 1 - 2 * y[:, None]
            slope, h = sign * expit(sign * z), (expit(z) * expit(-z))[:, :, None]
        elif self.case.loss in MORE_LOSSES:
            _, slope, h = terms(self.case.loss, z, y[:, None])
            h = h[:, :, None]
        else:
            p, eye = softmax(z, axis=1), np.eye(len(x))
            slope, h = p - eye[y], p[:, :, None] * (eye - p[:, None, :])
        s = s * (np.abs(slope).max(axis=1, keepdims=True) >= cutoff)
        return s * slope, s[:, :, None] * h

    def step(self, x, cutoff, damping, twin_sign):
        """Newton's, with the signs held. With a `twin_sign` both twins move, from zero too."""
        (slopes, h), x, outputs = self.derivatives(x, cutoff), x.astype(float), range(len(x))
        g = slopes.T @ self.A + self.l2 * x
        signs = np.where(x == 0, -np.sign(g), np.sign(x))
        live = (x != 0) | (np.abs(g) > self.l1)
        live &= np.where(g + self.l1 * signs > 0, x > self.lower, x < self.upper)
        if twin_sign:
            live[:, [1, -1]] = True
            signs[:, [1, -1]] = np.where(
                x[:, [1, -1]] == 0, [twin_sign, -twin_sign], signs[:, [1, -1]]
            )
        designs, bases = [], []
        for k in outputs:
            design, basis = self.A.copy(), np.eye(x.shape[1])
            if self.twins and live[k, 1] and live[k, -1]:
                design[:, 1], basis[-1, 1] = self.exact[:, 1], -1
                # Columns that agree to the rounding of their values count as equal.
                sizes = h[:, k, k] @ np.column_stack([design[:, 1], self.X[:, -1]]) ** 2
                live[k, 1] = sizes[0] + 2 * self.l2[1] > (16 * EPSILON) ** 2 * sizes[1]
            designs.append(design), bases.append(basis)
        T = block_diag(*bases)
        g = np.concatenate([slopes[:, k] @ designs[k] for k in outputs])
        g += (self.l2 * x + self.l1 * signs).ravel() @ T
        H = np.block(
            [[designs[k].T @ (h[:, k, m, None] * designs[m]) for m in outputs] for k in outputs]
        )
        H += T.T * np.tile(self.l2, len(x)) @ T
        live = live.ravel() & (H.diagonal() > 1e-250)
        scale, step = 1 / np.sqrt(H.diagonal()[live]), np.zeros(x.size, np.longdouble)
        H = H[np.ix_(live, live)] * scale * scale[:, None] + damping * np.eye(len(scale))
        step[live] = -scale * np.linalg.solve(H, scale * g[live])
        return (T @ step).reshape(x.shape)

    def improve(self, model):
        """F at the model's coefficients, and the least F that was found from there."""
        w = np.atleast_2d(model.coef_).astype(np.longdouble)
        x = np.column_stack([np.zeros(len(w)), w])
        x[:, 0] = model.intercept_ + self.paired(x)[:, 1 + self.twins :] @ self.shift[self.twins :]
        claimed = best = self.value(x)
        plan = [(0, 1e-14, 0), (1e-4, 1e-12, 0), (0, 1e-6, 0), (0, 1e-14, 0), (0, 1e-14, 0)]
        for attempt in plan + self.twins * [(0, 1e-14, 1), (0, 1e-14, -1)]:
            with np.errstate(all="ignore"):
                step = self.step(x, *attempt)
                corners = np.where(step > 0, self.upper, self.lower) - x
                corners = np.where((x * step < 0) & (self.l1 > 0), -x, corners) / step
                for length in [*0.25 ** np.arange(6), corners.min(where=corners > 0, initial=1)]:
                    trial = x + length * step
                    trial[(trial * x < 0) & (self.l1 > 0)] = 0
                    if (
                        value := self.value(trial := np.clip(trial, self.lower, self.upper))
                    ) < best:
                        x, best = trial, value
                        break
        # Extended precision rounds too.
        errors = np.abs(self.exact) @ np.abs(self.paired(x)).T * self.derivatives(x, 0)[0]
        return claimed, min(best + 4 * np.finfo(x.dtype).eps * np.sqrt((errors**2).sum()), claimed)

    def floor(self):
        """The gap that the manual allows whatever F* is: y's rounding, and an F* about zero."""
        start = self.value(
            np.zeros((self.y.max() + 1 if self.case.loss == "multinomial" else 1, self.A.shape[1]))
        )
        targets = self.y - np.ravel(self.offset) if self.case.loss in RESIDUALS else 0 * self.y
        rounding = self.weights @ (4 * EPSILON * targets) ** 2 / 2
        return max(rounding, self.case.options["tol"] * 1e-12 * start)

    def excess(self, model):
        """By how much F can still be lowered, over what tol allows."""
        claimed, best = self.improve(model)
        return float((claimed - best) / max(self.case.options["tol"] * best, self.floor(), 1e-300))


def verdict(case):
    (model, caught), judge = case.fit(), Judge(case)
    if not (np.isfinite(model.coef_).all() and np.isfinite(model.intercept_).all()):
        return "WRONG: not finite"
    if "SeparationWarning" in caught:
        return "WRONG: false separation" if case.options["alpha"] else "separated, and said so"
    (claimed, best), result = judge.improve(model), model.result_
    if result.converged and claimed - best > max(case.options["tol"] * best, judge.floor()):
        return "WRONG: false convergence"
    # Rounding is estimated, and F itself is known to 14 digits.
    if claimed - best > MOST_OVER * result.gap + 1e-14 * best + judge.floor():
        return "WRONG: gap too small"
    if result.converged:
        return "converged"
    return "stopped short, and said so" if "ConvergenceWarning" in caught else "WRONG: silent"


if __name__ == "__main__":
    count, first = (*map(int, sys.argv[1:]), *(2000, 0)[len(sys.argv) - 1 :])
    counts = Counter()
    for seed in range(first, first + count):
        case = draw(seed, losses=MORE_LOSSES if seed % 2 else LOSSES, wide=seed % 5 == 0)
        start = time.perf_counter()
        counts[outcome := verdict(case)] += 1
        if (seconds := time.perf_counter() - start) > 5 or outcome[:3] in ("WRO", "sto"):
            print(seed, outcome, f"{seconds:.1f} s", case.loss, case.X.shape, case.layout,
                  *list(case.options.values())[:5], case.quirks, flush=True)  # fmt: skip
    print(dict(counts))
    sys.exit(any(outcome.startswith("WRONG") for outcome in counts))
