"""Codes with a basis, against the columns that they stand for."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastgd._backends.cpu import CpuBackend
from fastgd._data.coded import CodedColumn, CodedData
from fastgd._data.dense import DenseData
from fastgd._data.table import Column
from fastgd._kernels import kernels
from fastgd._losses import Logistic, Multinomial


def drawn(rng, n):
    """Columns of every kind in any order, and the matrix of them."""
    columns, blocks = [], []
    for kind in [0, *rng.integers(4, size=rng.integers(7))]:
        count = rng.choice([1, 3, 40, 256])
        if kind < 2:
            codes, basis = (
                rng.integers(count, size=n),
                rng.normal(size=(count, rng.integers(1, 40))),
            )
            column, block = CodedColumn(codes.astype(np.uint8), basis), basis[codes]
        elif kind == 2:
            codes = rng.integers(-1, count := min(count, 40), size=n)
            column, block = (
                Column(codes.astype(np.int32), count),
                codes[:, None] == np.arange(count),
            )
        else:
            column = Column(rng.normal(size=n).astype(rng.choice(["f4", "f8"])))
            block = column.values[:, None]
        columns.insert(place := rng.integers(len(columns) + 1), column)
        blocks.insert(place, block)
    return CodedData(columns), np.hstack(blocks)


@pytest.mark.parametrize("n", [1, 7, 300, 9001])
@pytest.mark.parametrize("outputs", [1, 3])
def test_sums_are_those_of_the_dense_columns(n, outputs):
    for rng in map(np.random.default_rng, range(6)):
        data, X = drawn(rng, n)
        loss, y = (
            Logistic() if outputs == 1 else Multinomial(),
            rng.integers(max(outputs, 2), size=n),
        )
        ours = CpuBackend(data, loss, 1.0 * y, rng.random(n), None, True, outputs, 2)
        theirs = replace(ours, data=DenseData(X))
        rows, columns = rng.integers(n, size=n), np.flatnonzero(rng.random(X.shape[1]) < 0.7)
        parts = [own.take_rows(rows).take_columns(columns) for own in (ours, theirs)]
        for a, b in ((ours, theirs), parts):
            x = rng.normal(size=outputs * a.width) / 9
            assert_array_equal(a.data.block(slice(9)), b.data.block(slice(9)))
            assert_allclose(a.value_gradient(x)[1], b.value_gradient(x)[1], atol=1e-9)
            assert_allclose(a.hessian(x), b.hessian(x), atol=1e-9)
            assert_allclose(a.moments(x), b.moments(x), atol=1e-9)
            assert_allclose(a.influence(x, x, x), b.influence(x, x, x), atol=1e-9)
            assert_array_equal(a.hessian(x), replace(a, threads=1).hessian(x))


@pytest.mark.parametrize("count", [0, 1, 2, 63, 64, 254])
def test_bins_are_numpys(count):
    rng = np.random.default_rng(count)
    edges = np.sort(rng.choice(600, count, replace=False) / 2)
    for values in (rng.integers(300, size=30_000)[::-3], np.float32([*edges, np.nan, -1, 1e30])):
        expected = np.where(values == values, np.digitize(values, edges), count + 1)
        assert_array_equal(kernels.bin_codes(values, edges)[0], expected)


def test_the_best_split_is_that_of_the_two_by_two_tables():
    rng = np.random.default_rng(0)
    first, second = codes = rng.integers([[9], [4]], size=(2, 500)).astype(np.uint8)
    values = np.column_stack([rng.normal(size=500), rng.random((500, 3))])
    tables = kernels.cross_tables(list(codes), np.array([[0, 1]]), values, 9, 1)
    expected = np.zeros((9, 4))
    for i, j in np.ndindex(9, 4):
        cells = 2 * (first <= i if i < 8 else first == i) + (second == j)
        slope, curvature, variance = (np.bincount(cells, own, 4) for own in values.T[:3])
        contrast = (slope / (curvature + 0.5)) @ [1, -1, -1, 1]
        expected[i, j] = contrast**2 / ((variance + 0.5) / (curvature + 0.5) ** 2).sum()
    (best,), ((i, j),) = kernels.best_splits(tables, np.array([[[9, 8], [4, 0]]]), 0.5)
    assert best == pytest.approx(expected.max()) == expected[i, j]
