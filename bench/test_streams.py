"""`partial_fit` beside scikit-learn's `SGDClassifier`: the time of a pass, and where it ends."""

import numpy as np
import pytest
from floors import at_least
from sklearn.linear_model import SGDClassifier
from timing import seconds
from workloads import dense, documents, embeddings, hashed

import fastgd as fg

STREAMS = {
    "text": lambda: documents(20_000, 50_000, 60),
    "text of 10 classes": lambda: documents(10_000, 20_000, 60, 10),
    "hashed": lambda: hashed(20_000, 2**20, 20),
    "dense": lambda: dense(20_000, 20),
    "embeddings": lambda: embeddings(10_000, 768, 10),
}


def feeder(work, rows, most):
    starts, classes = range(0, len(work.y), rows)[:most], np.unique(work.y)
    batches = [(work.X[k : k + rows], work.y[k : k + rows]) for k in starts]

    def feed(model):
        for X, y in batches:
            model.partial_fit(X, y, classes=classes)
        return model

    return feed


def pair(work, l1_ratio):
    """Ours and the peer, with the same objective."""
    own = {"penalty": "elasticnet" if l1_ratio else "l2", "l1_ratio": l1_ratio, "random_state": 0}
    peer = SGDClassifier("log_loss", alpha=1 / len(work.y), **own)
    return fg.LogisticRegression(1, l1_ratio=l1_ratio), peer


@pytest.mark.parametrize("rows", [8, 1000])
@pytest.mark.parametrize(("name", "l1_ratio"), [*((name, 0) for name in STREAMS), ("text", 1)])
def test_a_batch(lead, name, l1_ratio, rows):
    feed = feeder(work := STREAMS[name](), rows, 200)
    peer_seconds = seconds(lambda: feed(pair(work, l1_ratio)[1]))
    at_least(lead(lambda: feed(pair(work, l1_ratio)[0]), peer_seconds))


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("name", ["text", "hashed", "dense"])
def test_a_pass_ends_lower(benchmark, note, name, l1_ratio):
    def objective(model):
        z, w = model.decision_function(work.X), model.coef_
        penalty = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * (w**2).sum() / 2
        return (np.logaddexp(0, z) - work.y * z).sum() + penalty

    feed = feeder(work := STREAMS[name](), 1000, None)
    ours = benchmark.pedantic(lambda: feed(pair(work, l1_ratio)[0]))
    peer, exact = feed(pair(work, l1_ratio)[1]), pair(work, l1_ratio)[0].fit(work.X, work.y)
    excesses = np.array([objective(ours), objective(peer)]) - objective(exact)
    assert note("times as near", excesses[1] / excesses[0]) > 1
