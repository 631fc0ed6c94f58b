"""Names for the arrays that pass between layers, and the limits of their numbers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

EPSILON = 2.0**-52  # from 1 to the next float64
LARGEST, SMALLEST = 1e140, 1e-140  # beyond these, a sum of squares is no longer a float64
TINY = 1e-300  # keeps a divisor from being zero
