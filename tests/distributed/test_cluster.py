"""Dask input on a real cluster: worker processes on loopback."""

import logging
import os
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker, wait
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import problem

import fastgd as fg


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "squared"])
@pytest.mark.parametrize("block", [np.asarray, sparse.csr_array])
def test_the_clusters_model_is_the_in_memory_one(client, loss, block):
    X, y = problem(loss, n=4000)
    make = partial(fg.LinearRegression if loss == "squared" else fg.LogisticRegression, 2.0)
    blocks = client.persist(da.from_array(X, chunks=(1000, -1)).map_blocks(block))
    model = make(l1_ratio=0.5).fit(blocks, da.from_array(y, chunks=1500))
    expected = make(l1_ratio=0.5).fit(X, y)
    assert model.result_.value == pytest.approx(expected.result_.value, rel=1e-8)
    assert_allclose(model.predict(blocks).compute(), model.predict(X))


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_a_persisted_table_gives_the_same_bits_as_on_the_local_scheduler(client):
    X, y = problem(n=3000, d=2)
    table = pd.DataFrame({"x": X[:, 0], "sign": np.where(X[:, 1] > 0, "up", "down"), "y": y})
    lazy = dd.from_pandas(table, npartitions=10)
    held = client.persist(lazy)
    model = fg.LogisticRegression(0).fit(held[["x", "sign"]], held["y"])
    with dask.config.set(scheduler="sync"):
        local = fg.LogisticRegression(0).fit(lazy[["x", "sign"]], lazy["y"])
    assert_array_equal(model.coef_, local.coef_)


@pytest.mark.parametrize(
    ("make", "reading"),
    [(fg.LogisticRegression, 3), (partial(fg.LogisticRegressionCV, 3, cv=3), 8)],
)
def test_a_fit_and_a_search_survive_the_loss_of_a_worker(client, tmp_path, make, reading):
    def fatal_at_one_reading(block, block_id=None):
        """A worker of this test's cluster dies in that read, with partitions in memory."""
        if block_id[0] == 2:
            with open(tmp_path / "readings", "a") as log:
                log.write(".")
            if (tmp_path / "readings").read_text() == "." * reading:
                get_worker()  # raises anywhere but on a worker
                os._exit(1)
        return block

    X, y = problem(n=8000)
    held = client.persist(da.from_array(X, chunks=(1000, -1)) * 1.0)
    client.wait_for_workers(2)
    wait(held)
    before = set(client.run(os.getpid).values())
    blocks = held.map_blocks(fatal_at_one_reading, meta=X[:0])
    model = make().fit(blocks, labels := da.from_array(y, chunks=1000))
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert model.result_.value == pytest.approx(make().fit(X, y).result_.value, rel=1e-8)
    unharmed = make().fit(held, labels)
    assert_array_equal(model.coef_, unharmed.coef_)
    assert_array_equal(getattr(model, "scores_", 0), getattr(unharmed, "scores_", 0))


def test_retries_that_the_input_was_annotated_with_are_kept(client, tmp_path):
    def fails_once(block, block_id=None):
        if block.size and not (mark := tmp_path / str(block_id[0])).exists():
            mark.touch()
            raise OSError("try again")
        return block

    X, y = problem()
    with dask.annotate(retries=2):
        flaky = da.from_array(X, (100, -1)).map_blocks(fails_once, meta=X[:0])
    assert_allclose(
        fg.LogisticRegression().fit(flaky, y).coef_, fg.LogisticRegression().fit(X, y).coef_, 1e-4
    )


def test_targets_in_memory_are_sent_once(client, monkeypatch):
    (X, y), sizes, send = problem(n=40_000, d=2), [], client._send_to_scheduler
    blocks = client.persist(da.from_array(X, (10_000, -1)))
    wait(blocks)

    def measured(message):
        frames = message["expr_ser"].frames if "expr_ser" in message else []
        sizes.extend(memoryview(frame).nbytes for frame in frames)
        send(message)

    monkeypatch.setattr(client, "_send_to_scheduler", measured)
    assert fg.LogisticRegression().fit(blocks, y).result_.n_passes >= 3
    assert y.nbytes < sum(sizes) < 2 * y.nbytes
