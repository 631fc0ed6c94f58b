"""What a pickled model holds: its parameters, plain arrays and a format number.

A change to what is stored raises FORMAT and adds a migration to `__setstate__`. Pickles name the
estimators' and the solver objects' modules, so those must stay importable.
"""

from typing import Any

from .._solvers.result import History, Result

FORMAT = 2  # a result of format 1 has no status, and works it out from its message


def _flattened(result: Result | list[Result]) -> Any:
    if isinstance(result, list):
        return [_flattened(one) for one in result]
    return {**vars(result), "history": dict(vars(result.history)), "status": str(result.status)}


def _rebuilt(stored: Any) -> Any:
    if isinstance(stored, list):
        return [_rebuilt(one) for one in stored]
    return Result(**{**stored, "history": History(**stored["history"])})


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
        if "result_" in state:
            state["result_"] = _rebuilt(state["result_"])
        vars(self).update(state)
