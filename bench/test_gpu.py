"""Tensors on a GPU, against scikit-learn on the same tensors. `scripts/gpu` runs these."""

import numpy as np
import pytest
import sklearn
from floors import at_least
from sklearn.linear_model import LogisticRegression
from timing import GAP, seconds, seconds_to_reach

import fastgd as fg

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def embeddings(n, d, classes):
    """`workloads.embeddings`, made on the device."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        y, centres = torch.randint(classes, (n,)), torch.randn(classes, d) * 4 / d**0.5
        spreads = torch.logspace(np.log10(3), np.log10(0.2), d)
        axes = torch.linalg.qr(torch.randn(d, d))[0] * spreads[:, None]
        return (centres[y] + torch.randn(n, d)) @ axes, y


@pytest.mark.parametrize(("n", "classes", "target"), [(2_000_000, 2, 10), (400_000, 1000, 5)])
def test_linear_probe(lead, note, n, classes, target):
    X, y = embeddings(n, 768, classes)
    f = fg.Objective(X, y, "logistic" if classes == 2 else "multinomial", alpha=1)
    best = fg.LogisticRegression(tol=GAP / 100).fit(X, y).result_
    gaps = []

    def gap(model):
        x = torch.column_stack([model.intercept_, model.coef_]).double().cpu().numpy()
        gaps.append(f.value(x.ravel()) / best.value - 1)
        return gaps[-1]

    def peer(data):
        def fit(tol):
            with sklearn.config_context(array_api_dispatch=True):
                return LogisticRegression(tol=tol, max_iter=5000).fit(data, y)

        return seconds_to_reach(gap, fit, 10.0 ** -np.arange(3, 9.5, 0.5), patience=30)

    # If float32 cannot reach the gap, scikit-learn gets a float64 copy, made outside its time.
    taken = peer(X)
    note("its float32 gap", min(gaps))
    taken = note("its seconds", taken if taken < np.inf else peer(X.double()))
    assert best.converged
    at_least(lead(lambda: fg.LogisticRegression(tol=GAP).fit(X, y), taken), target=target)


@pytest.mark.parametrize(("dtype", "target"), [("float64", 0.8), ("float32", 0.8), ("bfloat16", 0)])
def test_a_pass_against_a_plain_read(lead, dtype, target):
    """The target needs a fused pass, which reads X once. Tiles in float64 read it several times."""
    X, y = embeddings(2_000_000, 768, 2)
    X = X.to(getattr(torch, dtype))
    backend, x = fg.Objective(X, y)._sums, np.full(769, 0.01)
    at_least(
        lead(lambda: backend.value_gradient(x), seconds(lambda: X.sum().item())), target=target
    )
