"""Tensors on a device give what the same values give as NumPy arrays."""

import pickle
import subprocess
import sys
import tracemalloc
from collections import Counter

import array_api_strict
import numpy as np
import pytest
from libraries import ON_GPU, TENSORS, strict
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.base import clone
from sklearn.metrics import make_scorer, mean_absolute_error
from support import problem

import fastgd as fg
from fastgd._backends.tensor import backend
from fastgd._data.tensor import TensorData
from fastgd._losses import LOSSES
from fastgd._tensors import as_numpy, is_tensor

needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU")
MODELS = [
    ("logistic", fg.LogisticRegression()),
    ("logistic", fg.LogisticRegression(0, fit_intercept=False)),
    ("logistic", fg.LogisticRegression(2, l1_ratio=1, standardize=True)),
    ("logistic", fg.LogisticRegression(bounds=(0, None), class_weight="balanced")),
    ("logistic", fg.LogisticRegression(solver="lbfgs", costs=[[0, 1], [3, 0]])),
    ("multinomial", fg.LogisticRegression()),
    ("multinomial", fg.LogisticRegression(3, l1_ratio=1, penalty_groups=[0, 0, 1, 1, 2, 2])),
    ("multinomial", fg.LogisticRegression(multi_class="ovr")),
    ("multinomial", fg.LogisticRegression(multi_class="ovo")),
    ("multinomial", fg.LinearSVC()),
    ("squared", fg.LinearRegression()),
    ("squared", fg.LinearRegression(loss="huber")),
    ("squared", fg.linear_model.Lasso(0.05)),
    ("poisson", fg.GLM("poisson")),
    ("negative_binomial", fg.GLM("negative_binomial")),
    ("gamma", fg.GLM("gamma", 1.0)),
    ("probit", fg.GLM("binomial", link="probit")),
    ("cloglog", fg.GLM("binomial", link="cloglog")),
    ("logistic", fg.GLM("binomial")),
]


