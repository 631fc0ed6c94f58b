"""`compare`, margins by group, contrasts and HC2, against statsmodels and fits to each group."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fixest_cases import table
from numpy.testing import assert_allclose

import fastgd as fg

DATA = table("panel").assign(side=lambda d: np.where(d.firm % 3, "left", "right"))
DATA.index = 5000 - DATA.index


def test_hc2_and_contrasts_are_statsmodels():
    fit = fg.fit("y ~ x + u + t", DATA[:40], "squared", cov="HC2", level=0.9)
    other = smf.ols("y ~ x + u + t", DATA[:40]).fit(cov_type="HC2", use_t=True)
    assert_allclose([fit.std_err, fit.p_value], [other.bse, other.pvalues])
    L = np.array([[0, 1, -1, 0], [1, 0, 2, 3]])
    both, theirs = pickle.loads(pickle.dumps(fit.contrast(L, [0, 1]))), other.t_test(L)
    assert_allclose([both.estimate, both.std_err], [theirs.effect, theirs.sd])
    assert_allclose(both.conf_int, theirs.conf_int(0.1))
    assert both.p_value == pytest.approx(other.f_test((L, [0, 1])).pvalue) and len(both) == 3
    one = fit.contrast({"x": 1, "u": -1})
    assert_allclose([one.estimate, *one.conf_int], [both.estimate[0], *both.conf_int[0]])


@pytest.mark.parametrize(("y", "model"), [("b", "logistic"), ("I(c.clip(0, 2))", "multinomial")])
def test_margins_by_group_are_those_of_a_fit_to_each(y, model):
    data = DATA.assign(x=DATA.x.where(DATA.t > 0.6), flag=DATA.u > 0)
    fit = fg.fit(f"{y} ~ side * (x + flag)", data, model)
    found = fit.margins(by="side").to_pandas()
    for side, rows in data.groupby("side"):
        own = fg.fit(f"{y} ~ x + flag", rows, model).margins().to_pandas()
        assert_allclose(found.loc[side].loc[own.index], own, rtol=1e-5)
    for by in (data.side, data.side.to_numpy(), data.side.sort_index()):
        assert_allclose(fit.margins(by=by).to_pandas(), found)
    with pytest.raises(ValueError, match=r"by=data\['year'\]"):
        fit.margins(by="year")


def test_a_comparison_has_each_fits_numbers():
    first = fg.fit("y ~ x", DATA, "squared")
    second = fg.fit("c ~ u + x + state | firm", DATA, "poisson", cov="robust", groups="firm")
    cells = fg.compare({"OLS": first, "counts": second}, digits=4).to_pandas()
    below = cells.iloc[cells.index.tolist().index("x") + 1].tolist()
    assert cells.loc["x"].tolist() == [f"{first.coef[1]:.4f}***", f"{second.coef[1]:.4f}***"]
    assert below == [f"({first.std_err[1]:.4f})", f"({second.std_err[1]:.4f})"]
    assert cells.loc[["state", "firm effects", "errors", "observations"]].to_numpy().tolist() == [
        ["", "aliased"], ["", "yes"], ["model-based", "by firm"], ["1,500", "1,500"],
    ]  # fmt: skip
    with pytest.raises(ValueError, match="dict or a list"):
        fg.compare([first.model])


def test_names_stay_text():
    name = "a_b & 5% $x$ \\input{f} <b>|[l](u)*\n#"
    data = DATA.assign(side=DATA.side.replace("right", "z" + name))
    shown = pickle.loads(pickle.dumps(fg.compare({name: fg.fit("y ~ side", data, "squared")})))
    latex, markdown = shown.to_latex(), shown.to_markdown().splitlines()[:-2]
    assert latex.count(r"a\_b \& 5\% \$x\$ \textbackslash{}input\{f\} \textless{}b") == 2
    assert {len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines()} == {0, 1}
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown} == {3}
    assert r"&lt;b&gt;\|\[l\](u)\* \#" in markdown[0] and "<b>" not in shown._repr_html_()


@pytest.mark.parametrize("mean", [0, 1000])
@pytest.mark.parametrize("other", ["level", "flag", "x"])
def test_an_effect_that_is_zero_by_construction_is_not_significant(other, mean):
    """The mean of β × (z − z̄) is 0 for any β, so `other` moves no mean prediction."""
    rng, n = np.random.default_rng(0), 2000
    data = pd.DataFrame({"x": rng.normal(3, 2, n), "z": rng.normal(mean, 1, n)})
    data = data.assign(level=rng.choice(list("abc"), n), flag=rng.random(n) < 0.4)
    data["y"] = mean + data.x * (data.z - mean) + rng.normal(size=n)
    table = fg.fit(f"y ~ center(z):{other}", data, "squared").margins().to_pandas()
    assert table.p_value["z"] < 1e-9
    assert len(rest := table.drop("z")) and rest.p_value.isna().all()
    assert not rest.drop(columns="p_value").to_numpy().any()
