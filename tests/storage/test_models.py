"""Pickles. `python tests/storage/test_models.py` writes the fixture of a new format."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris

import fastgd as fg
from fastgd import linear_model
from fastgd._storage.state import FORMAT

FOLDER = Path(__file__).parent / "pickles"
X, Y = load_iris(return_X_y=True)
TABLE = pd.DataFrame({"length": X[:, 0], "kind": np.array(["a", "b", "c"])[np.arange(150) % 3]})


def fitted_models():
    solvers = [fg.GradientDescent(1e-5), fg.Accelerated(), fg.SGD(), fg.LBFGS(), fg.Newton()]
    return {
        "multinomial": fg.LogisticRegression().fit(X, load_iris().target_names[Y]),
        "ovr": fg.LogisticRegression(multi_class="ovr", l1_ratio=1).fit(X, Y),
        "ovo": fg.LogisticRegression(multi_class="ovo").fit(X, Y),
        "firth": fg.LogisticRegression(firth=True, costs=[[0, 1], [3, 0]]).fit(X, Y == 2),
        "table": fg.LogisticRegression(0).fit(TABLE, Y == 2),
        "stream": fg.LogisticRegression().partial_fit(X, Y, [0, 1, 2]),
        "squared": fg.LinearRegression().fit(X, Y),
        "absolute": fg.LinearRegression(loss="absolute").fit(X, Y),
        "logistic cv": fg.LogisticRegressionCV(3).fit(X, Y),
        "linear cv": fg.LinearRegressionCV(3).fit(X, Y),
        "counts": fg.GLM("negative_binomial").fit(X, np.arange(150) % 7 * Y),
        "glm cv": fg.GLMCV("gamma", 3).fit(X, Y + 1),
        "svm": fg.LinearSVC(l1_ratio=1, penalty_groups=[0, 0, 1, 1], standardize=True).fit(X, Y),
        "ordinal": fg.OrdinalRegression(1).fit(X, Y),
        "labels": fg.LogisticRegression().fit(X, np.column_stack([Y == 0, Y == 1])),
        "lasso": linear_model.Lasso(0.1).fit(X, np.column_stack([Y, -Y])),
    } | {
        type(solver).__name__: fg.LinearRegression(solver=solver, tol=0, max_iter=3).fit(X, Y)
        for solver in solvers
    }


def outputs(name, model):
    data = TABLE if name == "table" else X
    return model.predict(data), getattr(model, "predict_proba", model.predict)(data)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_models_of_every_format_open_and_predict_as_they_did(number):
    stored = pickle.loads((FOLDER / f"format-{number}.pickle").read_bytes())
    for name, (model, (labels, values)) in stored.items():
        now = outputs(name, model)
        assert_allclose(now[1], values, rtol=1e-12, atol=1e-14)
        if hasattr(model, "classes_"):
            assert_array_equal(now[0], labels)
        assert repr(clone(model)) == repr(model)
    assert stored["squared"][0].summary(X, Y).n_obs == 150
    assert stored["ovo"][0].result_[2].history.value[-1] == stored["ovo"][0].result_[2].value
    assert stored["stream"][0].partial_fit(X, Y).score(X, Y) > 0.8


def test_a_pickle_holds_no_training_data():
    model = fg.LogisticRegression().fit(np.tile(X, (100, 1)), np.tile(Y, 100))
    assert len(pickle.dumps(model)) < 4000


if __name__ == "__main__":
    models = {name: (model, outputs(name, model)) for name, model in fitted_models().items()}
    with open(FOLDER / f"format-{FORMAT}.pickle", "xb") as file:
        pickle.dump(models, file)