@pytest.fixture(params=TENSORS)
def put(request, on_device):
    return TENSORS[request.param]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def assert_same_fit(found, expected):
    assert type(found.coef_) is np.ndarray
    assert_allclose(found.coef_, expected.coef_, rtol=2e-4, atol=2e-5)
    assert_allclose(found.intercept_, expected.intercept_, rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize(("loss", "model"), MODELS, ids=str)
def test_fits_predictions_and_scores(put, loss, model):
    X, y = problem(loss, spread=0.5)
    weights, model = np.arange(200) % 4 * 1.0, clone(model).set_params(tol=1e-12)
    expected = clone(model).fit(X, y, weights)
    assert_same_fit(model.fit(put(X), put(y), put(weights)), expected)
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(model, name):
            found = getattr(model, name)(put(X))
            assert type(found) is type(put(X)) and found.device == put(X).device
            assert_allclose(as_numpy(found), getattr(model, name)(X), atol=1e-11)
    assert model.score(put(X), put(y), weights) == pytest.approx(model.score(X, y, weights))


def test_offsets_exposures_targets_and_labels(put):
    X, y = problem("poisson", spread=0.5)
    extra, Y = np.linspace(0.5, 2, 200), np.column_stack([y, y[::-1], y % 2])
    model = fg.GLM().fit(put(X), y, offset=put(extra), exposure=put(extra))
    assert_same_fit(model, fg.GLM().fit(X, y, offset=extra, exposure=extra))
    found = model.predict(put(X), put(extra), put(extra))
    assert_allclose(as_numpy(found), model.predict(X, extra, extra))
    for model, target in [
        (fg.LinearRegression(), Y),
        (fg.GLM(), Y),
        (fg.LogisticRegression(), Y > 0),
    ]:
        assert_same_fit(model.fit(put(X), put(target)), clone(model).fit(X, target))
        assert_allclose(as_numpy(model.predict(put(X))), model.predict(X))
    words = np.array(["a", "b", "c"])[y % 3]
    model = fg.LogisticRegression().fit(put(X), words, offset=put(X[:, :3]))
    assert_array_equal(model.predict(put(X), put(X[:, :3])), model.predict(X, X[:, :3]))


@pytest.mark.parametrize("labels", [[False, True], [-1.0, 3.0], [7, 2**60 + 1], np.int8([2, 5])])
def test_labels_keep_their_values_and_their_type(put, labels):
    X, y = problem()
    model = fg.LogisticRegression().fit(X, np.array(labels)[y.astype(int)])
    assert_array_equal(as_numpy(model.predict(put(X), 0)), model.predict(X), strict=True)


def test_far_scores_keep_their_digits(put):
    z = np.linspace(-36, 36, 145)[:, None]
    probit, logit = fg.GLM("binomial", link="probit"), fg.LogisticRegression()
    for model in probit, logit:
        model.fit([[0], [0], [1], [1]], [0, 1, 0, 1]).coef_[:] = 1
    assert_allclose(as_numpy(probit.predict(put(z))), special.ndtr(z[:, 0]), 1e-12)
    found = as_numpy(logit.predict_log_proba(put(19 * z)))
    assert_allclose(found, special.log_expit(z * [-19, 19]), 1e-12)


def test_ordered_classes_and_several_labels_are_predicted(put):
    X, y = problem("multinomial")
    for model in fg.OrdinalRegression().fit(X, y), fg.LogisticRegression().fit(X, X[:, :2] > 0):
        assert_allclose(as_numpy(model.predict_proba(put(X))), model.predict_proba(X), 1e-10)
        assert_array_equal(as_numpy(model.predict(put(X))), model.predict(X))


@pytest.mark.parametrize(
    ("loss", "shape", "l1_ratio"),
    [("logistic", (30_000, 150), 0), ("multinomial", (6000, 140), 0), ("logistic", (80, 4500), 1)],
)
def test_problems_that_take_samples_blocks_and_working_sets(put, loss, shape, l1_ratio):
    X, y = problem(loss, *shape, spread=0.3, classes=30)
    X, model = (X + 50 * (np.arange(shape[1]) == 2)).astype(np.float32), fg.LogisticRegression(4)
    expected = clone(model.set_params(l1_ratio=l1_ratio)).fit(X, y).result_
    found = model.fit(put(X), y).result_
    assert found.converged and found.value - found.gap <= expected.value * (1 + 1e-14)
    assert found.value == pytest.approx(expected.value, rel=1e-8)


def test_paths_and_cross_validation(put):
    X, y = problem("multinomial", 120, 4, spread=0.3)
    lasso = fg.LogisticRegression(l1_ratio=1, tol=1e-12)
    assert_allclose(fg.path(lasso, put(X), y, 4).coefs, fg.path(lasso, X, y, 4).coefs, atol=1e-4)
    for model in (
        fg.LogisticRegressionCV([9, 1], cv=2),
        fg.LogisticRegressionCV([9, 1], cv=2, scoring="roc_auc_ovr"),
        fg.LinearRegressionCV([9, 1], cv=2, scoring=make_scorer(mean_absolute_error)),
    ):
        offset = X[:, :3] if hasattr(model, "class_weight") else X[:, 0]
        expected = clone(model).fit(X, y, offset=offset).scores_
        assert_allclose(model.fit(put(X), put(y), offset=offset).scores_, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("loss", "model", "cov"),
    [
        ("logistic", fg.LogisticRegression(0), "HC3"),
        ("multinomial", fg.LogisticRegression(0), "robust"),
        ("gamma", fg.GLM("gamma"), "model"),
        ("squared", fg.LinearRegression(), "robust"),
    ],
    ids=str,
)
def test_summaries(put, loss, model, cov):
    X, y = problem(loss, spread=0.3)
    X[:, 1] = X[:, 0] + (1e-3 if loss == "squared" else 1) * X[:, 1]
    found, expected = (clone(model).fit(A, y).summary(A, y, cov=cov) for A in (put(X), X))
    assert_allclose(found.std_err, expected.std_err, rtol=1e-4)
    assert found.aic == pytest.approx(expected.aic)


def test_separation_and_dependent_columns_are_told(put):
    X, y = problem(spread=0)
    with pytest.warns(fg.SeparationWarning):
        fg.LogisticRegression(0).fit(put(X), X[:, 0] > 0)
    with pytest.warns(fg.CollinearityWarning):
        fg.LinearRegression().fit(put(X[:, [0, 1, 1]]), y)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("quantile", lambda X, y: fg.LinearRegression(loss="quantile").fit(X, y)),
        ("sgd", lambda X, y: fg.LogisticRegression(solver="sgd").fit(X, y)),
        ("firth", lambda X, y: fg.LogisticRegression(0, firth=True).fit(X, y)),
        ("partial_fit", lambda X, y: fg.LinearRegression().partial_fit(X, y)),
        ("OrdinalRegression", lambda X, y: fg.OrdinalRegression().fit(X, y)),
        ("fit_many", lambda X, y: fg.fit_many(fg.LinearRegression(), X, y, groups=y)),
        ("contributions", lambda X, y: fg.GLM().fit(X, y).contributions(X)),
        (
            "fit_many",
            lambda X, y: fg.fit_many(fg.GLM(), as_numpy(X), y + 1, groups=y).predict(X, y),
        ),
        ("evaluate", lambda X, y: fg.evaluate(fg.LogisticRegression().fit(X, y), X, y)),
        ("groups", lambda X, y: fg.GLM().fit(X, y).summary(X, y, cov="robust", groups=y)),
    ],
)
def test_the_rest_is_refused_by_name(put, name, call):
    X, y = problem()
    with pytest.raises(ValueError, match=f"{name}.* is not supported on tensors"):
        call(put(X), y)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_values_and_shapes_are_named(put, value):
    X, y = problem()
    model, bad = fg.LogisticRegression().fit(X, y), X.copy()
    bad[150, 4] = value
    for call in (clone(model).fit, model.score, lambda X, _: model.predict_proba(X)):
        with pytest.raises(ValueError, match=r"(NaN|infinity) at row 150, column 4"):
            call(put(bad), y)
    for wrong, message in [(X[0], "2D"), (X[:0], "empty"), (X * 1j, "Complex"), (X.T, "features")]:
        with pytest.raises(ValueError, match=message):
            model.predict(put(wrong))
    with pytest.raises(ValueError, match="200 rows but offset has 199"):
        model.predict(put(X), y[1:])


