"""Fitting a batch at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._backends.cpu import Sums
from .._dask import refuse_dask
from .._data import Data
from .._functions.checks import generator
from .._solvers.methods.sgd import SGD
from .._solvers.methods.stream import Stream
from .base import LinearModel


def fit_batch(model: LinearModel, X: Any, read_targets: Callable[[Data], Sums]) -> None:
    """The first batch fixes the columns. A fitted model goes on from its coefficients."""
    refuse_dask(X, "partial_fit")
    solver = model._solver()
    if isinstance(solver, SGD) and solver.step is not None:
        raise ValueError("partial_fit chooses its own steps. Use SGD(step=None), or call fit.")
    batch = solver.batch_size if isinstance(solver, SGD) else None
    with model._all_or_nothing() as before:
        strength, fitted = model._strength(), "coef_" in before
        sums = read_targets(
            model._data_to_predict(X) if fitted else model._data_to_fit(X, strength[0] > 0)
        )
        if "_streams" in before:
            streams = [Stream(**state) for state in before["_streams"]]
        else:
            x = np.zeros(max(model._count_parts(), sums.outputs) * sums.width)
            if fitted:
                x = model._warm_start(before, sums).ravel()
            seen = before.get("_rows_fitted", 0)
            streams = [Stream(part, part, seen) for part in np.split(x, model._count_parts())]
        seed = int(generator(model.random_state).integers(2**63))
        rng = np.random.default_rng([seed, int(streams[0].seen)])
        for k, part in enumerate(model._parts(sums)):
            if part.n_rows and (part.weights is None or part.weights.any()):
                streams[k] = streams[k].after(model._problem(part, *strength), batch, rng)
        model._streams = [vars(stream) for stream in streams]
        model._store_x(np.concatenate([stream.mean for stream in streams]), sums)
        model.__dict__.pop("result_", None)  # it told of another point
