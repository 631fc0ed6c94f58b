"""A model as scikit-learn's own."""

from operator import methodcaller
from typing import Any

import numpy as np
from sklearn import multiclass
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, LabelBinarizer, OneHotEncoder

from .._design import Design
from .._design.terms.levels import Levels
from .._design.terms.numbers import Number
from .._model import Model, links
from .._types import Matrix


def exported(model: Model, template: Any, n_iter: Any) -> Any:
    """`template` is an unfitted estimator of the class that holds the coefficients."""
    for needed in (key for key in model.sources if key not in ("y", "sample_weight", "groups")):
        raise ValueError(f"The model needs an {needed}, which scikit-learn's models cannot take.")
    for term in model.design.own_terms or ():
        if type(term) not in (Number, Levels) or term.takes_missing:
            raise ValueError(
                f"scikit-learn has no encoder that treats the column {term.name!r} as this model "
                "does. Impute missing values in a pipeline, and export a linear model."
            )
    link, x = model.link, _for_one_hot_columns(model)

    def holding(x: np.ndarray, **more: Any) -> Any:
        twin = (
            clone(template).fit([[0], [1]], [1, 1])
            if "power" in vars(template)
            else clone(template)
        )
        vars(twin).update(coef_=x[..., 1:].copy(), intercept_=x.T[0].copy(), **more)
        return _with_columns(twin, model.design, x.shape[-1] - 1)

    def classifier(x: Matrix, classes: Any) -> Any:
        return holding(x, classes_=np.array(classes), n_iter_=np.max(n_iter, keepdims=True).ravel())

    if isinstance(link, links.Mean):
        return _with_encoder(holding(x[0] if len(x) == 1 and link.is_flat else x), model.design)
    is_whole = isinstance(link, links.Softmax) or isinstance(template, RidgeClassifier)
    labels = np.eye(len(x), dtype=int) if isinstance(link, links.MultiLabel) else link.classes
    if is_whole:
        twin = classifier(x, link.classes)
        if isinstance(template, RidgeClassifier):
            twin._label_binarizer = LabelBinarizer(neg_label=-1).fit(labels)
    elif isinstance(link, links.OneVsOne):
        twin = multiclass.OneVsOneClassifier(template)
        twin.pairwise_indices_ = None
    else:
        twin = multiclass.OneVsRestClassifier(template)
        twin.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(labels)
    if not is_whole:
        twin.estimators_ = [classifier(row[None], [0, 1]) for row in x]
        twin.classes_ = link.classes.copy()
    twin = _with_encoder(_with_columns(twin, model.design, x.shape[1] - 1), model.design)
    return twin if link.costs is None else _with_costs(twin, link.costs)


def _with_columns(twin: Any, design: Design, count: int) -> Any:
    twin.n_features_in_ = count
    if design.names is not None and design.own_terms is None:
        twin.feature_names_in_ = np.array(design.names, dtype=object)
    return twin


def _as_encoded(term: Levels) -> tuple[list[Any], bool]:
    """Its levels as `OneHotEncoder` sees them, and whether that is as text, which they must be
    if they are intervals or dates, or mix text with numbers.
    """
    as_text = term.by_text or len({isinstance(level, str) for level in term.levels}) > 1
    return [str(level) for level in term.levels] if as_text else term.levels, as_text


def _for_one_hot_columns(model: Model) -> Matrix:
    """[b, w] with a weight for every level, sorted. A row of zeros then scores as an unseen one."""
    design, blocks = model.design, model.blocks
    if design.own_terms is None:
        return blocks
    pieces = np.hsplit(blocks, design.edges[:-1] + 1)
    for j, term in design.categories.items():
        own = np.insert(pieces[j + 1], [term.first] * term.has_baseline, 0, axis=1)
        unseen = np.nan_to_num(np.reshape(model.unseen_effect(j), (-1, 1)))
        pieces[0] = pieces[0] + unseen
        pieces[j + 1] = (own - unseen)[:, np.argsort(_as_encoded(term)[0])]
    return np.hstack(pieces)


def _with_encoder(twin: Any, design: Design) -> Any:
    """For a table with categories, a pipeline that first builds the one-hot columns."""
    if design.own_terms is None:
        return twin
    import pandas as pd

    steps, row = (
        [(f"x{j}", "passthrough", [j]) for j in range(design.n_inputs)],
        [0.0] * design.n_inputs,
    )
    for j, term in design.categories.items():
        (levels, as_text), unknown = (
            _as_encoded(term),
            "error" if term.unseen == "refused" else "ignore",
        )
        step = OneHotEncoder(categories=[sorted(levels)], handle_unknown=unknown)
        if as_text:
            step = make_pipeline(FunctionTransformer(methodcaller("map", str)), step)
        steps[j], row[j] = (f"x{j}", step, [j]), levels[0]
    example = pd.DataFrame([row], columns=design.labels or design.names)
    return make_pipeline(ColumnTransformer(steps).fit(example), twin)


def _with_costs(twin: Any, costs: Matrix) -> Any:
    false_alarm, miss = costs[0, 1] - costs[0, 0], costs[1, 0] - costs[1, 1]
    if len(costs) > 2 or min(false_alarm, miss) <= 0:
        raise ValueError(
            "scikit-learn has no model that predicts by these costs. Use set_params(costs=None), "
            "and apply the costs to the exported model's probabilities."
        )
    threshold = float(false_alarm / (false_alarm + miss))
    wrapper = FixedThresholdClassifier(twin, threshold=threshold, response_method="predict_proba")
    wrapper.estimator_ = twin
    return wrapper
