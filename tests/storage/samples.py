"""One of each public type that can be stored, and the facts that it must keep.

`python tests/storage/samples.py N` writes the fixture of format N, with the release that has it.
"""

import io
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, special  # noqa: F401 (a formula names it)

import fastgd as fg
from fastgd import linear_model

FOLDER = Path(__file__).parent / "pickles"
CUTS = [0.5]


def table(n=90):
    """It needs no random generator, whose stream may change."""
    i = np.arange(n)
    x, size, noise = np.sin(1.7 * i), 1 + i * 37 % 41 / 5, np.sin(12.9898 * i) * 43758.5453 % 1
    kind, side = np.array(["b", "c", "a"], object)[i * 7 % 3], np.array(["u", "v"])[i // 5 % 2]
    z = x + np.log(size) / 2 - (kind == "b") + 4 * (noise - 0.5)
    columns = {"x": x, "size": size, "kind": kind, "side": side, "firm": i // 9, "y": z}
    return pd.DataFrame(columns, index=i + 100).assign(
        years=0.5 + i % 4 / 2,
        n=1 + i % 3,
        flag=i % 7 < 3,
        chosen=i % 9 == i // 9 % 7,
        count=np.floor(np.exp(z)),
        won=np.where(z > 0.4, "yes", "no"),
        grade=pd.cut(z, [-99, 0, 1, 99], labels=["low", "mid", "high"]),
        band=pd.cut(size, [0, 4, 99]),
        gap=np.where(i % 10 == 3, np.nan, np.cos(i)),
        **{"cost $": np.exp(z), "a b": np.cos(3.0 * i)},
    )


DATA = table()
NEW = DATA[20:50:4]
MIXED, NUMBERS = DATA[["x", "kind", "band", "n"]], DATA[["x", "size"]]


def formula_fits():
    frequency = {"weights": "n", "weight_kind": "frequency"}
    weighted = fg.LogisticRegression(0, class_weight={"yes": 2, "no": 1})
    calls = {
        "plain": ("won ~ x + kind", "logistic", {}),
        "splines": ("y ~ bs(size, df=4) + cr(x, df=3, constraints='center') + poly(years, 2)",
                    "squared", {}),
        "transforms": ("log(`cost $`) ~ scale(x) + center(`a b`):side + np.log(size) + flag",
                       "squared", {}),
        "contrasts": ("y ~ C(kind, Sum) + C(n, contr.helmert) + C(side, Treatment('v')) * x",
                      "squared", {}),
        "interactions": ("count ~ kind:side + band * x", "poisson", {"exposure": "years"}),
        "no intercept": ("y ~ 0 + kind + C(n) + x", "squared", {"cov": "HC3"}),
        "aliased": ("y ~ C(firm) + I(firm > 4) + x + I(2 * x) + gap", "squared", {}),
        "absorb": ("y ~ x + kind", "squared", {"absorb": "firm"}),
        "absorb, counts": ("count ~ x", "poisson", {"absorb": "firm", "cov": "robust"}),
        "absorb two": ("y ~ x | firm + kind^side", "squared", {"cov": "robust", "groups": "firm"}),
        "absorb, matched": ("chosen ~ x + size | firm", "conditional_logit", {}),
        "frequency weights": ("won ~ x * side", "probit", frequency),
        "precision weights": ("y ~ x", "squared", {"weights": "years", "weight_kind": "precision"}),
        "clusters": ("y ~ x", "squared", {"cov": "robust", "groups": "firm", "level": 0.9}),
        "smooths": ("won ~ s(size, k=6) + x + (1 | firm)", "logistic", {}),
        "gaps": ("y ~ gap + kind", "squared", {"missing": "indicator"}),
        "offset": ("count ~ x", "negative_binomial", {"offset": "a b"}),
        "classes": ("grade ~ x + kind", "multinomial", {"reference": "mid"}),
        "ordered": ("grade ~ x + kind", "ordinal", {}),
        "quantile": ("y ~ x", fg.LinearRegression(loss="quantile", quantile=0.7), {}),
        "firth": ("won ~ x", fg.LogisticRegression(firth=True), {"interval": "profile"}),
        "class weights": ("won ~ x", weighted, {}),
        "the caller's names": ("y ~ special.expit(x) + I(years * CUTS[0])", "squared", {}),
    }  # fmt: skip
    return {
        name: fg.fit(formula, DATA, model, **options)
        for name, (formula, model, options) in calls.items()
    }


def formula_facts(name, fit):
    facts = {"text": repr(fit), "cov": fit.cov, "names": fit.names, "new": fit.predict(NEW)}
    facts |= {"coef_": fit.model.coef_, "coef_names_": list(fit.model.coef_names_)}
    facts |= {"test": tuple(fit.test(fit.names[-1]))}
    if "absorb" not in name:
        facts["limits"] = fit.predict(NEW, "confidence").to_numpy()
    return facts


def facts_from_rows(name, fit):
    facts = {"fitted": fit.predict(), "residuals": fit.residuals()}
    if name not in ("aliased", "absorb, counts", "absorb, matched", "offset"):
        facts |= {"margins": fit.margins().to_pandas().to_numpy(), "anova": fit.anova().to_numpy()}
    return facts if name in ("quantile", "absorb, matched") else facts | {"leverage": fit.leverage}


def estimators():
    """Each with its X, and with what its predictions need."""
    y, won, count, none = DATA.y, DATA.won, DATA["count"], {}
    numbered, text = pd.DataFrame(NUMBERS.to_numpy()), sparse.eye_array(90, 5000, format="csr")
    absent = np.where(DATA.grade == "mid", 0.0, 1.0)
    years, offset = {"exposure": DATA.years.to_numpy()}, {"offset": DATA.x.to_numpy()}
    stream = fg.LogisticRegression().partial_fit(text[:20], won[:20], ["no", "yes"])
    models = {
        "levels": (fg.LogisticRegression().fit(MIXED, won), MIXED, none),
        "baselines": (fg.LinearRegression().fit(MIXED, y), MIXED, none),
        "numbered": (fg.LinearRegression(bounds=(0, None)).fit(numbered, y), numbered, none),
        "exposure": (fg.GLM().fit(MIXED, count, **years), MIXED, years),
        "offset": (fg.LogisticRegression().fit(NUMBERS, won, **offset), NUMBERS, offset),
        "ordered words": (fg.OrdinalRegression(link="probit").fit(MIXED, DATA.grade), MIXED, none),
        "absent class": (fg.LogisticRegression().fit(NUMBERS, DATA.grade, absent), NUMBERS, none),
        "huber": (fg.LinearRegression(loss="huber").fit(NUMBERS, y), NUMBERS, none),
        "targets": (fg.GLM("negative_binomial").fit(MIXED, np.c_[count, count**2]), MIXED, none),
        "sparsified": (
            fg.LogisticRegression(3, l1_ratio=1).fit(MIXED, won).sparsify(), MIXED, none
        ),
        "lazy stream": (stream, text, none),
        "table stream": (fg.LinearRegression(1).partial_fit(MIXED, y), MIXED, none),
    }  # fmt: skip
    gappy, kinds = DATA[["x", "gap", "size", "kind", "grade"]], {"x": "linear", "size": "bins"}
    own = {"monotonic_cst": {"grade": 1}, "interactions": [("gap", "kind")]}
    models["gaps"] = fg.LinearRegression(missing="indicator").fit(gappy, y), gappy, none
    models["additive"] = fg.AdditiveRegressor("gaussian", kinds, **own).fit(gappy, y), gappy, none
    models["additive classes"] = fg.AdditiveClassifier().fit(NUMBERS, DATA.grade), NUMBERS, none
    models["forgetful"] = fg.GLM(alpha=1, half_life=50).partial_fit(MIXED, count), MIXED, none
    for name in linear_model.__all__:
        target = won if "Logistic" in name or "Classifier" in name else DATA["cost $"]
        models[name] = getattr(linear_model, name)().fit(NUMBERS, target), NUMBERS, none
    return models


def estimator_facts(model, X, given):
    facts = {"predict": model.predict(X, **given), "names": list(model.coef_names_)}
    if hasattr(model, "predict_proba"):
        order = np.argsort(model.classes_)
        facts["probabilities"] = model.predict_proba(X, **given)[:, order]
    return facts


def reports():
    fit = fg.fit("grade ~ x + kind", DATA, "multinomial")
    plain = fg.fit("y ~ x + kind", DATA, "squared")
    many = fg.fit_many(fg.LinearRegression(), NUMBERS, DATA.y, groups=DATA.side)
    return {
        "fits": many,
        "margins": fit.margins(),
        "test": fit.test("kind"),
        "contrast": plain.contrast({"x": 1, "kind[b]": -1}),
        "comparison": fg.compare([plain, fg.fit("y ~ x | firm", DATA, "squared")]),
        "summary": fg.LinearRegression().fit(MIXED, DATA.y).summary(MIXED, DATA.y),
        "status": fg.Status.CONVERGED,
        "unfitted": fg.GLMCV("gamma", l1_ratios=[0.5, 1], solver=fg.Newton()),
        "objective": fg.Objective(MIXED, DATA["count"], "tweedie", power=1.2, alpha=1),
    }


def saved(model):
    fg.save(model, file := io.BytesIO())
    return file.getvalue()


def everything():
    with warnings.catch_warnings(action="ignore"):
        fits, models = formula_fits(), estimators()
        return {
            "formulas": {
                name: (fit, formula_facts(name, fit), facts_from_rows(name, fit))
                for name, fit in fits.items()
            },
            "estimators": {name: (own[0], estimator_facts(*own)) for name, own in models.items()},
            "files": {name: saved(own[0]) for name, own in models.items()},
            "formula files": {name: saved(fit) for name, fit in fits.items()},
            "reports": {name: (report, repr(report)) for name, report in reports().items()},
        }


if __name__ == "__main__":
    stored = pickle.dumps(everything())
    with open(FOLDER / f"samples-{sys.argv[1]}.pickle", "xb") as file:
        file.write(stored)
