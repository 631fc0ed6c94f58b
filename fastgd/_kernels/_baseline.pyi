from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from .._types import Indices, Matrix, Vector

has_openmp: bool
weak_pivot: float

def max_threads() -> int: ...
def visible_cores() -> int: ...
def binds_threads() -> bool: ...
def release_threads() -> None: ...
def clock() -> float: ...
def dot(a: Vector, b: Vector) -> float: ...
def sigmoid(z: Vector, out: Vector) -> None: ...

class Cholesky:
    least_pivot: float
    def __init__(self, capacity: int, threads: int) -> None: ...
    def factor(self, matrix: Matrix, floor: float) -> None: ...
    def solve(self, b: Vector) -> Vector: ...
    def inverse_root(self) -> Matrix: ...
    def dropped(self) -> list[int]: ...

class Layout:
    n_rows: int
    n_columns: int
    row_cost: float
    gram_cost: float

class RowMajor(Layout):
    def __init__(
        self, X: np.ndarray, rows: Indices | None = None, shift: Vector | None = None
    ) -> None: ...

class ColumnMajor(Layout):
    def __init__(
        self,
        X: np.ndarray | list[np.ndarray],
        n_rows: int,
        rows: Indices | None = None,
        shift: Vector | None = None,
    ) -> None: ...

class CompressedRows(Layout):
    def __init__(self, X: Any, rows: Indices | None = None) -> None: ...

class CompressedColumns(Layout):
    def __init__(self, X: Any) -> None: ...

class Table(Layout):
    def __init__(
        self,
        numbers: ColumnMajor,
        codes: list[Any],
        widths: list[Any],
        slots: Indices,
        n_rows: int,
        rows: Indices | None = None,
    ) -> None: ...

def survey_indices(indices: np.ndarray, pointers: Indices, limit: int) -> tuple[int, int]: ...
def has_duplicates(indices: np.ndarray, pointers: Indices, limit: int) -> bool: ...
def kept_columns(
    values: np.ndarray, indices: np.ndarray, pointers: Indices, places: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

class Loss:
    outputs: int
    coupled: bool
    def __init__(self, outputs: int = 1) -> None: ...

class Logistic(Loss): ...
class Multinomial(Loss): ...
class Squared(Loss): ...
class Absolute(Loss): ...

class Tally:
    rows: float

class Rows:
    layout: Layout
    loss: Loss
    tally: Tally
    size: int
    def __init__(
        self,
        layout: Layout,
        loss: Loss,
        y: Vector | None,
        weights: Vector | None,
        offset: Vector | None,
        intercept: bool,
        threads: int,
        tally: Tally,
    ) -> None: ...

class Hessian:
    def __init__(self, rows: Rows, single: bool = False) -> None: ...

def value_gradient(rows: Rows, x: Vector) -> tuple[float, Vector]: ...
def values(rows: Rows, x: Vector) -> list[float]: ...
def predict(rows: Rows, x: Vector, probabilities: bool) -> tuple[Matrix, bool]: ...
def transposed_product(rows: Rows, r: Vector) -> Vector: ...
def hessian(rows: Rows, x: Vector, single: bool) -> Matrix: ...
def hessian_product(rows: Rows, x: Vector, v: Vector) -> Vector: ...
def moments(rows: Rows, x: Vector) -> tuple[Vector, Vector]: ...
def influence(rows: Rows, x: Vector, linear: Vector, quadratic: Vector) -> Vector: ...
def dual_cost(
    rows: Rows, x: Vector, step: Vector, drift: Vector | None, inflation: Vector | None
) -> tuple[float, bool]: ...

class Oracle:
    size: int
    def __init__(self, problem: Any) -> None: ...

class RowsOracle(Oracle):
    def __init__(
        self, problem: Any, rows: Rows, l2: Vector, curvature: Hessian | None = None
    ) -> None: ...

class Standardised(Oracle):
    def __init__(self, original: Oracle, centre: Matrix, scale: Vector) -> None: ...

class Status(IntEnum):
    RUNNING = 0
    SETTLED = 1
    STUCK = 2
    DIVERGED = 3

class Stepper:
    x: Vector
    gradient: Vector
    value: float
    length: float
    relative: float
    absolute: float
    def __init__(
        self,
        oracle: Oracle,
        x: Vector,
        l1: Vector | None,
        lower: Vector | None,
        upper: Vector | None,
        *options: Any,
    ) -> None: ...
    def search(self, direction: Vector, length: float, patience: float) -> bool: ...
    def advance(self, count: int, recorded: int) -> tuple[int, Matrix]: ...

class FixedDescent(Stepper):
    norm: float

class SearchingDescent(Stepper): ...
class SubgradientDescent(Stepper): ...
class AcceleratedDescent(Stepper): ...

def shuffled(n: int, seed: int) -> Indices: ...

class StochasticDescent:
    seen: float
    def __init__(
        self,
        rows: Rows,
        batch: int,
        x: Vector,
        mean: Vector,
        rate: Vector,
        l2: Vector,
        l1: Vector | None,
        lower: Vector | None,
        upper: Vector | None,
        centred: Indices,
        centre: Vector,
    ) -> None: ...
    def points(self) -> Matrix: ...
    def run(self, rows: Rows, first_step: float, patience: float, firmness: float) -> None: ...

class QuadraticModel:
    exact: bool
    deficient: bool
    def __init__(
        self, n: int, l1: Vector | None, lower: Vector | None, upper: Vector | None, threads: int
    ) -> None: ...
    def step(self, hessian: Matrix, gradient: Vector, x: Vector) -> Vector: ...

class NewtonStepper(Stepper):
    model: QuadraticModel
    decrement: float
    polish: bool
    thrifty: bool
    stale: bool
    origin: Vector
    hessian_point: Vector
    newton_step: Vector

class PathStepper(NewtonStepper):
    def follow(
        self, factors: Vector, leans: Vector, points: Matrix, residuals: Matrix | None
    ) -> int: ...

class Memory:
    def __init__(self, n: int, depth: int) -> None: ...
    def __len__(self) -> int: ...
    def clear(self) -> None: ...
    def remember(self, s: Vector, y: Vector) -> float: ...
    def apply(self, gradient: Vector, initial: Callable[[Vector], Vector]) -> Vector: ...
