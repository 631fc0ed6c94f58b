"""What users store besides models. Run as a script, this writes a new format's fixture."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import LinearConstraint
from sklearn.datasets import load_iris

import fastgd as fg
from fastgd._storage.state import FORMAT

FOLDER = Path(__file__).parent / "pickles"
X, Y = (values[::3] for values in load_iris(return_X_y=True))
TABLE = pd.DataFrame({"length": X[:, 0], "kind": np.array(["a", "b", "c"])[np.arange(50) % 3]})
WEIGHTS, OFFSET = 1.0 + np.arange(50) % 2, np.sin(np.arange(50))


def functions():
    bowl = fg.quadratic(np.eye(5), np.ones(5))
    return {
        "logistic": fg.Objective(X, Y == 1, alpha=2, sample_weight=WEIGHTS, offset=OFFSET),
        "multinomial": fg.Objective(sparse.csr_array(X), Y, "multinomial", alpha=1, l1_ratio=0.5),
        "squared": fg.Objective(TABLE, Y, "squared", n_jobs=1),
        "absolute": fg.Objective(sparse.csc_array(X), Y, "absolute", fit_intercept=False),
        "sum": 2 * fg.Objective(X, Y, "squared") + fg.norm(1) + bowl.compose(2 * np.eye(5)),
        "atoms": fg.exp(bowl) - fg.log(fg.affine(np.ones(5), 9)) - fg.sqrt(20 - bowl),
        "kinks": fg.maximum(bowl, 1) + abs(fg.affine(np.ones(5))) + fg.softplus(bowl) ** 2,
        "python": fg.Function(np.linalg.norm) + bowl,
    }


def results():
    f, line = fg.quadratic([[2.0]], [-2.0]), LinearConstraint([1], 3)
    separated = fg.Objective(X, Y == 0)
    return {
        "converged": fg.minimize(f, constraints=line),
        "max_iter": fg.minimize(f, solver=fg.GradientDescent(0.01), max_iter=2),
        "max_iter, as asked": fg.minimize(f, solver=fg.GradientDescent(0.01), tol=0, max_iter=2),
        "unproven": fg.minimize(fg.Objective(X, Y, "absolute"), solver="gd", tol=1e-3),
        "unproven, on a grid": fg.minimize(f, solver=fg.GridSearch(3), bounds=(0, 5)),
        "diverged": fg.minimize(f, solver=fg.GradientDescent(5)),
        "no_minimum": fg.minimize(separated),
        "no_minimum, of a function": fg.minimize(fg.affine([1])),
        "no_minimum, uphill": fg.maximize(f, [3]),
        "infeasible": fg.minimize(f, constraints=line, bounds=(0, 1)),
        "stopped": fg.minimize(separated, callback=lambda at: True),
    }


def reports():
    model, seen = fg.LogisticRegression(0).fit(TABLE, Y == 1), []
    fg.minimize(fg.quadratic([[2.0]], [-2.0]), callback=seen.append)
    return {
        "summary": model.summary(TABLE, Y == 1),
        "evaluation": fg.evaluate(model, TABLE, Y == 1),
        "path": fg.path(fg.LinearRegression(l1_ratio=1), TABLE, Y, 4),
        "steps": fg.tune_step(fg.quadratic([[100.0]], [-100.0]), max_iter=3),
        "convexity": fg.check_convexity(fg.Function(lambda x: x[0] ** 3), (-1, 1)),
        "progress": seen[0],
        "grid": fg.GridSearch(7),
    }


def facts(f):
    x = np.linspace(0.1, 0.3, f._size)
    return x, f.value(x), f.gradient(x), fg.minimize(f).value, repr(f)


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request):
    return pickle.loads((FOLDER / f"objects-{request.param}.pickle").read_bytes())


def test_functions_keep_their_values_and_minima(stored):
    for name, (f, (x, value, gradient, least, text)) in stored["functions"].items():
        assert f.value(x) == pytest.approx(value, rel=1e-12)
        if name == "python":  # the last digits of finite differences depend on the processor
            assert_allclose(f.gradient(x), x / np.linalg.norm(x) + x + 1, rtol=1e-10)
        else:
            assert_allclose(f.gradient(x), gradient, rtol=1e-12)
        assert fg.minimize(f).value == pytest.approx(least, rel=1e-8)
        assert repr(f) == text


def test_results_keep_their_history(stored):
    for name, result in stored["results"].items():
        assert isinstance(result, fg.Result)
        assert result.converged == (name == "converged")
        assert result.status is fg.Status(name.partition(",")[0])
        assert result.history.value[-1] == result.value


def test_reports_print_and_draw_as_they_did(stored):
    reports = {name: report for name, (report, _) in stored["reports"].items()}
    for name in ("summary", "evaluation", "steps", "grid"):
        assert repr(reports[name]) == stored["reports"][name][1]
    assert reports["summary"].to_pandas().index[1] == "length"
    assert reports["path"].names == ["length", "kind[a]", "kind[b]", "kind[c]"]
    assert not reports["convexity"].convex and reports["progress"].n_iter == 1
    assert fg.plot.path(reports["path"]).lines and len(reports["evaluation"].plot()) == 3
    pyplot.close("all")


if __name__ == "__main__":
    objects = {
        "functions": {name: (f, facts(f)) for name, f in functions().items()},
        "results": results(),
        "reports": {name: (report, repr(report)) for name, report in reports().items()},
    }
    with open(FOLDER / f"objects-{FORMAT}.pickle", "xb") as file:
        pickle.dump(objects, file)
