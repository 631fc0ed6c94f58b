"""`save` and `load`."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import DATA
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import fastgd as fg
from fastgd._storage import restore

MIXED = DATA[["x", "kind", "band"]]
MODEL = fg.LogisticRegression().fit(MIXED, DATA.won)


class Mine(fg.LinearRegression):
    pass


def twice(values):
    return 2 * values


def packed(model=MODEL):
    fg.save(model, file := io.BytesIO())
    return file.getvalue()


def edited(change, model=MODEL, **members):
    old, file = zipfile.ZipFile(io.BytesIO(packed(model))), io.BytesIO()
    change(content := json.loads(old.read("model.json")))
    members = {name: old.read(name) for name in old.namelist()} | members
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in (members | {"model.json": json.dumps(content)}).items():
            new.writestr(name, data)
    return io.BytesIO(file.getvalue())


def test_a_file_is_json_and_arrays_with_no_rows():
    fit = fg.fit("y ~ x + kind", DATA, "squared", keep_rows=True)
    names = zipfile.ZipFile(io.BytesIO(data := packed(fit))).namelist()
    assert names[0] == "model.json" and all(name.endswith(".npy") for name in names[1:])
    assert all(DATA[name].to_numpy()[7].tobytes() not in data for name in "xy")
    with pytest.raises(ValueError, match="keep_rows=True"):
        fg.load(io.BytesIO(data)).residuals()
    assert pickle.loads(pickle.dumps(fit)).residuals().equals(fit.residuals())


def test_settings_that_are_tables_or_splitters_are_stored():
    settings = {
        "penalty_factor": pd.Series({"x": np.inf}),
        "cv": KFold(3, shuffle=True, random_state=1),
    }
    model = fg.LogisticRegressionCV(3, class_weight={"no": 2}, **settings).fit(MIXED, DATA.won)
    opened = fg.load(io.BytesIO(packed(model)))
    assert_allclose(opened.fit(MIXED, DATA.won).scores_, model.scores_)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda: fg.fit("y ~ twice(x)", DATA, "squared"), "'twice'"),
        (lambda: fg.LinearRegressionCV(2, scoring=lambda *_: 1).fit(MIXED, DATA.y), "scoring"),
        (lambda: fg.LinearRegression(), "fitted"),
        (lambda: Mine().fit(MIXED, DATA.y), "Mine"),
        (lambda: make_pipeline(MODEL), "Pipeline"),
    ],
)
def test_a_failed_save_names_its_cause_and_leaves_the_old_file(tmp_path, model, cause):
    fg.save(MODEL, path := tmp_path / "model.fastgd")
    with pytest.raises(ValueError, match=cause):
        fg.save(model(), path)
    assert path.read_bytes() == packed() and list(tmp_path.iterdir()) == [path]


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    fg.save(MODEL, path := tmp_path / "model.fastgd")
    before = path.read_bytes()

    def fail(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(OSError, match="No space"):
        fg.save(MODEL, str(path))
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_subclass_and_a_users_function_can_be_pickled():
    assert type(pickle.loads(pickle.dumps(Mine().fit(MIXED, DATA.y)))) is Mine
    fit = fg.fit("y ~ twice(x)", DATA, "squared")
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(DATA), fit.predict())


def test_any_changed_or_lost_byte_is_noticed_or_harmless():
    data, expected = packed(), MODEL.predict_proba(MIXED)
    for place in np.random.default_rng(0).integers(len(data), size=300):
        flipped = data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]
        for broken in flipped, data[:place]:
            try:
                assert np.array_equal(fg.load(io.BytesIO(broken)).predict_proba(MIXED), expected)
            except ValueError as error:
                assert "damaged" in str(error) or "oversized" in str(error)


def with_objects():
    np.save(file := io.BytesIO(), np.array([print], object), allow_pickle=True)
    return file.getvalue()


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (lambda: edited(lambda c: c.update(format=5)), "format 5 by a newer"),
        (lambda: edited(dict, padding=bytes(10**8)), "oversized"),
        (lambda: edited(lambda c: c["model"]["design"]["own_terms"].pop()), "damaged"),
        (lambda: edited(lambda c: c["model"].update(link={"kind": "Popen"})), "damaged"),
        (lambda: edited(lambda c: c.update(kind="Objective")), "damaged"),
        (lambda: edited(dict, **{"0.npy": with_objects()}), "damaged"),
        (lambda: io.BytesIO(pickle.dumps(MODEL)), "no model of fastgd"),
    ],
)
def test_a_bad_file_is_refused_by_its_kind(file, cause):
    with pytest.raises(ValueError, match=cause):
        fg.load(file())


def test_a_newer_pickle_is_refused():
    with pytest.raises(ValueError, match="Upgrade fastgd"):
        restore({"format": 5, "kind": "GLM"})


def test_only_a_plain_formula_opens_without_trust():
    limit = 3  # noqa: F841 (the formula names it)
    plain = (
        "y ~ bs(x, df=4) * side + np.log(size) + I((kind == 'a') & (size > limit)) + C(n % 2, Sum)"
    )
    fit = fg.fit(plain, DATA, "squared")
    assert_allclose(fg.load(io.BytesIO(packed(fit))).predict(DATA), fit.predict())
    data = packed(fit := fg.fit("y ~ gap.fillna(0)", DATA, "squared"))
    with pytest.raises(ValueError, match="trusted=True"):
        fg.load(io.BytesIO(data))
    assert_allclose(fg.load(io.BytesIO(data), trusted=True).predict(DATA), fit.predict())


@pytest.mark.parametrize(
    "change",
    [{"code": code} for code in ("open(`x`)", "np.load(`x`)", "`x`.to_csv('a')", "log(eval)")]
    + [{"modules": {"np": "this"}}],
)
def test_code_that_was_put_into_a_plain_formula_is_refused(change):
    def edit(content):
        content["model"]["design"]["own_terms"][0]["variable"].update(change)

    with pytest.raises(ValueError, match="trusted=True"):
        fg.load(edited(edit, fg.fit("y ~ np.exp(x)", DATA, "squared")))
