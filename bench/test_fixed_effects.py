"""Several absorbed factors, from a table to clustered errors, beside pyfixest and R's fixest.

The races against R run if `Rscript` is on the PATH and has fixest.
"""

import os
import shutil
import subprocess
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from floors import at_least
from timing import seconds

import fastgd as fg

pytestmark = pytest.mark.filterwarnings("ignore")
TERMS = "a + b + c | worker + firm + year"
MODELS = {"squared": ("y", "feols"), "poisson": ("count", "fepois")}


def panel(connections, n=500_000, firms=5000):
    """Ten years of each worker. If few of them move, they move to a firm nearby."""
    rng, (worker, year) = np.random.default_rng(0), np.divmod(np.arange(n), 10)
    home = rng.integers(firms, size=n // 10)[worker]
    if connections == "good":
        firm = np.where(rng.random(n) < 0.1, rng.integers(firms, size=n), home)
    else:
        moves = rng.integers(1, 4, n // 10) * (rng.random(n // 10) < 0.3)
        firm = (home + moves[worker] * (year > rng.integers(9, size=n // 10)[worker])) % firms
    effects = rng.normal(size=n // 10)[worker] / 2 + rng.normal(size=firms)[firm] / 2
    X = rng.normal(size=(n, 3)) + effects[:, None]
    z = X @ [0.2, -0.2, 0.1] + effects + year / 50
    table = pd.DataFrame(X, columns=[*"abc"]).assign(worker=worker, firm=firm, year=year)
    return table.assign(y=z + rng.normal(size=n), count=rng.poisson(np.exp(z)))


def ours(data, model):
    return fg.fit(f"{MODELS[model][0]} ~ {TERMS}", data, model, cov="robust", groups="worker")


def pyfixest(data, model, _):
    """Its alternating means are tried only where they end in reasonable time."""
    peer, (y, name) = pytest.importorskip("pyfixest"), MODELS[model]
    is_good = data.groupby("worker").firm.nunique().mean() > 1.5
    options = {"lean": True, "copy_data": False}
    call = partial(getattr(peer, name), f"{y} ~ {TERMS}", data, {"CRV1": "worker"}, **options)
    ways = [peer.LsmrDemeaner(), *[peer.MapDemeaner()] * int(is_good)]
    coefficient = call(demeaner=ways[0]).coef()["a"]
    return min(seconds(partial(call, demeaner=way), 1) for way in ways), coefficient


def fixest(data, model, folder):
    y, name = MODELS[model]
    data.to_csv(folder / "panel.csv", index=False)
    script = f"""
        library(fixest); setFixest_nthreads({os.cpu_count()}); d <- read.csv("panel.csv")
        time <- function() system.time(m <<- {name}({y} ~ {TERMS}, d, vcov = ~worker))[["elapsed"]]
        cat(min(time(), time()), sprintf("%.9g", coef(m)[["a"]]))
    """
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    printed = subprocess.check_output(["Rscript", "-"], input=script, text=True, cwd=folder)
    return map(float, printed.split())


@pytest.mark.parametrize("peer", [pyfixest, fixest])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("connections", ["good", "poor"])
def test_workers_and_firms(lead, tmp_path, connections, model, peer):
    data = panel(connections)
    taken, coefficient = peer(data, model, tmp_path)
    assert ours(data, model).coef[0] == pytest.approx(coefficient, 1e-4)
    at_least(lead(lambda: ours(data, model), taken), target=1)


def test_memory_is_linear_in_rows_and_levels(note):
    per_row = []
    for n in (500_000, 5_000_000):
        data = panel("good", n, n // 100)
        tracemalloc.start()
        assert ours(data, "poisson").model.result_.converged
        per_row.append(tracemalloc.get_traced_memory()[1] / n)
        tracemalloc.stop()
    note("bytes a row", per_row[1])
    assert note("of a tenth's", per_row[1] / per_row[0]) <= 1.1
