"""Published problems for solvers of general functions. They take complex x, for exact derivatives.

Moré, Garbow and Hillstrom, Testing Unconstrained Optimization Software (1981); Hock and
Schittkowski, Test Examples for Nonlinear Programming Codes (1981).
"""

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt
from scipy.optimize import LinearConstraint, NonlinearConstraint

INF = np.inf


def derivative(function):
    """By the complex step, which has no cancellation."""
    return lambda x: np.array([np.imag(function(x + 1e-40j * e)) for e in np.eye(len(x))]).T * 1e40


def count(n):
    return np.arange(1.0, n + 1)


def helix(x):
    turn = np.arctan(x[1] / x[0]) / (2 * pi) + 0.5 * (x[0].real < 0)
    return [10 * (x[2] - 10 * turn), 10 * (sqrt(x[0] ** 2 + x[1] ** 2) - 1), x[2]]


def watson(x):
    powers = (count(29)[:, None] / 29) ** np.arange(len(x))
    fit = powers[:, :-1] @ (count(len(x) - 1) * x[1:]) - (powers @ x) ** 2 - 1
    return np.r_[fit, x[0], x[1] - x[0] ** 2 - 1]


def powell(x):
    a, b, c, d = x.reshape(-1, 4).T
    return np.r_[a + 10 * b, sqrt(5) * (c - d), (b - 2 * c) ** 2, sqrt(10) * (a - d) ** 2]


def biggs(x, t):
    return x[2] * exp(-t * x[0]) - x[3] * exp(-t * x[1]) + x[5] * exp(-t * x[4])


def neighbours(x):
    return np.r_[0, x[:-1]], np.r_[x[1:], 0]


def chebyquad(x):
    means = np.polynomial.chebyshev.chebvander(2 * x - 1, len(x)).mean(axis=0)[1:]
    return means - [0 if k % 2 else -1 / (k * k - 1) for k in range(1, len(x) + 1)]


# fmt: off
BARD = [.14, .18, .22, .25, .29, .32, .35, .39, .37, .58, .73, .96, 1.34, 2.10, 4.39]
GAUSS = [.0009, .0044, .0175, .054, .1295, .242, .3521, .3989]
MEYER = [34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744, 8261, 7030, 6005, 5147, 4427, 3820,
         3307, 2872]
ENZYME = [.1957, .1947, .1735, .16, .0844, .0627, .0456, .0342, .0323, .0235, .0246]
U, T = np.array([4, 2, 1, .5, .25, .167, .125, .1, .0833, .0714, .0625]), count(10) / 10

