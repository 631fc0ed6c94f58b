"""Pictures. Each function takes ``ax=`` and returns the Axes that it drew on."""

from ._boundary import boundary
from ._calibration import calibration
from ._chord import chord
from ._coefficients import coefficients
from ._contributions import contributions
from ._convergence import convergence
from ._cv import cv
from ._descent import descent
from ._effect import effect
from ._gradients import gradients
from ._path import path
from ._residuals import residuals
from ._terms import terms

__all__ = [
    "boundary", "calibration", "chord", "coefficients", "contributions", "convergence", "cv",
    "descent", "effect", "gradients", "path", "residuals", "terms",
]  # fmt: skip
