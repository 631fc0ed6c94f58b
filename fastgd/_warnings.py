"""Warnings, attributed to the user's own line."""

from __future__ import annotations

import inspect
import os
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    package, frame, level = os.path.dirname(__file__) + os.sep, inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
