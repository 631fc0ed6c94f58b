"""`to_sklearn` on whole pipelines."""

import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import problem

import fastgd as fg

X, Y = problem("multinomial", spread=0)


def pipeline():
    lasso = SelectFromModel(fg.LinearRegression(12, l1_ratio=1), threshold=1e-9)
    return make_pipeline(StandardScaler(), lasso, make_pipeline(fg.LogisticRegressionCV(3)))


@pytest.mark.parametrize(
    "model",
    [
        pipeline(),
        make_pipeline(
            SelectFromModel(fg.LogisticRegression(9, l1_ratio=1)), fg.LogisticRegression()
        ),
        RFE(fg.LogisticRegression()),
        GridSearchCV(fg.LogisticRegression(), {"alpha": [1, 9]}),
        CalibratedClassifierCV(fg.LogisticRegression()),
        BaggingClassifier(fg.LogisticRegression(), 3),
        StackingClassifier([("a", fg.LogisticRegression())], fg.LogisticRegression(3)),
    ],
)
def test_every_step_is_swapped_and_the_original_is_kept(model):
    before = pickle.dumps(model.fit(X, Y))
    twin = fg.to_sklearn(model)
    assert b"fastgd" not in pickle.dumps(twin) and b"fastgd" in before
    assert_allclose(twin.predict_proba(X), model.predict_proba(X))
    assert b"fastgd" in pickle.dumps(model)


@pytest.mark.parametrize(
    "levels",
    [pd.cut(X[:, 0], 4), pd.to_datetime(Y + (X[:, 0] > 0), unit="D"), pd.to_timedelta(Y, "h")],
)
def test_intervals_and_dates_are_exported_as_categories(levels):
    table = pd.DataFrame({"x": X[:, 1], "g": pd.Categorical(levels)})
    model = pickle.loads(pickle.dumps(fg.LogisticRegression().fit(table, Y)))
    assert_allclose(model.to_sklearn().predict_proba(table), model.predict_proba(table))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_whole_pipeline_runs_in_onnx():
    # skl2onnx imports names that scikit-learn 1.10 has removed. `scripts/oldest` runs this.
    to_onnx = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx
    model, rows = pipeline().fit(X, Y), X.astype(np.float32)
    graph = to_onnx(fg.to_sklearn(model), rows[:1], options={"zipmap": False}, target_opset=19)
    session = import_module("onnxruntime").InferenceSession(graph.SerializeToString())
    assert_allclose(session.run(None, {"X": rows})[1], model.predict_proba(X), atol=1e-5)
