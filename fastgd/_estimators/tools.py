"""What scikit-learn's callbacks and feature selectors need of an estimator."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from .._data.per_row import Inputs
from .._design import Design
from .._warnings import users_frame
from .published import attributes_of

try:
    from sklearn.callback import CallbackSupportMixin
except ImportError:  # before scikit-learn 1.9

    class CallbackSupportMixin:  # type: ignore[no-redef]
        pass


NO_TASK = nullcontext(lambda training: None)


def as_task(estimator: Any, inputs: Inputs) -> AbstractContextManager[Callable[[Any], Any]]:
    """A fit is one task, and each iteration of a single problem a subtask. Gives a function from
    the `Training` to the solver's callback.
    """
    return _task(estimator, inputs) if "_skl_callbacks" in vars(estimator) else NO_TASK


@contextmanager
def _task(estimator: Any, inputs: Inputs) -> Iterator[Callable[[Any], Any]]:
    from sklearn.callback._callback_support import callback_management_context

    metadata = {} if inputs.sample_weight is None else {"sample_weight": inputs.sample_weight}
    data = {"estimator": estimator, "X": inputs.X, "y": inputs.y, "metadata": metadata}

    def after_iteration(training: Any, at: Any) -> bool:
        def attributes() -> dict[str, Any]:
            model = training.completed(training.model(at.x))
            return {**attributes_of(model), "_model": (model, None)}

        task = context.subcontext(task_name="iteration").call_on_fit_task_begin(**data)
        return bool(task.call_on_fit_task_end(**data, reconstruction_attributes=attributes))

    with callback_management_context(estimator):
        context = estimator._init_callback_context(max_subtasks=None).call_on_fit_task_begin(**data)
        yield lambda training: partial(after_iteration, training)
        context.call_on_fit_task_end(**data, reconstruction_attributes={})


def refuse_selector(design: Design) -> None:
    """By default a feature selector reads `coef_` as one weight a column, and says so to no one.

    Only the frame that called `fit` shows that a selector is about to misread a category's weights.
    """
    if design.own_terms and (design.widths != 1).any() and (frame := users_frame()[0]):
        selector = frame.f_locals.get("self")
        if getattr(selector, "importance_getter", None) == "auto":
            raise ValueError(
                f"{type(selector).__name__} expects one weight a column, but X's categorical "
                "columns have one a level. Give it importance_getter='feature_importances_'."
            )
