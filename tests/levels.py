"""How often 5% tests reject what is true: python tests/levels.py [RUNS]

Each design draws a y that does not depend on X, and returns the summary of its fit.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import fastgd as fg

LEAST, MOST = 0.03, 0.07


def summary(model, X, y, weights=None, **options):
    return model.fit(X, y, weights).summary(X, y, weights, **options)


def logistic(**settings):
    return fg.LogisticRegression(0, **settings)


def columns(rng, n):
    return rng.normal(size=(n, 2))


def plain(rng):
    return summary(logistic(), columns(rng, 300), rng.random(300) < 0.3)


def many_classes(rng):
    return summary(logistic(), columns(rng, 300), rng.integers(3, size=300))


def least_squares(rng):
    return summary(fg.LinearRegression(), columns(rng, 10), rng.normal(size=10))


def frequency_weights(rng):
    """600 rows, of which the equal ones are listed once."""
    rows = rng.integers([3, 3, 2], size=(600, 3))
    cells, counts = np.unique(rows, axis=0, return_counts=True)
    return summary(logistic(), cells[:, :2], cells[:, 2], counts)


def trials(rng):
    counts = rng.integers(2, 30, 40)
    return summary(logistic(), columns(rng, 40), rng.binomial(counts, 0.3) / counts, counts)


def overdispersed_trials(rng):
    counts = rng.integers(5, 30, 400)
    shares = rng.binomial(counts, rng.beta(2, 3, 400)) / counts
    return summary(logistic(), columns(rng, 400), shares, counts, cov="robust")


def class_weights(rng):
    return summary(logistic(class_weight="balanced"), columns(rng, 4000), rng.random(4000) < 0.03)


def class_weights_of_many_classes(rng):
    y = rng.choice(3, 1500, p=[0.7, 0.2, 0.1])
    return summary(logistic(class_weight={0: 1, 1: 3, 2: 8}), columns(rng, 1500), y)


def unequal_variances(rng):
    X = columns(rng, 1000)
    return summary(fg.LinearRegression(), X, X[:, 0] * rng.normal(size=1000), cov="robust")


def few_clusters(rng):
    groups = np.arange(300) % 8
    X = columns(rng, 300)[:, :1]
    y = rng.normal(size=8)[groups] * X[:, 0] + rng.normal(size=300)
    return summary(fg.LinearRegression(), X, y, cov="robust", groups=groups)


def clustered_classes(rng):
    groups = np.arange(1500) % 150
    X = columns(rng, 150)[groups] + columns(rng, 1500)
    y = rng.random(1500) < expit(rng.normal(size=150)[groups])
    return summary(logistic(), X, y, cov="robust", groups=groups)


def ten_clusters_of_classes(rng):
    groups, X = np.arange(400) % 10, columns(rng, 400)[:, :1]
    y = rng.random(400) < expit(rng.normal(size=10)[groups] * X[:, 0])
    return summary(logistic(), X, y, cov="robust", groups=groups)


def huber_in_large_units(rng):
    y = 30_000 * rng.standard_t(3, 400)
    return summary(fg.LinearRegression(loss="huber"), columns(rng, 400), y)


def overdispersed_counts(rng):
    y = rng.negative_binomial(1, 0.2, 300)
    return summary(fg.GLM("negative_binomial"), columns(rng, 300), y)


def precision_weights(rng):
    weights = rng.uniform(100, 900, 60)
    y = rng.gamma(weights / 50, 50 / weights)
    return summary(fg.GLM("gamma"), columns(rng, 60), y, weights, weight_kind="precision")


def profile(rng):
    return summary(logistic(), columns(rng, 100)[:, :1], rng.random(100) < 0.4, interval="profile")


def firth(rng):
    X, y = columns(rng, 60)[:, :1], rng.random(60) < 0.3
    return summary(fg.LogisticRegression(firth=True), X, y, interval="profile")


def panel(rng, periods):
    """x and y share each worker's and each firm's effect, and x changes slowly."""
    worker, year = np.divmod(np.arange(1000), periods)
    firm = rng.integers(20, size=len(worker))
    z = rng.normal(size=len(worker))[worker] / 2 + rng.normal(size=20)[firm] / 2 + year / 10
    walks = rng.normal(size=(2, len(worker) // periods, periods)).cumsum(axis=2).reshape(2, -1)
    table = {"worker": worker, "firm": firm, "year": year, "x": z + walks[0], "z": z}
    return pd.DataFrame(table).assign(walk=z + walks[1])


def fixed_effects(periods, draw, model, effects="worker + firm + year", **options):
    def design(rng):
        data = panel(rng, periods)
        with warnings.catch_warnings(action="ignore"):  # of the rows that are left out
            return fg.fit(f"y ~ x | {effects}", data.assign(y=draw(rng, data)), model, **options)

    design.__name__ = (
        f"{model}, {periods} periods, {options.get('groups', options.get('cov', 'model'))}"
    )
    return design


def chosen(rng, data):
    utility = pd.Series(rng.gumbel(size=len(data)))
    return utility == utility.groupby(data.worker).transform("max")


CLUSTERED = {"cov": "robust", "groups": "worker"}
PANELS = [
    design
    for periods in (2, 10)
    for design in [
        fixed_effects(periods, lambda rng, d: rng.normal(d.z), "squared"),
        fixed_effects(
            periods, lambda rng, d: rng.normal(d.z, np.exp(d.z)), "squared", cov="robust"
        ),
        fixed_effects(periods, lambda rng, d: d.walk, "squared", **CLUSTERED),
        fixed_effects(periods, lambda rng, d: rng.poisson(np.exp(d.z)), "poisson"),
        fixed_effects(
            periods, lambda rng, d: rng.poisson(rng.gamma(4, np.exp(d.z))), "poisson", **CLUSTERED
        ),
        fixed_effects(periods, chosen, "conditional_logit", "worker"),
    ]
]

DESIGNS = [
    plain, many_classes, least_squares, frequency_weights, trials, overdispersed_trials,
    class_weights, class_weights_of_many_classes, unequal_variances, few_clusters,
    clustered_classes, ten_clusters_of_classes, huber_in_large_units, overdispersed_counts,
    precision_weights, profile, firth, *PANELS[1:3],
]  # fmt: skip


def rejections(design, runs):
    """The shares of runs that the first column's test, its interval and the overall test fail."""
    rng, counts = np.random.default_rng(0), np.zeros(3)
    for _ in range(runs):
        table = design(rng)
        first = int(table.has_intercept)
        lower, upper = table.conf_int.reshape(-1, 2)[first]
        counts += [
            not table.p_value.flat[first] >= 0.05,
            not lower <= 0 <= upper,
            not (table.lr_p_value if first else table.test("x").p_value) >= 0.05,
        ]
    return counts / runs


if __name__ == "__main__":
    shares = []
    for design in dict.fromkeys(DESIGNS + PANELS):
        shares.append(rejections(design, int(sys.argv[1]) if sys.argv[1:] else 20_000))
        print(f"{design.__name__:40}", *(f"{share:6.1%}" for share in shares[-1]), flush=True)
    sys.exit(not LEAST <= np.min(shares) <= np.max(shares) <= MOST)
