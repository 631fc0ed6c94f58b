"""Each installed library, set to minimise a workload's objective.

A library gives its solvers by name, the likeliest winner first. A solver maps a tolerance to a
(coef, intercept) for each alpha. It imports its library only when called, in a process of its own.
If it has an attribute `compile`, that is called first, and not timed.
"""

import os
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
from scipy import sparse
from sklearn import linear_model, svm
from threadpoolctl import ThreadpoolController
from timing import GAP, Refuted

import fastgd as fg

MANY = 100_000  # iterations
NARROW = 1000  # columns, up to which a peer's Hessian may pay
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
HAS_ALPHA = "alpha" in linear_model.LogisticRegression().get_params()  # scikit-learn 1.10 and later
ESTIMATORS = {
    "squared": "LinearRegression",
    "logistic": "LogisticRegression",
    "multinomial": "LogisticRegression",
    "squared_hinge": "LinearSVC",
}


def fastgd(work, tol):
    kind = getattr(fg, ESTIMATORS[work.loss]) if work.loss in ESTIMATORS else None
    model = (kind or partial(fg.GLM, work.loss))(work.alphas[0], l1_ratio=work.l1_ratio, tol=tol)
    if len(work.alphas) == 1:
        return [(model.fit(work.X, work.y).coef_, model.intercept_)]
    path = fg.path(model, work.X, work.y, work.alphas)
    return list(zip(path.coefs, path.intercepts, strict=True))


def judge(work):
    """Gives the relative gap of some fits. A peer that reaches the minimum also confirms it."""
    least = work.values(fastgd(work, 1e-11))

    def gap(fits):
        gaps = work.values(fits) / least - 1
        if gaps.min() < -GAP / 10:
            raise Refuted("fastgd")
        return gaps.max()

    return gap


@cache
def pools():
    return ThreadpoolController()


def warm_path(model, work, settings, threads=None):
    fits = []
    with pools().limit(limits=threads) if threads else nullcontext():
        for alpha in work.alphas:
            model.set_params(**settings(alpha)).fit(work.X, work.y)
            fits.append((np.copy(model.coef_), np.copy(model.intercept_)))
    return fits


def named(fit, solvers, work):
    """On few cores scikit-learn's BLAS and OpenMP pools may get in each other's way."""
    own = {f"scikit-learn {solver}": partial(fit, solver, None) for solver in solvers}
    if work.X.size > 100_000:
        alone = [solver for solver in solvers if "liblinear" not in solver]
        own |= {f"scikit-learn {solver} (1 thread)": partial(fit, solver, 1) for solver in alone}
    return own


def of_classes(work):
    def fit(solver, threads, tol):
        model = linear_model.LogisticRegression(
            l1_ratio=work.l1_ratio, solver=solver, tol=tol, max_iter=MANY, warm_start=True,
            intercept_scaling=100, random_state=0,
        )  # fmt: skip
        strength = (lambda a: {"alpha": a}) if HAS_ALPHA else (lambda a: {"C": 1 / a})
        return warm_path(model, work, strength, threads)

    narrow = work.X.shape[1] * int(work.y.max()) <= NARROW
    if work.l1_ratio:
        solvers = ["newton-cd-gram"] * (HAS_ALPHA and narrow) + ["newton-cd"] * HAS_ALPHA
    else:
        solvers = ["newton-cholesky"] * narrow + ["newton-cg", "lbfgs"]
    solvers += ["liblinear"] * (work.loss == "logistic" and work.l1_ratio in (0, 1))
    return named(fit, solvers or ["saga"], work)


def of_margins(work):
    """Its intercept is penalised, which a large `intercept_scaling` makes up for."""

    def fit(dual, scaling, tol):
        model = svm.LinearSVC(dual=dual, tol=tol, intercept_scaling=scaling, max_iter=MANY)
        return warm_path(model, work, lambda alpha: {"C": 1 / alpha})

    return {
        f"scikit-learn LinearSVC {way}, intercept × {scaling}": partial(fit, way == "dual", scaling)
        for way, scaling in [("primal", 1000), ("primal", 30), ("dual", 3), ("dual", 30)]
    }


def of_means(work):
    def fit(solver, threads, tol):
        kind = getattr(linear_model, f"{work.loss.capitalize()}Regressor")
        model = kind(solver=solver, tol=tol, max_iter=MANY)
        return warm_path(model, work, lambda alpha: {"alpha": alpha / len(work.y)}, threads)

    solvers = ["newton-cholesky"] * (work.X.shape[1] <= NARROW) + ["lbfgs"]
    return {} if work.l1_ratio else named(fit, solvers, work)


def of_squares(work):
    def ridge(solver, threads, tol):
        model = linear_model.Ridge(solver=solver, tol=tol, max_iter=MANY)
        return warm_path(model, work, lambda alpha: {"alpha": alpha}, threads)

    def path(gram, tol):
        centre, mean, alphas = work.X.mean(axis=0), work.y.mean(), np.array(work.alphas)
        X, y = np.subtract(work.X, centre, order="F"), work.y - mean
        options = {"precompute": gram, "tol": tol, "max_iter": MANY, "copy_X": False}
        found = linear_model.enet_path(
            X, y, l1_ratio=work.l1_ratio, alphas=alphas / len(y), **options
        )
        return list(zip(found[1].T, mean - centre @ found[1], strict=True))

    def sparse_path(tol):
        model = linear_model.ElasticNet(
            l1_ratio=work.l1_ratio, tol=tol, max_iter=MANY, warm_start=True
        )
        by_columns = replace(work, X=work.X.tocsc())
        return warm_path(model, by_columns, lambda alpha: {"alpha": alpha / len(work.y)})

    is_dense, (n, d) = not sparse.issparse(work.X), work.X.shape
    if not work.l1_ratio:
        return named(ridge, ["cholesky"] * is_dense + ["lsqr", "sparse_cg"], work)
    if not is_dense:
        return {"scikit-learn ElasticNet": sparse_path}
    with_gram = {"scikit-learn enet_path, Gram": partial(path, True)} if n > d else {}
    return with_gram | {"scikit-learn enet_path": partial(path, False)}


