"""Each installed library, set to minimise a workload's objective.

A library gives its solvers by name, the likeliest winner first. A solver maps a tolerance to a
(coef, intercept) for each alpha. It imports its library only when called, in a process of its own:
importing adelie pins a process and its children to one core.
"""

import os
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, lasso_path
from threadpoolctl import threadpool_limits

import fastgd as fg

MANY = 100_000  # iterations
HAS_ALPHA = "alpha" in LogisticRegression().get_params()  # scikit-learn 1.10 and later


def fastgd(work, tol):
    kind = fg.LinearRegression if work.is_squared else fg.LogisticRegression
    model = kind(work.alphas[0], l1_ratio=work.l1_ratio, tol=tol)
    if len(work.alphas) == 1:
        return [(model.fit(work.X, work.y).coef_, model.intercept_)]
    path = fg.path(model, work.X, work.y, work.alphas)
    return list(zip(path.coefs, path.intercepts, strict=True))


def judge(work):
    """Gives the relative gap of some fits. A peer that reaches the minimum also confirms it."""
    least = work.values(fastgd(work, 1e-11))
    return lambda fits: np.abs(work.values(fits) / least - 1).max()


def warm_path(model, work, settings):
    fits = []
    for alpha in work.alphas:
        model.set_params(**settings(alpha)).fit(work.X, work.y)
        fits.append((np.copy(model.coef_), np.copy(model.intercept_)))
    return fits


def scikit_learn(work):
    def fit(solver, threads, tol):
        model = LogisticRegression(
            l1_ratio=work.l1_ratio, solver=solver, tol=tol, max_iter=MANY, warm_start=True,
            intercept_scaling=100, random_state=0,
        )  # fmt: skip
        with threadpool_limits(threads) if threads else nullcontext():
            return warm_path(model, work, lambda a: {"alpha": a} if HAS_ALPHA else {"C": 1 / a})

    narrow, binary = work.X.shape[1] <= 1000, bool(work.y.max() == 1)
    if work.l1_ratio:
        solvers = ["newton-cd-gram"] * (HAS_ALPHA and narrow) + ["newton-cd"] * HAS_ALPHA
    else:
        solvers = ["newton-cholesky"] * narrow + ["newton-cg", "lbfgs"]
    solvers += ["liblinear"] * binary
    named = {f"scikit-learn {solver}": partial(fit, solver, None) for solver in solvers}
    if len(work.y) > 10_000:  # on few cores its BLAS and OpenMP pools get in each other's way
        named |= {f"scikit-learn {s} (1 thread)": partial(fit, s, 1) for s in solvers[:3]}
    return named


def scikit_learn_lasso(work):
    def fit(tol):
        centre, mean, alphas = work.X.mean(axis=0), work.y.mean(), np.array(work.alphas)
        X, y = np.subtract(work.X, centre, order="F"), work.y - mean
        coefs = lasso_path(X, y, alphas=alphas / len(y), tol=tol, max_iter=MANY, copy_X=False)[1].T
        return list(zip(coefs, mean - coefs @ centre, strict=True))

    return {"scikit-learn lasso_path": fit}


def liblinear(work):
    """The multicore build. -B 1 -R gives it an intercept that is not penalised."""

    def fit(tol):
        from liblinear import liblinearutil

        rows, fits = liblinearutil.problem(work.y, sparse.csr_matrix(work.X)), []
        for alpha in work.alphas:
            method, threads = 6 if work.l1_ratio else 0, len(os.sched_getaffinity(0))
            options = f"-q -s {method} -m {threads} -B 1 -R -c {1 / alpha} -e {tol}"
            model = liblinearutil.train(rows, options)
            x = np.ctypeslib.as_array(model.w, [work.X.shape[1] + 1])
            x = x * (1 if model.get_labels()[0] == 1 else -1)
            fits.append((x[:-1], x[-1]))
        return fits

    is_binary = not work.is_squared and work.y.max() == 1
    return {"LIBLINEAR": fit} if is_binary and sparse.issparse(work.X) else {}


def sklearnex(work):
    """Intel's extension, which has no L1 and passes sparse data on to scikit-learn."""

    def fit(solver, tol):
        from sklearnex.linear_model import LogisticRegression

        model = LogisticRegression(solver=solver, tol=tol, max_iter=MANY // 10, warm_start=True)
        return warm_path(model, work, lambda alpha: {"C": 1 / alpha})

    solvers = [] if work.l1_ratio or sparse.issparse(work.X) else ["lbfgs", "newton-cg"]
    return {f"sklearnex {solver}": partial(fit, solver) for solver in solvers}


def glum(work):
    def fit(tol):
        from glum import GeneralizedLinearRegressor

        model = GeneralizedLinearRegressor(
            family="binomial", l1_ratio=work.l1_ratio, gradient_tol=tol, warm_start=True
        )
        return warm_path(model, work, lambda alpha: {"alpha": alpha / len(work.y)})

    is_narrow = work.X.shape[1] <= 3000  # it forms a full Hessian
    return {"glum": fit} if is_narrow and not work.is_squared and work.y.max() == 1 else {}


def skglm(work):
    def fit(tol):
        from skglm import Lasso, SparseLogisticRegression

        kind = Lasso if work.is_squared else SparseLogisticRegression
        model = kind(tol=tol, max_iter=1000, warm_start=True)
        return warm_path(model, work, lambda alpha: {"alpha": alpha / len(work.y)})

    return {"skglm": fit} if work.l1_ratio == 1 else {}


def adelie(work):
    def fit(tol):
        import adelie

        X = work.X.tocsc() if sparse.issparse(work.X) else np.asfortranarray(work.X)
        family = adelie.glm.gaussian if work.is_squared else adelie.glm.binomial
        state = adelie.grpnet(
            adelie.matrix.sparse(X) if sparse.issparse(X) else X,
            family(work.y.astype(X.dtype)),
            lmda_path=np.array(work.alphas) / len(work.y), alpha=work.l1_ratio, tol=tol,
            irls_tol=tol, early_exit=False, progress_bar=False,
        )  # fmt: skip
        return list(zip(state.betas.toarray(), state.intercepts, strict=True))

    return {"adelie": fit} if work.l1_ratio else {}


def installed(work):
    solvers = {}
    for library in [liblinear, adelie, scikit_learn, sklearnex, skglm, glum]:
        if library is scikit_learn:
            solvers |= scikit_learn_lasso(work) if work.is_squared else scikit_learn(work)
        elif find_spec(library.__name__):
            solvers |= library(work)
    return solvers
