"""Warnings, attributed to the user's own line."""

import inspect
import os
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple


class SeparationWarning(UserWarning):
    """Some columns predict some rows' classes perfectly, so no finite coefficients are best."""


class CollinearityWarning(UserWarning):
    """Some unpenalised columns depend on each other, so their coefficients are not unique."""


def users_frame() -> tuple[FrameType | None, int]:
    """The nearest caller outside fastgd, and how many calls up it is."""
    package, frame, depth = os.path.dirname(__file__) + os.sep, inspect.currentframe(), 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, stacklevel=users_frame()[1])


class Finding(NamedTuple):
    """A warning as a value. Work on any thread returns these, and the public call gives them."""

    message: str
    category: type[Warning] = UserWarning


def warn_of(findings: Iterable[Finding]) -> None:
    for finding in findings:
        warn(*finding)