def scikit_learn(work):
    kinds = {"squared": of_squares, "squared_hinge": of_margins}
    return (kinds | dict.fromkeys(["poisson", "gamma"], of_means)).get(work.loss, of_classes)(work)


def liblinear(work):
    """The multicore build. -B 1 -R gives it an intercept that is not penalised."""
    methods = {("logistic", 0): 0, ("logistic", 1): 6, ("squared_hinge", 0): 2}
    method = methods.get((work.loss, work.l1_ratio))

    def fit(threads, tol):
        from liblinear import liblinearutil

        rows, fits = liblinearutil.problem(work.y, sparse.csr_matrix(work.X)), []
        for alpha in work.alphas:
            options = f"-q -s {method} -m {threads} -B 1 -R -c {1 / alpha} -e {tol}"
            model = liblinearutil.train(rows, options)
            x = np.ctypeslib.as_array(model.w, [work.X.shape[1] + 1])
            x = x * (1 if model.get_labels()[0] == 1 else -1)
            fits.append((x[:-1], x[-1]))
        return fits

    def compile_reader():
        from liblinear import liblinearutil

        liblinearutil.problem(np.arange(2), sparse.csr_matrix(np.eye(2)))

    if method is None or not (sparse.issparse(work.X) or work.loss == "squared_hinge"):
        return {}
    solvers = {"LIBLINEAR": partial(fit, CORES), "LIBLINEAR (1 thread)": partial(fit, 1)}
    solvers["LIBLINEAR"].compile = compile_reader
    return solvers


def sklearnex(work):
    """Intel's extension, which passes sparse data on to scikit-learn."""

    def classes(solver, tol):
        from sklearnex.linear_model import LogisticRegression

        model = LogisticRegression(solver=solver, tol=tol, max_iter=MANY // 10)
        return warm_path(model, work, lambda alpha: {"C": 1 / alpha})

    def ridge(_):
        from sklearnex.linear_model import Ridge

        return warm_path(Ridge(), work, lambda alpha: {"alpha": alpha})

    if work.l1_ratio or sparse.issparse(work.X):
        return {}
    if work.loss in ("logistic", "multinomial"):
        return {f"sklearnex {name}": partial(classes, name) for name in ("lbfgs", "newton-cg")}
    return {"sklearnex Ridge": ridge} if work.loss == "squared" else {}


def glum(work):
    families = {"logistic": "binomial", "squared": "normal", "poisson": "poisson", "gamma": "gamma"}

    def fit(tol):
        from glum import GeneralizedLinearRegressor

        model = GeneralizedLinearRegressor(
            family=families[work.loss], l1_ratio=work.l1_ratio, gradient_tol=tol, warm_start=True
        )
        return warm_path(model, work, lambda alpha: {"alpha": alpha / len(work.y)})

    is_narrow = work.X.shape[1] <= 3 * NARROW  # it forms a full Hessian
    return {"glum": fit} if is_narrow and work.loss in families else {}


def skglm(work):
    def fit(tol, work=work):
        from skglm import ElasticNet, SparseLogisticRegression

        kind = ElasticNet if work.loss == "squared" else SparseLogisticRegression
        model = kind(l1_ratio=work.l1_ratio, tol=tol, max_iter=1000, warm_start=True)
        X = work.X.tocsc() if sparse.issparse(work.X) else np.asfortranarray(work.X)
        return warm_path(model, replace(work, X=X), lambda alpha: {"alpha": alpha / len(work.y)})

    if not work.l1_ratio or work.loss not in ("squared", "logistic"):
        return {}
    X, y = np.random.default_rng(0).random((30, 5)), np.arange(30, dtype=work.y.dtype) % 2
    X = sparse.csr_matrix(X) if sparse.issparse(work.X) else X
    fit.compile = partial(fit, 1e-4, replace(work, X=X, y=y, alphas=(0.2, 0.1)))
    return {"skglm": fit}


def adelie(work):
    families = {"squared": "gaussian", "logistic": "binomial", "poisson": "poisson"}

    def fit(threads, tol):
        import adelie

        if sparse.issparse(work.X):
            X = adelie.matrix.sparse(work.X.tocsc(), n_threads=threads)
        else:
            X = np.asfortranarray(work.X)
        state = adelie.grpnet(
            X, getattr(adelie.glm, families[work.loss])(work.y.astype(work.X.dtype)),
            lmda_path=np.array(work.alphas) / len(work.y), alpha=work.l1_ratio, tol=tol,
            irls_tol=tol, early_exit=False, progress_bar=False, n_threads=threads,
        )  # fmt: skip
        return list(zip(state.betas.toarray(), state.intercepts, strict=True))

    if not work.l1_ratio or work.loss not in families:
        return {}
    threaded = {f"adelie ({CORES} threads)": partial(fit, CORES)} if len(work.y) > 10_000 else {}
    return {"adelie": partial(fit, 1)} | threaded


def installed(work):
    solvers = {}
    for library in [liblinear, adelie, scikit_learn, sklearnex, skglm, glum]:
        if library is scikit_learn or find_spec(library.__name__):
            solvers |= library(work)
    return solvers
