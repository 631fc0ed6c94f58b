import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris, make_moons
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from support import problem, with_checks

import fastgd as fg

IRIS = load_iris(return_X_y=True)
CANCER = load_breast_cancer(return_X_y=True)


# The checks fit constant columns and more columns than rows, which rightly warns.
@pytest.mark.filterwarnings("ignore:.*(collinear|depend|constant|least populated)")
@with_checks(
    [
        fg.LogisticRegression(),
        fg.LogisticRegression(l1_ratio=0.5),
        fg.LogisticRegression(multi_class="ovr"),
        fg.LogisticRegression(multi_class="ovo"),
        fg.LinearRegression(),
        fg.LinearRegression(alpha=0.1, l1_ratio=1.0),
        fg.LogisticRegressionCV(alphas=5, cv=3),
        fg.LinearRegressionCV(alphas=5, cv=3),
        fg.LinearRegression(0.1, loss="quantile", quantile=0.45),
        fg.LinearRegression(loss="huber"),
        fg.LinearRegressionCV(5, cv=3, l1_ratios=[1], standardize=True, penalty_groups="columns"),
        fg.GLM(alpha=0.1),
        fg.GLM("gamma", 0.1),
        fg.GLM("tweedie", 0.1),
        fg.GLM("negative_binomial", 0.1, theta=2.0),
        fg.GLMCV(alphas=5, cv=3),
        fg.LinearSVC(),
        fg.OrdinalRegression(0.1),
        fg.LogisticRegression(missing="indicator"),
        fg.AdditiveClassifier(),
        fg.AdditiveRegressor(),
    ],
    expected_failed_checks=lambda estimator: (
        {"check_classifiers_classes": "Words have no order."}
        if isinstance(estimator, fg.OrdinalRegression)
        else {}
    ),
)
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"C": 4.0}, {"alpha": 0.25}),
        ({"C": 2, "penalty": "l2", "l1_ratio": None, "dual": True}, {"alpha": 0.5}),
        ({"penalty": "l1", "solver": "saga", "max_iter": 100}, {"l1_ratio": 1}),
        ({"alpha": "l1", "C": 0.5}, {"alpha": 2, "l1_ratio": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None, "C": 3}, {"alpha": 0}),
        ({"C": np.inf, "solver": "newton-cholesky"}, {"alpha": 0}),
        ({"solver": "liblinear", "intercept_scaling": 9}, {"multi_class": "ovr"}),
        ({"multi_class": "auto", "solver": "newton-cg"}, {}),
    ],
)
def test_old_spellings_mean_the_new_ones(old, new):
    X, y = IRIS[0][:, 1:2], IRIS[1]
    models = [fg.LogisticRegression(**options).fit(X, y) for options in (old, new)]
    assert_array_equal(models[0].coef_, models[1].coef_)


def test_c_and_alpha_together_are_refused():
    with pytest.raises(ValueError, match="alpha or C"):
        fg.LogisticRegression(alpha=1.0, C=1.0).fit(*IRIS)


@pytest.mark.parametrize("data", [IRIS, CANCER])
def test_default_model_is_scikit_learns(data):
    ours = fg.LogisticRegression().fit(*data)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(*data)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    assert_allclose(ours.predict_proba(data[0]), theirs.predict_proba(data[0]), atol=1e-7)
    for name in ("coef_", "intercept_", "classes_", "n_iter_"):
        assert getattr(ours, name).shape == getattr(theirs, name).shape


def test_grid_search_over_a_pipeline_picks_what_it_picks_for_scikit_learn():
    def best(model):
        pipeline = make_pipeline(StandardScaler(), model)
        grid = {"logisticregression__class_weight": [{0: 9, 1: 1}, None, {0: 1, 1: 9}]}
        return GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(*CANCER).best_score_

    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10)
    assert best(fg.LogisticRegression()) == pytest.approx(best(peer), rel=1e-6)


def test_calibration_and_selection_wrappers_work():
    assert CalibratedClassifierCV(fg.LogisticRegression()).fit(*CANCER).score(*CANCER) > 0.94
    lasso = fg.LogisticRegression(alpha=10, l1_ratio=1)
    selector = SelectFromModel(lasso, threshold=1e-12).fit(*CANCER)
    assert_array_equal(selector.get_support(), lasso.fit(*CANCER).coef_[0] != 0)


def test_metadata_is_routed_to_fit():
    X, y = CANCER
    rng = np.random.default_rng(0)
    extra = {"sample_weight": rng.random(len(y)), "offset": rng.normal(size=len(y))}
    with sklearn.config_context(enable_metadata_routing=True):
        model = fg.LogisticRegression().set_fit_request(sample_weight=True, offset=True)
        out = cross_validate(
            model.set_score_request(sample_weight=False, offset=True), X, y, cv=GroupKFold(2),
            params={**extra, "groups": np.arange(len(y)) % 7},
            return_estimator=True, return_indices=True,
        )  # fmt: skip
        with pytest.raises(ValueError, match="offset"):
            model = fg.LogisticRegression().set_fit_request(offset=True)
            cross_validate(model, X, y, params={"offset": extra["offset"]})
    rows = out["indices"]["train"][0]
    direct = fg.LogisticRegression().fit(X[rows], y[rows], **{k: v[rows] for k, v in extra.items()})
    assert_array_equal(out["estimator"][0].coef_, direct.coef_)


