"""What a pickled model holds: its parameters, plain arrays and a format number.

A change to what is stored raises FORMAT and adds a migration to `__setstate__`. Pickles name the
estimators' and the solver objects' modules, so those must stay importable.
"""

from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np

from .._data.schema import LevelList
from .._moved import result_fields
from .._solvers.results import History, Result

# A result of format 1 has no status, and works it out from its message. Formats 1 and 2 lack some
# parameters, which get their defaults.
FORMAT = 3
MOSTLY_ZERO = 16  # a result's x with fewer than one non-zero in so many is stored sparse


def _flattened(result: Result | list[Result]) -> Any:
    if isinstance(result, list):
        return [_flattened(one) for one in result]
    stored = {**vars(result), "history": dict(vars(result.history)), "status": str(result.status)}
    if len(places := np.flatnonzero(result.x)) < len(result.x) / MOSTLY_ZERO:
        stored["x"] = len(result.x), places, result.x[places]
    return stored


def _rebuilt(stored: Any) -> Any:
    if isinstance(stored, list):
        return [_rebuilt(one) for one in stored]
    if isinstance(x := stored["x"], tuple):
        x = np.zeros(x[0])
        x[stored["x"][1]] = stored["x"][2]
    return Result(**{**result_fields(stored), "x": x, "history": History(**stored["history"])})


class StorageMixin:
    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_fastgd_format": FORMAT}
        if "result_" in state:
            state["result_"] = _flattened(state["result_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_fastgd_format")) > FORMAT:
            raise ValueError(
                f"This model was stored in format {version} by a newer fastgd; this release reads "
                f"formats up to {FORMAT}. Upgrade fastgd to open it."
            )
        if version < FORMAT:
            state = {
                name: p.default
                for name, p in signature(type(self)).parameters.items()
                if p.kind is p.KEYWORD_ONLY
            } | state
        if "result_" in state:
            state["result_"] = _rebuilt(state["result_"])
        if "_levels" in state:
            state["_levels"] = {j: LevelList(levels) for j, levels in state["_levels"].items()}
        if "_streams" in state:  # they change in place, so a copy of the model must have its own
            state["_streams"] = deepcopy(state["_streams"])
        vars(self).update(state)
