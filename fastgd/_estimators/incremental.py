"""Fitting a batch at a time."""

from typing import Any

import numpy as np

from .. import _checks
from .._backends import backend_for
from .._backends.base import Inputs
from .._solvers.methods.sgd import SGD
from .._solvers.methods.stream import Stream
from .base import AllOrNothing, LinearModel


def fit_batch(model: LinearModel, inputs: Inputs, **of_targets: Any) -> None:
    """The first batch fixes the columns. A fitted model goes on from its coefficients."""
    backend_for(inputs.X).require_rows("partial_fit")
    solver = model._solver()
    if isinstance(solver, SGD) and solver.step is not None:
        raise ValueError("partial_fit chooses its own steps. Use SGD(step=None), or call fit.")
    batch = solver.batch_size if isinstance(solver, SGD) else None
    with AllOrNothing(model) as before:
        strength, fitted = model._strength(), "coef_" in before
        if fitted:
            inputs = inputs._replace(X=model._data_to_predict(inputs.X))
        backend = model._load(inputs, strength[0] > 0, **of_targets)
        if "_streams" in before:
            streams = [Stream(**state) for state in before["_streams"]]
        else:
            x = np.zeros(max(model._count_parts(), backend.outputs) * backend.width)
            if fitted:
                x = model._warm_start(before, backend).ravel()
            seen = before.get("_rows_fitted", 0)
            streams = [Stream(part, part, seen) for part in np.split(x, model._count_parts())]
        seed = int(_checks.generator(model.random_state).integers(2**63))
        rng = np.random.default_rng([seed, int(streams[0].seen)])
        for k, part in enumerate(model._parts(backend)):
            if part.total_weight > 0:
                problem = model._problem(part, *strength).recentred()
                streams[k] = streams[k].after(problem, batch, rng)
        model._streams = [vars(stream) for stream in streams]
        model._store_x(np.concatenate([stream.mean for stream in streams]), backend)
        model.__dict__.pop("result_", None)  # it told of another point