def test_raw_degree_five_features_converge():
    X, y = make_moons(500, noise=0.25, random_state=0)
    X = 30 * X + 100
    pipeline = make_pipeline(PolynomialFeatures(5, include_bias=False), fg.LogisticRegression())
    assert pipeline.fit(X, y).score(X, y) > 0.92
    assert pipeline[-1].result_.converged


def test_coefficients_that_were_set_by_hand_predict():
    model = fg.LogisticRegression()
    model.coef_, model.intercept_ = np.log([[3.0, 1.0]]), np.zeros(1)
    model.classes_ = np.array(["no", "yes"])
    assert_allclose(model.predict_proba([[1, 5]]), [[0.25, 0.75]])
    assert model.predict([[-1, 5]]).tolist() == ["no"]


def test_a_subclasss_decision_function_is_used():
    class Contrary(fg.LogisticRegression):
        def decision_function(self, X):
            return -super().decision_function(X)

    X, y = problem()
    plain, contrary = fg.LogisticRegression().fit(X, y), Contrary().fit(X, y)
    assert (contrary.predict(X) != plain.predict(X)).all()
    assert_allclose(contrary.predict_proba(X), plain.predict_proba(X)[:, ::-1])


def test_auto_is_not_advised_to_use_auto():
    with pytest.warns(match="Raise max_iter, or loosen tol"):
        fg.LogisticRegression(max_iter=1).fit(*problem())


@pytest.mark.parametrize("scheme", ["multinomial", "ovr", "ovo"])
@pytest.mark.parametrize("classes", [3, 4])
def test_a_class_of_no_weight_stays_with_no_probability(scheme, classes):
    X, y = problem("multinomial", classes=classes)
    model = fg.LogisticRegression(multi_class=scheme, warm_start=True).fit(X, y).fit(X, y, y != 1)
    others = fg.LogisticRegression(multi_class=scheme).fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == list(range(classes))
    assert model.predict_proba(X)[:, 1].max() < (1e-3 if scheme == "ovo" else 1e-12)
    if scheme != "ovo":  # whose coupling weighs every pair
        assert_allclose(np.delete(model.predict_proba(X), 1, 1), others.predict_proba(X), atol=1e-6)
    assert_array_equal(model.predict(X), others.predict(X))


@pytest.mark.filterwarnings("ignore::fastgd.SeparationWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_bagging_works_with_a_class_that_some_samples_lack(classes):
    X, y = problem()
    y = y * (classes == 3)
    y[0] = 2
    bag = BaggingClassifier(fg.LogisticRegression(), 30, oob_score=True, random_state=0).fit(X, y)
    assert bag.oob_score_ > 0.6 and bag.predict_proba(X).shape == (200, classes)


@pytest.mark.parametrize("C", [1.0, 2])
def test_scikit_learns_own_parameters_can_be_passed_on(C):
    given = linear_model.LogisticRegression(C=C).get_params() | {"alpha": 1.0}  # as from 1.10
    model = fg.LogisticRegression(**given).fit(*IRIS)
    assert model.solver_ == given["solver"]
    assert model.result_.value == pytest.approx(
        fg.LogisticRegression(1 / C).fit(*IRIS).result_.value, 1e-4
    )


def test_callbacks_see_each_iteration_and_may_stop_the_fit():
    class Third(pytest.importorskip("sklearn.callback").FitCallback):
        def __init__(self):
            self.scores, self.ends = [], 0

        def setup(self, estimator, context): ...

        def on_fit_task_begin(self, estimator, context): ...

        def on_fit_task_end(self, estimator, context, *, X, y, fitted_estimator):
            self.scores.append(fitted_estimator.score(X, y))
            return len(self.scores) == 3

        def teardown(self, estimator, context):
            self.ends += 1

    model = fg.LogisticRegression().set_callbacks(third := Third()).fit(*CANCER)
    assert model.result_.status == "stopped" and model.n_iter_ == 3 and third.ends == 1
    assert third.scores[0] < third.scores[2] == third.scores[3] == model.score(*CANCER)


def test_a_selector_on_categories_is_told_how_to_work():
    X, y = problem(d=2, spread=0)
    table = pd.DataFrame({"g": np.array(list("abc"))[y + (X[:, 1] > 1)], "x": X[:, 0]})
    with pytest.raises(ValueError, match="importance_getter='feature_importances_'"):
        SelectFromModel(fg.LogisticRegression()).fit(table, y)
    selector = SelectFromModel(fg.LogisticRegression(), importance_getter="feature_importances_")
    assert selector.fit(table, y).get_feature_names_out().tolist() == ["g"]