# name: (the residuals whose squares are summed, start, the published local minima)
MORE_GARBOW_HILLSTROM = {
    "Rosenbrock": (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1], [0]),
    "Freudenstein and Roth": (lambda x: [x[0] - 13 + ((5 - x[1]) * x[1] - 2) * x[1],
                                         x[0] - 29 + ((x[1] + 1) * x[1] - 14) * x[1]],
                              [0.5, -2], [0, 48.9842]),
    "Powell badly scaled": (lambda x: [1e4 * x[0] * x[1] - 1, exp(-x).sum() - 1.0001], [0, 1], [0]),
    "Brown badly scaled": (lambda x: [x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2], [1, 1], [0]),
    "Beale": (lambda x: [1.5, 2.25, 2.625] - x[0] * (1 - x[1] ** np.arange(1, 4)), [1, 1], [0]),
    "Jennrich and Sampson": (lambda x: 2 + 2 * count(10) - exp(np.outer(count(10), x)).sum(axis=1),
                             [0.3, 0.4], [124.362]),
    "helical valley": (helix, [-1, 0, 0], [0]),
    "Bard": (lambda x: BARD - x[0] - count(15) / (
                 (16 - count(15)) * x[1] + np.minimum(count(15), 16 - count(15)) * x[2]),
             [1, 1, 1], [8.21487e-3]),
    "Gaussian": (lambda x: x[0] * exp(-x[1] * ((8 - count(15)) / 2 - x[2]) ** 2 / 2)
                 - (GAUSS + GAUSS[-2::-1]), [0.4, 1, 0], [1.12793e-8]),
    "Meyer": (lambda x: x[0] * exp(x[1] / (45 + 5 * count(16) + x[2])) - MEYER,
              [0.02, 4000, 250], [87.9458]),
    "Box": (lambda x: exp(-T * x[0]) - exp(-T * x[1]) - x[2] * (exp(-T) - exp(-10 * T)),
            [0, 10, 20], [0]),
    "Powell singular": (powell, [3, -1, 0, 1], [0]),
    "Wood": (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0], sqrt(90) * (x[3] - x[2] ** 2), 1 - x[2],
                        sqrt(10) * (x[1] + x[3] - 2), (x[1] - x[3]) / sqrt(10)],
             [-3, -1, -3, -1], [0]),
    "Kowalik and Osborne": (lambda x: ENZYME - x[0] * (U**2 + U * x[1]) / (U**2 + U * x[2] + x[3]),
                            [0.25, 0.39, 0.415, 0.39], [3.07505e-4]),
    "Brown and Dennis": (lambda x, t=count(20) / 5:  # noqa: B008
                         (x[0] + t * x[1] - exp(t)) ** 2 + (x[2] + x[3] * sin(t) - cos(t)) ** 2,
                         [25, 5, -5, -1], [85822.2]),
    "Biggs": (lambda x: biggs(x, count(13) / 10) - biggs([1, 10, 1, 5, 4, 3], count(13) / 10),
              [1, 2, 1, 1, 1, 1], [0, 5.65565e-3]),
    "Watson 6": (watson, [0] * 6, [2.28767e-3]),
    "Watson 9": (watson, [0] * 9, [1.39976e-6]),
    "extended Rosenbrock": (lambda x: np.r_[10 * (x[1::2] - x[::2] ** 2), 1 - x[::2]],
                            [-1.2, 1] * 5, [0]),
    "extended Powell": (powell, [3, -1, 0, 1] * 3, [0]),
    "penalty I": (lambda x: np.r_[sqrt(1e-5) * (x - 1), x @ x - 0.25], count(10), [7.08765e-5]),
    "variably dimensioned": (lambda x: np.r_[x - 1, (count(10) @ (x - 1)) ** np.array([1, 2])],
                             1 - T, [0]),
    "trigonometric": (lambda x: 10 - cos(x).sum() + count(10) * (1 - cos(x)) - sin(x),
                      [0.1] * 10, [0, 2.79506e-5]),
    "Brown almost linear": (lambda x: np.r_[(x + x.sum() - 11)[:-1], x.prod() - 1],
                            [0.5] * 10, [0, 1]),
    "boundary value": (lambda x: 2 * x - sum(neighbours(x)) + (x + count(10) / 11 + 1) ** 3 / 242,
                       count(10) / 11 * (count(10) / 11 - 1), [0]),
    "Broyden tridiagonal": (lambda x: (3 - 2 * x) * x - [1, 2] @ np.array(neighbours(x)) + 1,
                            [-1] * 10, [0]),
    "linear, full rank": (lambda x: np.r_[x, np.zeros(10)] - x.sum() / 10 - 1, [1] * 10, [10]),
    "linear, rank 1": (lambda x: count(20) * (count(10) @ x) - 1, [1] * 10, [380 / 82]),
    "Chebyquad": (chebyquad, count(8) / 9, [3.51687e-3]),
}


def zero(h):
    return NonlinearConstraint(h, 0, 0)


def positive(g):
    return NonlinearConstraint(g, 0, INF)


