"""Least-squares jobs drawn at random, against scikit-learn: python bench/ridge.py FIRST LAST.

Each seed draws a job, a shape, a correlation, the columns' scales and means, a precision, weights,
and whether there is an intercept. Both sides solve directly, so neither has a tolerance to tune.
`--cpu` counts processor time, for a busy machine.
"""

import sys
import time
import warnings

import numpy as np
from sklearn import linear_model as theirs

import fastgd as fg
from fastgd import linear_model as ours

JOBS = ("targets", "path", "folds", "leave one out", "least squares", "classes")
SHAPES = [(20_000, 30), (5000, 150), (1500, 400), (500, 450), (400, 600), (250, 3000), (60, 8000)]


def columns(rng, kind, n, d):
    X = rng.standard_normal((n, d))
    if kind == "neighbours":
        for j in range(1, d):
            X[:, j] = 0.9 * X[:, j - 1] + 0.44 * X[:, j]
    elif kind == "spectra":
        rank = min(n, d)
        X = X[:, :rank] / np.arange(1, rank + 1) @ rng.standard_normal((rank, d))
    return X


def drawn(seed):
    """A description, our call and the peer's."""
    rng = np.random.default_rng(seed)
    job, kind = JOBS[seed % len(JOBS)], rng.choice(["independent", "neighbours", "spectra"])
    n, d = (rng.choice(SHAPES) * rng.uniform(0.6, 1.2, 2)).astype(int)
    count = rng.choice([3, 20, 100] if job in ("targets", "classes") else [1, 1, 10])
    spread, mean, noise = rng.choice([0, 0, 1, 3]), rng.choice([0, 0, 5]), rng.choice([1, 1, 0.01])
    X = columns(rng, kind, n, d)
    Y = X @ rng.standard_normal((d, count))
    Y = np.squeeze(Y / Y.std() + noise * rng.standard_normal(Y.shape))
    X = (X + mean) * 10 ** rng.uniform(-spread, spread, d)
    X = X.astype(rng.choice(["float64", "float64", "float32"]), order=rng.choice([*"CCF"]))
    weights = rng.uniform(0.2, 2, n) if rng.random() < 0.25 else None
    options, alphas = {"fit_intercept": bool(rng.random() < 0.75)}, np.geomspace(1e4, 1e-2, 20)

    def both(name, *arguments, y=Y):
        kinds = (getattr(side, name) for side in (ours, theirs))
        return [lambda k=k: k(*arguments, **options).fit(X, y, weights) for k in kinds]

    calls = {
        "targets": both("Ridge"),
        "least squares": both("LinearRegression"),
        "classes": both("RidgeClassifier", y=Y.reshape(n, -1).argmax(axis=1)),
    }.get(job) or both("RidgeCV", alphas)  # the peer's fastest way through a list of alphas
    if job == "path":
        calls[0] = lambda: fg.path(fg.LinearRegression(**options), X, Y, alphas, weights)
    if job == "folds":
        calls[0] = lambda: fg.LinearRegressionCV(alphas, **options).fit(X, Y, weights)
    words = [
        f"{job}, {n}x{d}x{count}",
        kind,
        f"scales 1e{spread}",
        f"mean {mean}",
        f"noise {noise}",
    ]
    words += [X.dtype.name] + ["F"] * X.flags.f_contiguous + ["weights"] * (weights is not None)
    return ", ".join(words + ["no intercept"] * (not options["fit_intercept"])), *calls


def race(seed, clock=time.perf_counter):
    """The description, and each side's best time of three."""
    name, *calls = drawn(seed)
    times = np.full(2, np.inf)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for side in [0, 1] * 3:
            start = clock()
            calls[side]()
            times[side] = min(times[side], clock() - start)
    return name, *times


if __name__ == "__main__":
    leads = []
    for seed in range(*map(int, sys.argv[1:3])):
        name, own, peer = race(
            seed, time.process_time if "--cpu" in sys.argv else time.perf_counter
        )
        leads.append(peer / own)
        print(f"{seed:4} {1e3 * own:8.1f} ms {leads[-1]:6.2f}  {name}", flush=True)
    print(f"least {min(leads):.2f}, geometric mean {np.exp(np.log(leads).mean()):.2f}")
