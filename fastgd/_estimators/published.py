"""A `Model` as the attributes that scikit-learn's users read, and may assign."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.labels import cost_matrix
from .._design import Design
from .._model import Model
from .._model.links import Classes, Cumulative

# The model follows these, if the user gives them other values.
WATCHED = ("coef_", "intercept_", "classes_", "thresholds_", "feature_names_in_", "costs")
SHOWN = (*WATCHED[:-1], "n_features_in_", "ordered_classes_", "theta_", "delta_", "strengths_")


def publish(model: Model, attributes: dict[str, Any]) -> None:
    attributes.update(attributes_of(model))
    attributes["_model"] = model, tuple(map(attributes.get, WATCHED))


def attributes_of(model: Model) -> dict[str, Any]:
    design, link = model.design, model.link
    shown = {"coef_": model.coef, "intercept_": model.intercept, "n_features_in_": design.n_inputs}
    if design.names is not None:
        shown["feature_names_in_"] = np.array(design.names, dtype=object)
    if isinstance(link, Classes):
        shown["classes_"] = link.classes
    if isinstance(link, Cumulative):
        shown["thresholds_"] = link.thresholds
        shown["ordered_classes_"] = link.classes[np.argsort(link.ranks)]
    for name, value in model.estimated.items():
        shown[f"{name}_"] = value
    return shown


def follow(model: Model, attributes: dict[str, Any]) -> Model:
    """The model with the values that these attributes have now."""
    link, design, coef = model.link, model.design, attributes["coef_"]
    if design.own_terms is None:
        names = attributes.get("feature_names_in_")
        names = None if names is None else np.asarray(names).tolist()
        design = Design(np.shape(coef)[-1], names, design.labels)
    if isinstance(link, Cumulative):
        link = replace(link, thresholds=np.asarray(attributes["thresholds_"]))
    if isinstance(link, Classes):
        classes, costs = np.asarray(attributes["classes_"]), attributes.get("costs")
        costs = None if costs is None else cost_matrix(costs, classes, getattr(link, "ranks", None))
        link = replace(link, classes=classes, costs=costs)
    intercept = attributes.get("intercept_", 0.0)
    moments = model.all_moments if design.width == model.design.width else None
    model = replace(
        model, design=design, link=link, coef=coef, intercept=intercept, moments=moments
    )
    attributes["_model"] = model, tuple(map(attributes.get, WATCHED))
    return model
