"""Ceilings on the passes over X that seeded problems take. Unlike seconds, these do not depend on
the machine. Each is about one and a half times today's count.
"""

import numpy as np
import pytest
from large import words
from support import problem

import fastgd as fg


def dense(loss, n, d):
    return problem(loss, n, d, spread=0.5, density=1)


def text(n, d, length, classes=2):
    return words(n, d, length, classes, counts=False)


Logistic, Linear = fg.LogisticRegression, fg.LinearRegression
CASES = {
    "tall logistic": (Logistic(), lambda: dense("logistic", 60_000, 40), 8),
    "tall poisson": (fg.GLM("poisson", alpha=1), lambda: dense("poisson", 60_000, 40), 8),
    "tall ridge": (Linear(1), lambda: dense("squared", 20_000, 100), 11),
    "tall classes": (Logistic(), lambda: dense("multinomial", 20_000, 60), 11),
    "tall L1": (Logistic(20, l1_ratio=1), lambda: dense("logistic", 20_000, 100), 17),
    "square lasso": (Linear(3, l1_ratio=1), lambda: dense("squared", 1500, 500), 39),
    "wide ridge": (Linear(1), lambda: dense("squared", 150, 3000), 6),
    "wide logistic": (Logistic(), lambda: dense("logistic", 150, 3000), 11),
    "wide classes": (Logistic(), lambda: dense("multinomial", 150, 3000), 20),
    "wide SVM": (fg.LinearSVC(), lambda: dense("logistic", 150, 3000), 9),
    "wide lasso": (Linear(60, l1_ratio=1), lambda: dense("squared", 150, 3000), 12),
    "wide elastic net": (Logistic(60, l1_ratio=0.1), lambda: dense("logistic", 150, 3000), 18),
    "wide groups": (
        Linear(40, l1_ratio=1, penalty_groups=np.arange(3000) // 5),
        lambda: dense("squared", 150, 3000),
        22,
    ),
    "text logistic": (Logistic(), lambda: text(5000, 20_000, 30), 32),
    "text classes": (Logistic(), lambda: text(5000, 20_000, 30, 6), 32),
    "text SVM": (fg.LinearSVC(), lambda: text(5000, 20_000, 30), 91),
    "text L1": (Logistic(2, l1_ratio=1), lambda: text(5000, 20_000, 30), 28),
}


@pytest.mark.parametrize("name", CASES)
def test_a_fit_takes_no_more_passes_than_its_ceiling(name):
    model, data, ceiling = CASES[name]
    result = model.fit(*data()).result_
    assert result.converged and result.n_passes <= ceiling
