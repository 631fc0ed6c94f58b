"""Seeded data of several kinds, and the sets that scikit-learn ships."""

from dataclasses import dataclass

import numpy as np
from scipy import signal, sparse
from scipy.special import expit, logsumexp, xlogy
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer

LOSSES = {  # of each row, as the manual states them
    "squared": lambda y, z: (y - z) ** 2 / 2,
    "logistic": lambda y, z: np.logaddexp(0, z) - y * z,
    "multinomial": lambda y, z: logsumexp(z, axis=1) - z[np.arange(len(y)), y],
    "squared_hinge": lambda y, z: np.maximum(0, 1 - (2 * y - 1) * z) ** 2,
    "poisson": lambda y, z: xlogy(y, y) - y * z - y + np.exp(z),
    "gamma": lambda y, z: z - np.log(y) + y * np.exp(-z) - 1,
}


@dataclass
class Workload:
    """A loss and a penalty, at one or more falling alphas. By default y's type picks the loss."""

    X: object
    y: np.ndarray
    alphas: tuple = (1.0,)
    l1_ratio: float = 0.0
    loss: str = ""

    def __post_init__(self):
        of_classes = "logistic" if self.y.max() == 1 else "multinomial"
        self.loss = self.loss or ("squared" if self.y.dtype.kind == "f" else of_classes)

    def values(self, fits):
        """F for each (coef, intercept), in plain NumPy. Fits that are missing count as infinite."""
        values = np.full(len(self.alphas), np.inf)
        for k, (coef, intercept) in enumerate(fits):
            w = np.atleast_2d(coef).astype(float)
            z = self.X @ w.T + np.ravel(intercept)
            with np.errstate(all="ignore"):
                loss = LOSSES[self.loss](self.y, z[:, 0] if len(w) == 1 else z).sum()
            penalty = self.l1_ratio * np.abs(w).sum() + (1 - self.l1_ratio) * (w * w).sum() / 2
            values[k] = loss + self.alphas[k] * penalty
        return values

    def lasso(self, *shares, l1_ratio=1.0):
        """The L1 problem at these shares of the least alpha that zeroes every weight."""
        top = np.abs(self.X.T @ (self.y - self.y.mean())).max() / l1_ratio
        return Workload(self.X, self.y, tuple(top * np.array(shares)), l1_ratio, self.loss)


def labelled(X, used=None, classes=2):
    """Labels drawn from a logistic model on `used` of the columns."""
    rng, d = np.random.default_rng(1), X.shape[1]
    w = rng.normal(size=(d, classes)) * (rng.permutation(d) < (used or d))[:, None]
    z = X @ w
    z = 2.5 * (z - z.mean(axis=0)) / z.std(axis=0)
    if classes == 2:
        return Workload(X, (rng.random(len(z)) < expit(z[:, 0] - 0.5)).astype(int))
    return Workload(X, (z + rng.gumbel(size=z.shape)).argmax(axis=1))


def dense(n, d, used=None, classes=2, dtype=np.float64):
    """Gaussian columns, each correlated at 0.7 with the next."""
    noise = np.random.default_rng(0).normal(size=(n, d))
    return labelled(signal.lfilter([0.714], [1, -0.7], noise).astype(dtype), used, classes)


def unscaled(n, d, classes=2):
    """Columns in units from 0.1 to 1,000, off centre."""
    work = dense(n, d, classes=classes)
    return Workload((work.X + 2) * np.geomspace(0.1, 1000, d), work.y)


def awkward(n, d):
    """Column-major, sorted by label, and with rare indicator columns."""
    work, rng = dense(n, d), np.random.default_rng(2)
    work.X[:, ::4] = rng.random((n, len(range(0, d, 4)))) < 1e-4
    order = np.argsort(work.y, kind="stable")
    return Workload(np.asfortranarray(work.X[order]), work.y[order])


def regression(n, d, used):
    """A third of y's variance is noise."""
    X, rng = dense(n, d).X, np.random.default_rng(3)
    z = X @ (rng.normal(size=d) * (rng.permutation(d) < used))
    return Workload(X, z + 0.7 * z.std() * rng.normal(size=n))


def embeddings(n, d, classes):
    """float32 rows around their class's centre, with variances that fall as in a network's."""
    rng = np.random.default_rng(0)
    y, centres = rng.integers(classes, size=n), rng.normal(size=(classes, d)) * 4 / np.sqrt(d)
    axes = np.linalg.qr(rng.normal(size=(d, d)))[0] * np.geomspace(3, 0.2, d)[:, None]
    return Workload(((centres[y] + rng.normal(size=(n, d))) @ axes).astype(np.float32), y)


def zipf(rng, levels, count):
    shares = 1 / np.arange(5.0, levels + 5)
    return rng.choice(levels, count, p=shares / shares.sum())


def hashed(n, d, fields):
    """Categorical fields of 3 to 100,000 skewed levels, hashed into d columns of ones."""
    rng, sizes = np.random.default_rng(0), np.geomspace(3, 100_000, fields).astype(int)
    columns = np.column_stack([rng.integers(d, size=k)[zipf(rng, k, n)] for k in sizes])
    rows = np.repeat(np.arange(n, dtype=np.int32), fields)
    entries = np.ones(len(rows)), (rows, columns.ravel().astype(np.int32))
    return labelled(sparse.csr_matrix(entries, (n, d)))


def documents(n, d, words=100, classes=2):
    """tf-idf rows of words whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    columns = rng.permutation(d)[zipf(rng, d, n * words)]
    rows = np.repeat(np.arange(n, dtype=np.int32), words)
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, columns.astype(np.int32))), (n, d))
    return labelled(TfidfTransformer().fit_transform(counts).sorted_indices(), d // 10, classes)


def bundled(load):
    X, y = load(return_X_y=True)
    return Workload(np.ascontiguousarray(X), y)


WORKLOADS = {  # a run that is short of time takes the first of them
    "iris": lambda: bundled(datasets.load_iris),
    "breast cancer": lambda: bundled(datasets.load_breast_cancer),
    "digits": lambda: bundled(datasets.load_digits),
    "tall, unscaled": lambda: unscaled(300_000, 30),
    "sparse": lambda: documents(50_000, 50_000),
    "L1 path": lambda: dense(200, 3000, used=15).lasso(*np.geomspace(1, 0.03, 50)),
    "5 classes, unscaled": lambda: unscaled(50_000, 30, classes=5),
    "short documents, L1": lambda: documents(10_000, 20_000, 15).lasso(0.01),
    "wide": lambda: dense(500, 10_000),
    "tall, L1": lambda: dense(100_000, 100, used=20).lasso(0.01),
    "few columns": lambda: dense(1_000_000, 3),
    "wide, L1": lambda: dense(600, 12_000, used=30).lasso(0.1),
    "tall lasso path": lambda: regression(30_000, 500, 80).lasso(*np.geomspace(1, 0.001, 100)),
    "sparse, 12 classes": lambda: documents(15_000, 30_000, 60, classes=12),
    "tall": lambda: dense(300_000, 120),
    "sorted, rare columns": lambda: awkward(300_000, 40),
    "float32": lambda: dense(60_000, 512, dtype=np.float32),
    "50 classes, float32": lambda: embeddings(15_000, 256, 50),
    "hashed fields": lambda: hashed(200_000, 2**20, 15),
    "sparse, L1": lambda: documents(50_000, 50_000).lasso(0.01),
    "wide lasso path": lambda: regression(400, 8000, 30).lasso(*np.geomspace(1, 0.01, 100)),
}