# number: (f, constraints, bounds, start, optimum)
HOCK_SCHITTKOWSKI = {
    6: (lambda x: (1 - x[0]) ** 2, [zero(lambda x: 10 * (x[1] - x[0] ** 2))], None, [-1.2, 1], 0),
    7: (lambda x: np.log(1 + x[0] ** 2) - x[1],
        [zero(lambda x: (1 + x[0] ** 2) ** 2 + x[1] ** 2 - 4)], None, [2, 2], -np.sqrt(3)),
    10: (lambda x: x[0] - x[1],
         [positive(lambda x: -3 * x[0] ** 2 + 2 * x[0] * x[1] - x[1] ** 2 + 1)],
         None, [-10, 10], -1),
    14: (lambda x: (x[0] - 2) ** 2 + (x[1] - 1) ** 2,
         [positive(lambda x: 1 - x[0] ** 2 / 4 - x[1] ** 2), LinearConstraint([1, -2], -1, -1)],
         None, [2, 2], 9 - 2.875 * np.sqrt(7)),
    21: (lambda x: 0.01 * x[0] ** 2 + x[1] ** 2 - 100, [LinearConstraint([10, -1], 10)],
         ([2, -50], 50), [-1, -1], -99.96),
    29: (lambda x: -x.prod(), [positive(lambda x: 48 - x**2 @ [1, 2, 4])],
         None, [1, 1, 1], -16 * np.sqrt(2)),
    35: (lambda x: 9 - x @ [8, 6, 4] + x**2 @ [2, 2, 1] + 2 * x[0] * (x[1] + x[2]),
         [LinearConstraint([1, 1, 2], ub=3)], (0, None), [0.5] * 3, 1 / 9),
    37: (lambda x: -x.prod(), [LinearConstraint([1, 2, 2], 0, 72)], (0, 42), [10] * 3, -3456),
    39: (lambda x: -x[0],
         [zero(lambda x: [x[1] - x[0] ** 3 - x[2] ** 2, x[0] ** 2 - x[1] - x[3] ** 2])],
         None, [2] * 4, -1),
    43: (lambda x: x**2 @ [1, 1, 2, 1] + x @ [-5, -5, -21, 7],
         [positive(lambda x: [8 - x @ x - x @ [1, -1, 1, -1],
                              10 - x**2 @ [1, 2, 1, 2] + x[0] + x[3],
                              5 - x**2 @ [2, 1, 1, 0] - x @ [2, -1, 0, -1]])],
         None, [0] * 4, -44),
    48: (lambda x: (x[0] - 1) ** 2 + (x[1] - x[2]) ** 2 + (x[3] - x[4]) ** 2,
         [LinearConstraint([[1, 1, 1, 1, 1], [0, 0, 1, -2, -2]], [5, -3], [5, -3])],
         None, [3, 5, -3, 2, -2], 0),
    65: (lambda x: (x[0] - x[1]) ** 2 + (x[0] + x[1] - 10) ** 2 / 9 + (x[2] - 5) ** 2,
         [positive(lambda x: 48 - x @ x)],
         ([-4.5, -4.5, -5], [4.5, 4.5, 5]), [-5, 5, 0], 0.9535288567),
    71: (lambda x: x[0] * x[3] * x[:3].sum() + x[2],
         [positive(lambda x: x.prod() - 25), zero(lambda x: x @ x - 40)],
         (1, 5), [1, 5, 5, 1], 17.0140173),
    12: (lambda x: x[0] ** 2 / 2 + x[1] ** 2 - x[0] * x[1] - 7 * x.sum(),
         [positive(lambda x: 25 - x**2 @ [4, 1])], None, [0, 0], -30),
    15: (lambda x: 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2,
         [positive(lambda x: [x[0] * x[1] - 1, x[0] + x[1] ** 2])],
         (None, [0.5, INF]), [-2, 1], 306.5),
    18: (lambda x: x**2 @ [0.01, 1], [positive(lambda x: [x[0] * x[1] - 25, x @ x - 25])],
         (np.array([2, 0]), 50), [2, 2], 5),
    22: (lambda x: (x[0] - 2) ** 2 + (x[1] - 1) ** 2,
         [positive(lambda x: [2 - x.sum(), x[1] - x[0] ** 2])], None, [2, 2], 1),
    26: (lambda x: (x[0] - x[1]) ** 2 + (x[1] - x[2]) ** 4,
         [zero(lambda x: (1 + x[1] ** 2) * x[0] + x[2] ** 4 - 3)], None, [-2.6, 2, 2], 0),
    27: (lambda x: 0.01 * (x[0] - 1) ** 2 + (x[1] - x[0] ** 2) ** 2,
         [zero(lambda x: x[0] + x[2] ** 2 + 1)], None, [2, 2, 2], 0.04),
    28: (lambda x: (x[0] + x[1]) ** 2 + (x[1] + x[2]) ** 2, [LinearConstraint([1, 2, 3], 1, 1)],
         None, [-4, 1, 1], 0),
    32: (lambda x: (x @ [1, 3, 1]) ** 2 + 4 * (x[0] - x[1]) ** 2,
         [positive(lambda x: 6 * x[1] + 4 * x[2] - x[0] ** 3 - 3), zero(lambda x: 1 - x.sum())],
         (0, None), [0.1, 0.7, 0.2], 1),
    34: (lambda x: -x[0], [positive(lambda x: x[1:] - exp(x[:2]))],
         (0, [100, 100, 10]), [0, 1.05, 2.9], -log(log(10))),
    40: (lambda x: -x.prod(),
         [zero(lambda x: [x[0] ** 3 + x[1] ** 2 - 1, x[0] ** 2 * x[3] - x[2], x[3] ** 2 - x[1]])],
         None, [0.8] * 4, -0.25),
    46: (lambda x: (x[0] - x[1]) ** 2 + (x[2] - 1) ** 2 + (x[3] - 1) ** 4 + (x[4] - 1) ** 6,
         [zero(lambda x: [x[0] ** 2 * x[3] + sin(x[3] - x[4]) - 1,
                          x[1] + x[2] ** 4 * x[3] ** 2 - 2])],
         None, [sqrt(2) / 2, 1.75, 0.5, 2, 2], 0),
    49: (lambda x: (x[0] - x[1]) ** 2 + (x[2] - 1) ** 2 + (x[3] - 1) ** 4 + (x[4] - 1) ** 6,
         [LinearConstraint([[1, 1, 1, 4, 0], [0, 0, 1, 0, 5]], [7, 6], [7, 6])],
         None, [10, 7, 2, -3, 0.8], 0),
    63: (lambda x: 1000 - x**2 @ [1, 2, 1] - x[0] * (x[1] + x[2]),
         [zero(lambda x: [x @ [8, 14, 7] - 56, x @ x - 25])], (0, None), [2] * 3, 961.7151721),
    76: (lambda x: x**2 @ [1, 0.5, 1, 0.5] + x[2] * (x[3] - x[0]) + x @ [-1, -3, 1, -1],
         [LinearConstraint([[1, 2, 1, 1], [3, 1, 2, -1], [0, -1, -4, 0]], ub=[5, 4, -1.5])],
         (0, None), [0.5] * 4, -103 / 22),
    78: (lambda x: x.prod(),
         [zero(lambda x: [x @ x - 10, x[1] * x[2] - 5 * x[3] * x[4], x[0] ** 3 + x[1] ** 3 + 1])],
         None, [-2, 1.5, 2, -1, -1], -2.91970041),
    100: (lambda x: (x[0] - 10) ** 2 + 5 * (x[1] - 12) ** 2 + x[2] ** 4 + 3 * (x[3] - 11) ** 2
          + 10 * x[4] ** 6 + 7 * x[5] ** 2 + x[6] ** 4 - 4 * x[5] * x[6] - 10 * x[5] - 8 * x[6],
          [positive(lambda x: [
              127 - 2 * x[0] ** 2 - 3 * x[1] ** 4 - x[2] - 4 * x[3] ** 2 - 5 * x[4],
              282 - 7 * x[0] - 3 * x[1] - 10 * x[2] ** 2 - x[3] + x[4],
              196 - 23 * x[0] - x[1] ** 2 - 6 * x[5] ** 2 + 8 * x[6],
              3 * x[0] * x[1] - 4 * x[0] ** 2 - x[1] ** 2 - 2 * x[2] ** 2 - 5 * x[5] + 11 * x[6]])],
          None, [1, 2, 0, 4, 0, 1, 1], 680.6300573),
}
# fmt: on
