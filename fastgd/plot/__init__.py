"""Pictures. Each function takes ``ax=`` and returns the Axes that it drew on."""

from ._calibration import calibration
from ._coefficients import coefficients
from ._convergence import convergence
from ._cv import cv
from ._descent import descent
from ._effect import effect
from ._path import path
from ._residuals import residuals

__all__ = [
    "calibration", "coefficients", "convergence", "cv", "descent", "effect", "path", "residuals",
]  # fmt: skip
