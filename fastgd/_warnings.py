"""Warnings, attributed to the user's own line."""

import inspect
import os
import warnings


class SeparationWarning(UserWarning):
    """Some columns predict some rows' classes perfectly, so no finite coefficients are best."""


class CollinearityWarning(UserWarning):
    """Some unpenalised columns depend on each other, so their coefficients are not unique."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    package, frame, level = os.path.dirname(__file__) + os.sep, inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
