"""A reader that knows only the manual gets a saved model's predictions."""

import io

import numpy as np
import pandas as pd
import pytest
import reader
from numpy.testing import assert_allclose

import fastgd as fg

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.uniform(18, 80, 400),
        "city": RNG.choice(["Oslo", "Lima", "Pune"], 400),
        "years": RNG.integers(1, 5, 400),
    }
)
Y = np.digitize(np.sin(X.age / 9) + (X.city == "Oslo") + RNG.normal(size=400), [0, 1])
WORDS = pd.Categorical.from_codes(Y, ["low", "mid", "high"], ordered=True)
GAPS = X.assign(age=X.age.mask(X.index % 7 == 0), city=X.city.mask(X.index % 9 == 0))
UNSEEN, WHOLE = X.assign(city=X.city.mask(X.index % 5 == 0, "Rome")), X.assign(y=Y)
NUMBERS, FAR = X[["age", "years"]], X.assign(age=X.age * 2 - 40)
TRIPS = X.assign(trip=X.index // 4, y=X.index % 4 == 0)
CASES = {
    "two classes": lambda: (fg.LogisticRegression().fit(X, Y > 0), UNSEEN),
    "baselines": lambda: (fg.LogisticRegression(0).fit(X, WORDS), UNSEEN),
    "ovr": lambda: (fg.LogisticRegression(multi_class="ovr").fit(NUMBERS, Y).sparsify(), NUMBERS),
    "ordered": lambda: (fg.OrdinalRegression(link="probit").fit(X, WORDS), X),
    "exposure": lambda: (fg.GLM().fit(X, Y, exposure="years"), X),
    "gaps": lambda: (fg.LinearRegression(loss="huber", missing="indicator").fit(GAPS, Y), GAPS),
    "additive": lambda: (
        fg.AdditiveClassifier({"years": "linear"}, interactions=[("age", "city")]).fit(GAPS, Y),
        pd.concat([GAPS[:20], UNSEEN]),
    ),
    "formula": lambda: (
        fg.fit("y ~ C(city, Sum) * ns(age, 3) + log(years)", WHOLE, "squared"),
        FAR,
    ),
    "absorbed": lambda: (fg.fit("y ~ offset(I(age / 99)) + age | city:years", WHOLE, "poisson"), X),
    "choices": lambda: (fg.fit("y ~ age + city | trip", TRIPS, "conditional_logit"), TRIPS),
    "smooth": lambda: (
        fg.fit("y ~ s(age) + (1 | city)", WHOLE, "squared"),
        FAR.assign(city=UNSEEN.city),
    ),
}


@pytest.mark.filterwarnings("ignore:.*unseen")
@pytest.mark.parametrize("case", CASES)
def test_the_manual_is_enough_to_score_a_file(case):
    model, rows = CASES[case]()
    fg.save(model, file := io.BytesIO())
    stored, rows = reader.read(file), rows[:40]
    dicts = rows.astype(object).where(rows.notna(), None).to_dict("records")
    expected = getattr(model, "predict_proba", model.predict)(rows)
    assert_allclose(reader.predict(stored, dicts), expected, 1e-9)
