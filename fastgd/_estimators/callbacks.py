"""scikit-learn's callbacks. A fit is one task, and each iteration of a single problem a subtask."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from functools import partial
from typing import Any

from sklearn.callback import CallbackSupportMixin
from sklearn.callback._callback_support import callback_management_context

from .._data.per_row import Inputs
from .._problem.linear import LinearProblem
from .._solvers.driver import Callback, Progress


class CallbackMixin(CallbackSupportMixin):
    _task: tuple[Any, dict[str, Any]] | None = None  # during a fit: its context, and the data

    def _calling_back(self, inputs: Inputs) -> AbstractContextManager[None]:
        return _as_task(self, inputs) if "_skl_callbacks" in self.__dict__ else nullcontext()

    def _callback(self: Any, problem: LinearProblem) -> Callback | None:
        if self._task is None or self._count_parts() > 1:
            return None
        return partial(_after_iteration, self, problem)


@contextmanager
def _as_task(model: Any, inputs: Inputs) -> Iterator[None]:
    metadata = {} if inputs.sample_weight is None else {"sample_weight": inputs.sample_weight}
    data = {"estimator": model, "X": inputs.X, "y": inputs.y, "metadata": metadata}
    with callback_management_context(model):
        context = model._init_callback_context(max_subtasks=None).call_on_fit_task_begin(**data)
        model._task = context, data
        yield
        del model._task
        context.call_on_fit_task_end(**data, reconstruction_attributes={})


def _after_iteration(model: Any, problem: LinearProblem, at: Progress) -> bool:
    def coefficients() -> dict[str, Any]:
        twin = copy(model)
        twin._store_x(at.x, problem.backend)
        return {name: v for name, v in vars(twin).items() if v is not vars(model).get(name)}

    context, data = model._task
    task = context.subcontext(task_name="iteration").call_on_fit_task_begin(**data)
    return bool(task.call_on_fit_task_end(**data, reconstruction_attributes=coefficients))
