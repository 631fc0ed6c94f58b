"""Every public type opens whole: from each release's pickle, from a new one, and from a file."""

import io
import pickle
import pickletools
from functools import cache

import numpy as np
import pandas as pd
import pytest
import samples
from numpy.testing import assert_allclose

import fastgd as fg
from fastgd import linear_model
from fastgd._storage.state import FORMAT

pytestmark = [
    pytest.mark.skipif(pd.__version__ < "3", reason="the fixtures hold tables that pandas 3 wrote"),
    pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning"),  # kind gives n away
]
RELEASES = range(3, FORMAT + 1)
fresh, inputs = cache(samples.everything), cache(samples.estimators)


@cache
def released(number):
    return pickle.loads((samples.FOLDER / f"samples-{number}.pickle").read_bytes())


def loaded(content):
    return fg.load(io.BytesIO(content), trusted=True)


def through_file(model):
    return loaded(samples.saved(model))


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def assert_same(found, expected):
    for name, value in expected.items():
        if np.asarray(value).dtype.kind in "fiu":
            assert_allclose(found[name], value, rtol=1e-6, atol=1e-9, err_msg=name)
        else:
            assert np.array_equal(found[name], value), name


every_way = pytest.mark.parametrize("way", [lambda value: value, through_pickle, through_file])
every_source = pytest.mark.parametrize("source", [*RELEASES, "today"])


def stored(source):
    return fresh() if source == "today" else released(source)


@every_source
@every_way
def test_formula_fits_predict_and_print_as_they_did(source, way):
    for name, (fit, facts, _) in stored(source)["formulas"].items():
        assert_same(samples.formula_facts(name, way(fit)), facts)


def test_formula_fits_of_format_3_keep_their_rows():
    for name, (fit, _, facts) in released(3)["formulas"].items():
        if np.isnan(fit.coef).any():  # these then followed the order of the levels
            facts = {key: facts[key] for key in facts.keys() - {"margins", "anova"}}
        found, facts = samples.facts_from_rows(name, fit), dict(facts)
        if name == "splines":  # that release's one-sided differences were off in the seventh place
            assert_allclose(found["margins"], facts.pop("margins"), atol=1e-6)
        if name == "transforms":  # side has no effect, and that release tested its rounding error
            facts["margins"] = np.vstack([facts["margins"][:-1], [0, 0, np.nan, 0, 0]])
        assert_same(found, facts)


@every_source
@every_way
def test_estimators_predict_as_they_did(source, way):
    for name, (model, facts) in stored(source)["estimators"].items():
        opened, (_, X, given) = way(model), inputs()[name]
        assert_same(samples.estimator_facts(opened, X, given), facts)
        assert type(opened) is type(model) and repr(opened) == repr(model)


@every_source
@every_way
def test_streams_go_on_and_summaries_follow(source, way):
    models = {name: way(model) for name, (model, _) in stored(source)["estimators"].items()}
    text, data = inputs()["lazy stream"][1], samples.DATA
    assert models["lazy stream"].partial_fit(text[20:40], data.won[20:40]).coef_[0, 20:40].all()
    assert (
        models["table stream"].partial_fit(samples.MIXED, data.y).score(samples.MIXED, data.y) > 0
    )
    assert models["baselines"].summary(samples.MIXED, data.y).n_obs == 90
    assert models["ordered words"].summary(samples.MIXED, data.grade).names[-1] == "mid|high"
    with pytest.raises(ValueError, match="exposure"):
        models["exposure"].predict(samples.MIXED)


@pytest.mark.parametrize("number", range(4, FORMAT + 1))
def test_the_files_of_every_format_predict_as_they_did(number):
    stored = released(number)
    for name, (_, facts) in stored["estimators"].items():
        model = loaded(stored["files"][name])
        assert_same(samples.estimator_facts(model, *inputs()[name][1:]), facts)
    for name, (_, facts, _) in stored["formulas"].items():
        assert_same(samples.formula_facts(name, loaded(stored["formula files"][name])), facts)


@every_source
def test_reports_print_as_they_did(source):
    for report, text in stored(source)["reports"].values():
        assert repr(report) == repr(through_pickle(report)) == text


def test_an_old_model_with_a_baseline_refuses_a_new_level():
    with pytest.raises(ValueError, match="unseen in the fit: 'z'"):
        released(3)["estimators"]["baselines"][0].predict(samples.MIXED.assign(kind="z"))


def test_a_new_pickle_names_one_function_and_nothing_of_other_tables():
    import test_toolbox

    kept = fg.fit(
        "y ~ kind * bs(x, df=4)",
        samples.DATA.set_axis(list(map(str, range(90)))),
        "squared",
        keep_rows=True,
    )
    labelled = fg.LinearRegression(penalty_factor=pd.Series({"x": 2.0}))
    values = [kept, labelled, test_toolbox.functions(), test_toolbox.reports()]
    for group in ("formulas", "estimators", "reports"):
        values += [own[0] for own in fresh()[group].values()]
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(values)) if type(word) is str}
    packages = ("fastgd", "formulaic", "pyarrow", "pandas")
    assert {word for word in words if word.startswith(packages)} == {"fastgd._storage"}


def test_an_estimator_that_was_stored_beside_another_scikit_learn_can_be_refitted():
    X, y = samples.NUMBERS, samples.DATA.won
    model = linear_model.LogisticRegressionCV(Cs=3).fit(X, y)
    del model.Cs  # as if that version lacked it
    model.solver = "warn"  # as if its default had been about to change
    for opened in (through_pickle(model), through_file(model)):
        assert_allclose(opened.predict_proba(X), model.predict_proba(X))
        assert_allclose(opened.fit(X, y).coef_, type(model)().fit(X, y).coef_)
