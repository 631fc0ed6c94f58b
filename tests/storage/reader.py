"""Scores a saved model from what docs/storing.md says of the file. It does not use fastgd."""

import io
import json
import math
import re
import zipfile
from functools import reduce

import numpy as np
from scipy import sparse, special
from scipy.interpolate import BSpline

PROBABILITIES = {
    "Logistic": special.expit,
    "Probit": special.ndtr,
    "Cloglog": lambda z: 1 - np.exp(-np.exp(z)),
}


def read(file):
    def value(found):
        if found.get("kind") == "array":
            return np.load(io.BytesIO(archive.read(found["file"])))
        if found.get("kind") == "csr":
            arrays = found["data"], found["indices"], found["indptr"]
            return sparse.csr_array(arrays, found["shape"]).toarray()
        return tuple(found["items"]) if found.get("kind") in ("tuple", "objects") else found

    with zipfile.ZipFile(file) as archive:
        return json.loads(archive.read("model.json"), object_hook=value)["model"]


def value_of(variable, row):
    if not isinstance(variable, dict):
        return row[variable]
    if variable["kind"] == "Cross":
        return tuple(value_of(part, row) for part in variable["parts"])
    code = re.sub("`(.*?)`", r"row['\1']", variable["code"])
    return eval(code, {"row": row, "log": math.log, "I": float})


def position(term, row):
    if term["kind"] == "Pair":
        return term["cells"][tuple(position(side, row) for side in term["sides"])]
    x = value_of(term["variable"], row)
    if term["kind"] == "Binned":
        return -1 if x is None else sum(term["edges"] <= x)
    return levels.index(x) if x in (levels := term["listed"]["levels"]) else -1


def columns(term, row, means=None):
    if (kind := term["kind"]) in ("Binned", "Grouped", "Pair"):
        return term["basis"][position(term, row)] if term["basis"].size else []
    if kind == "Interaction":
        each = ([columns(own, row) for own in terms[::-1]] for terms in term["products"])
        return term["scale"] * np.concatenate([reduce(np.kron, factors) for factors in each])
    x = value_of(term["variable"], row)
    if kind in ("Number", "Offset"):
        return [x]
    if kind in ("Filled", "Line"):
        own = term["means"] if x is None else columns(term["term"], row)
        return [*own, *[x is None] * term["has_indicator"]]
    if kind in ("NaturalSpline", "Smooth"):
        knots, count = term.get("knots"), len(term["mixing"])
        if kind == "Smooth":
            knots = term["ends"][0] + np.ptp(term["ends"]) / (count - 3) * np.arange(-3, count + 1)
        spline, inside = BSpline(knots, term["mixing"], 3), np.clip(x, knots[3], knots[-4])
        return spline(inside) + spline(inside, 1) * (x - inside)
    marks = np.array([x == level for level in term["levels"]], float)
    if kind == "Contrasts" and term["has_baseline"]:
        return marks @ term["coding"]
    own = np.delete(marks, [term["first"]] * term["has_baseline"])
    if marks.any() or term["unseen"] in ("zero", "expected"):
        return own
    return means[: len(own)] if term["unseen"] == "average" else own * np.nan


def scores(model, row):
    """Of a dict, with None for a missing value."""
    design, x = model["design"], []
    row = row | {j: row[name] for j, name in enumerate(design["names"])}
    for term in design["own_terms"] or ():
        x += [*columns(term, row, model["moments"][0, len(x) :])]
    x = x if design["own_terms"] else [row[j] for j in range(len(design["names"]))]
    z = np.ravel(model["coef"] @ np.array(x, float) + model["intercept"])
    if "exposure" in model["sources"]:
        z += math.log(row[model["sources"]["exposure"]])
    return z


def predict(model, rows):
    """The mean or the probabilities of each."""
    found = np.array([scores(model, row) for row in rows])
    if model["link"]["kind"] != "WithinSets":
        return [linked(model["link"], z) for z in found]
    (sets,) = (term for term in model["design"]["own_terms"] if term["kind"] == "Absorbed")
    keys, powers = [value_of(sets["variable"], row) for row in rows], np.exp(found[:, 0])
    return powers / [powers[[key == own for key in keys]].sum() for own in keys]


def linked(link, z):
    if link["kind"] == "Mean":
        loss = link["loss"]["kind"]
        is_score = loss in ("Squared", "Huber", "Absolute", "Quantile")
        return z[0] if is_score else PROBABILITIES.get(loss, np.exp)(z[0])
    if link["kind"] == "Cumulative":
        below = PROBABILITIES[link["binary"]["kind"]](link["thresholds"] - z)
        return np.diff([0, *below, 1])[link["ranks"]]
    if link["kind"] == "OneVsRest":
        return special.expit(z) / special.expit(z).sum()
    return special.softmax(z if len(z) > 1 else [0, z[0]])
