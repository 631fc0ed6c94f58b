"""Problems drawn at random. A seed fixes the loss, the penalty, the shape and the data."""

import numpy as np
from scipy import signal, sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer
from workloads import Workload, zipf

ENTRIES = 1e4, 2e6  # of X, leaving out a sparse matrix's zeros
LOSSES = {
    "logistic": 0.35, "squared": 0.25, "multinomial": 0.13, "poisson": 0.12, "squared_hinge": 0.1,
    "gamma": 0.05,
}  # fmt: skip
PENALTIES = {  # the other losses have L2 alone, since no peer is built for them under L1
    "logistic": {"L2": 0.4, "L1": 0.25, "elastic net": 0.15, "path": 0.2},
    "squared": {"L2": 0.35, "L1": 0.2, "elastic net": 0.15, "path": 0.3},
    "poisson": {"L2": 0.65, "L1": 0.35},
}


def pick(rng, chances):
    return str(rng.choice(list(chances), p=list(chances.values())))


def between(rng, low, high):
    """Uniform in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def dense_columns(rng, entries):
    """Gaussian, and correlated with their neighbours or through a few common factors."""
    d = max(round(np.sqrt(entries / between(rng, 0.05, 5000))), 3)
    n, correlation = max(round(entries / d), 60), rng.choice([0, 0.3, 0.6, 0.9, 0.97])
    X = rng.normal(size=(n, d))
    if rng.random() < 0.5:
        X = signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], X)
    else:
        loadings = rng.normal(size=(rng.integers(1, 6), d))
        common = rng.normal(size=(n, len(loadings))) @ (loadings / np.linalg.norm(loadings, axis=0))
        X = np.sqrt(1 - correlation) * X + np.sqrt(correlation) * common
    return X, f"dense, correlation {correlation:g}"


def in_units(rng, X):
    """The columns' scales differ by up to a factor of 1,000, and their means are not zero."""
    d, decades = X.shape[1], rng.uniform(1, 3)
    return (X + 2 * rng.normal(size=d)) * 10 ** (decades * rng.uniform(-0.5, 0.5, d))


def sparse_columns(rng, entries):
    """Words whose frequencies follow Zipf's law."""
    words = round(between(rng, 5, 100))
    n = max(round(entries / words), 200)
    d = int(np.clip(n * between(rng, 0.03, 10), 10 * words, 100_000))
    places = np.repeat(np.arange(n), words), rng.permutation(d)[zipf(rng, d, n * words)]
    X = sparse.csr_matrix((np.ones(n * words), places), (n, d))
    if (kind := str(rng.choice(["counts", "0 and 1", "tf-idf"]))) != "counts":
        X = X.sign() if kind == "0 and 1" else TfidfTransformer().fit_transform(X)
    return X.sorted_indices(), f"sparse, {kind}"


def targets(rng, X, loss):
    """From the loss's own model, on some of the columns."""
    (n, d), count = X.shape, int(between(rng, 3, 13)) if loss == "multinomial" else 1
    is_used = rng.permutation(d) < max(d * between(rng, 0.02, 1), 2)
    z = X @ (rng.normal(size=(d, count)) * is_used[:, None])
    z = np.clip((z - z.mean(axis=0)) / z.std(axis=0), -5, 5) * between(rng, 0.7, 4)
    if loss == "multinomial":
        return np.unique((z + rng.gumbel(size=z.shape)).argmax(axis=1), return_inverse=True)[1]
    z, shift = z[:, 0], rng.uniform(-2, 0)
    if loss == "squared":
        return z + shift + rng.normal(size=n)
    if loss == "poisson":
        return rng.poisson(np.exp(z / 4 + shift + 1)).astype(float)
    if loss == "gamma":
        return rng.gamma(2, np.exp(z / 4 + shift))
    return (rng.random(n) < expit(z + shift)).astype(int)


def draw(seed, entries=ENTRIES):
    """A workload, and what its columns are like."""
    rng = np.random.default_rng(seed)
    loss, is_sparse = pick(rng, LOSSES), rng.random() < 0.35
    penalty = pick(rng, PENALTIES.get(loss, {"L2": 1}))
    X, kind = (sparse_columns if is_sparse else dense_columns)(rng, between(rng, *entries))
    y = targets(rng, X, loss)
    if not is_sparse:
        if rng.random() < 0.35:
            X, kind = in_units(rng, X), f"{kind}, unscaled"
        X = np.asarray(X, order="F" if rng.random() < 0.3 else "C")
    work = Workload(X, y, (between(rng, 0.1, 100),), loss=loss)
    if penalty == "L2":
        return work, kind
    is_mixed = penalty == "elastic net" or (penalty == "path" and rng.random() < 0.3)
    share = between(rng, 0.02 if X.shape[1] > X.shape[0] else 0.003, 0.3)
    shares = np.geomspace(1, share, 30) if penalty == "path" else [share]
    return work.lasso(*shares, l1_ratio=rng.choice([0.2, 0.5, 0.8]) if is_mixed else 1.0), kind
