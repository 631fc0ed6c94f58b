"""Pictures. Each function takes ``ax=`` and returns the Axes that it drew on."""

from ._coefficients import coefficients
from ._convergence import convergence
from ._descent import descent
from ._path import path

__all__ = ["coefficients", "convergence", "descent", "path"]
