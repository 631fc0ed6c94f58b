"""Every example runs: in the manual, the README, the docstrings and examples/."""

import doctest
import pkgutil
import re
import runpy
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from matplotlib import pyplot

import fastgd as fg

ROOT = Path(__file__).parents[1]
DRAW = runpy.run_path(str(ROOT / "docs/draw.py"))
PAGES = [page for page in DRAW["PAGES"] if DRAW["examples"](page)]
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")
MODULES = [
    import_module(m.name)
    for m in pkgutil.walk_packages(fg.__path__, "fastgd.")
    if "._kernels." not in m.name and (find_spec("onnx") or "onnx" not in m.name)
]


def words_and_numbers(text):
    pieces = NUMBER.split(text)
    return " ".join(pieces[::2]).split(), [float(number) for number in pieces[1::2]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_prints_and_draws_what_it_shows(page, tmp_path):
    """Another processor rounds otherwise, which may change a last digit or a tiny gap."""
    for name in re.findall(r"^import (onnxruntime|duckdb|polars)", page.read_text("utf-8"), re.M):
        pytest.importorskip(name)  # some Pythons have no wheel of it
    outputs = DRAW["run"](page, tmp_path)
    for output, (_, shown) in zip(outputs, DRAW["examples"](page), strict=True):
        (words, numbers), expected = words_and_numbers(output), words_and_numbers(shown)
        assert words == expected[0] and numbers == pytest.approx(expected[1], 2e-3, 1e-6)
    pyplot.close("all")
    shown = re.findall(rf"\(images/({page.stem}[\w-]*\.png)\)", page.read_text("utf-8"))
    assert {path.name for path in tmp_path.glob("*.png")} == set(shown)


@pytest.mark.parametrize(
    "module",
    [m for m in MODULES if any(test.examples for test in doctest.DocTestFinder().find(m))],
    ids=lambda module: module.__name__,
)
def test_docstring_examples_hold(module):
    assert doctest.testmod(module).failed == 0


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"^::: fastgd\.(\S+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M))
    assert {*fg.__all__, *(f"plot.{name}" for name in fg.plot.__all__)} - listed == {"plot"}


def test_the_page_of_warnings_quotes_the_code():
    source = "".join(path.read_text("utf-8") for path in Path(fg.__path__[0]).rglob("*.py"))
    source = re.sub(r'"\s+f?"', "", source)  # joins the pieces of a long message
    page = (ROOT / "docs/warnings.md").read_text("utf-8")
    quoted = set(re.findall(r"^\| (.+?) \|", page, re.M)) - {"The message says"}
    assert len(quoted) > 30 and [words for words in quoted if words not in source] == []


def test_first_example_converges(capsys):
    runpy.run_path(str(ROOT / "examples/breast_cancer.py"))
    assert "Converged" in capsys.readouterr().out