def test_tensors_on_two_devices():
    X, y = problem()
    elsewhere = array_api_strict.asarray(y, device=array_api_strict.Device("device2"))
    with pytest.raises(ValueError, match=r"X is on .*device1.* but y is on .*device2"):
        fg.LogisticRegression().fit(strict(X), elsewhere)
    with pytest.raises(ValueError, match="X is on the host but sample_weight is on"):
        fg.LogisticRegression().fit(X, y, elsewhere)


def test_jax_is_told_how_to_gather_a_tensor_and_to_switch_float64_on():
    pytest.importorskip("jax")
    code = """
import jax, numpy as np, pytest, fastgd as fg, fastgd._tensors
from jax.sharding import Mesh, NamedSharding, PartitionSpec
jax.config.update("jax_num_cpu_devices", 2)
X, y, model = np.arange(4.0)[:, None], [0, 1, 0, 1], fg.LogisticRegression()
sharded = jax.device_put(X, NamedSharding(Mesh(jax.devices("cpu"), "i"), PartitionSpec("i")))
with pytest.raises(ValueError, match="sharded over 2 devices.*device_put"):
    model.fit(sharded, y)
gathered = jax.device_put(sharded, jax.devices()[0])
fastgd._tensors.is_on_host = lambda tensor: False
with pytest.raises(ValueError, match="jax_enable_x64"):
    model.fit(gathered, y)
jax.config.update("jax_enable_x64", True)
np.testing.assert_allclose(model.fit(gathered, y).coef_, fg.LogisticRegression().fit(X, y).coef_)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_copy_of_x_or_of_all_scores_is_made():
    X, y = problem("multinomial", 100_000, 200, spread=0, classes=200)
    f = fg.Objective(strict(X), y, "multinomial")
    tracemalloc.start()
    f.gradient(np.zeros(200 * 201))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5


def test_a_pass_waits_for_the_device_once(put, monkeypatch):
    (X, y), waits = problem("multinomial"), []
    f = fg.Objective(put(X), y, "multinomial")
    monkeypatch.setattr(backend, "as_numpy", lambda x: waits.append(x.shape) or as_numpy(x))
    f.gradient(np.zeros(21))
    assert waits == [(22,)]


@pytest.fixture
def counted(torch, monkeypatch):
    """Runs a call on a device, and counts the operations that PyTorch dispatches, views too."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, given=(), named=None):
            counts["operations"] += 1
            counts["uploads"] += operation is torch.ops.aten.lift_fresh.default
            counts["waits"] += operation is torch.ops.aten._local_scalar_dense.default
            return operation(*given, **named or {})

    def download(tensor, **named):
        counts["downloads"] += 1
        return numpy(tensor, **named)

    def count(call, *given):
        counts.clear()
        with Counting():
            call(*given)
        return counts

    counts, numpy = Counter(), torch.Tensor.numpy
    monkeypatch.setattr("fastgd._tensors.is_on_host", lambda tensor: False)
    monkeypatch.setattr(torch.Tensor, "numpy", download)
    return count


def test_torch_takes_a_gradient_in_a_hundred_operations(torch, counted):
    X = torch.ones(100_000, 128, device="cuda" if ON_GPU else "cpu")
    for loss in sorted(LOSSES.keys() - {"absolute", "quantile"}):
        _, y = problem(loss, len(X), 1)
        f, x = fg.Objective(X, y, loss), np.zeros(129 * (3 if loss == "multinomial" else 1))
        counts = counted(f.gradient, x)
        assert 10 < counts["operations"] <= 100 and counts["downloads"] == 1, loss


@pytest.mark.parametrize(
    ("loss", "model"), [case for case in MODELS if "ovo" not in str(case)], ids=str
)
def test_torch_predicts_with_one_upload_and_no_download(torch, counted, monkeypatch, loss, model):
    """In several tiles. The one wait is for the flag that says whether X has a NaN."""
    monkeypatch.setattr("fastgd._data.tensor.LEAST_VALUES", 2**17)
    model = clone(model).fit(*problem(loss, spread=0.5))
    X = torch.ones(100_000, 6, device="cuda" if ON_GPU else "cpu")
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(model, name):
            counts = counted(getattr(model, name), X)
            assert [counts[key] for key in ("downloads", "waits")] == [0, 1], name
            assert counts["uploads"] == 1, name


def test_tiles_shrink_on_a_device_that_is_nearly_full(monkeypatch):
    class OutOfMemoryError(Exception):
        pass

    def block(self, rows):
        if (found := whole(self, rows)).size > 2**19:
            refused.append(found.size)
            raise OutOfMemoryError
        return found

    (X, y), whole, refused = problem("logistic", 20_000, 40, spread=0), TensorData.block, []
    monkeypatch.setattr(TensorData, "block", block)
    model = fg.LogisticRegression(tol=1e-12).fit(strict(X), y)
    assert_same_fit(model, clone(model).fit(X, y))
    assert 0 < len(refused) < 4
    assert_array_equal(as_numpy(model.predict(strict(X))), model.predict(X))


def test_a_pickle_needs_no_tensor_library(put):
    X, y = problem()
    stored = pickle.dumps(fg.LogisticRegressionCV([9, 1], cv=2).fit(put(X), put(y)))
    assert not any(name in stored for name in (b"torch", b"cupy", b"array_api"))


def test_nothing_is_imported_without_a_tensor():
    code = "import fastgd, sys; fastgd.GLM().fit([[0], [1]], [1, 2]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "array_api_compat", "fastgd._backends.tensor"} & set(modules)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("flipped", [False, True])
def test_every_float_type_is_read_exactly_and_not_tracked(torch, on_device, dtype, flipped):
    X, y = problem(spread=0.5)
    tensor = TENSORS["torch"](X).to(getattr(torch, dtype))
    tensor = (tensor.T.contiguous().T if flipped else tensor).requires_grad_()
    model = fg.LogisticRegression(tol=1e-13).fit(tensor, y)
    expected = clone(model).fit(as_numpy(tensor.double()), y)
    assert model.result_.value == pytest.approx(expected.result_.value, rel=1e-12)
    assert not model.predict_proba(tensor).requires_grad and tensor.grad is None


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_cpu_tensors_reach_the_kernels_without_a_copy(torch, dtype):
    X, y = problem()
    tensor = torch.tensor(X, dtype=getattr(torch, dtype), requires_grad=True)
    assert fg.Objective(tensor, torch.tensor(y))._sums.data.X.ctypes.data == tensor.data_ptr()
    assert not is_tensor(fg.LogisticRegression().fit(tensor, y).predict(tensor))
    with pytest.raises(ValueError, match="Sparse and nested tensors"):
        fg.LogisticRegression().fit(tensor.float().to_sparse(), y)


def test_running_out_of_memory_is_explained(torch, on_device, monkeypatch):
    def refuse(*_):
        raise torch.OutOfMemoryError

    X, y = problem("multinomial")
    monkeypatch.setattr(torch, "exp", refuse)
    monkeypatch.setattr("array_api_compat.torch.exp", refuse)
    with pytest.raises(MemoryError, match=r"ran out of memory.* tiles"):
        fg.LogisticRegression().fit(TENSORS["torch"](X), y)


@needs_gpu
def test_a_gpu_fit_keeps_to_its_memory_and_its_tolerance_under_tf32(torch, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    X, y = problem("multinomial", 1_000_000, 300, spread=0, classes=300)
    tensor = TENSORS["torch"](X := X.astype(np.float32))
    torch.cuda.reset_peak_memory_stats()
    before, model = torch.cuda.memory_allocated(), fg.LogisticRegression(100).fit(tensor, y)
    model.predict(tensor)
    assert torch.cuda.max_memory_allocated() - before < X.nbytes * 0.6
    value = fg.Objective(X, y, "multinomial", alpha=100).value(model.result_.x)
    assert model.result_.converged and model.result_.value == pytest.approx(value, rel=1e-13)
    with pytest.raises(ValueError, match="X is on cuda:0 but y is on the host"):
        model.fit(tensor, torch.tensor(y))
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        with pytest.raises(MemoryError, match="cuda:0 ran out of memory"):
            model.fit(tensor, y)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
