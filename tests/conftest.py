import os

import pytest

os.environ["MPLBACKEND"] = "Agg"
os.environ["SCIPY_ARRAY_API"] = "1"  # without it, scikit-learn skips one of its checks


@pytest.fixture
def on_device(monkeypatch):
    """Sends CPU tensors to the tensor back end, and cuts even small ones into several tiles."""
    if os.environ.get("FASTGD_TEST_GPU") != "1":
        monkeypatch.setattr("fastgd._tensors.is_on_host", lambda tensor: False)
    monkeypatch.setattr("fastgd._data.tensor.LEAST_VALUES", 1)
    monkeypatch.setattr("fastgd._data.tensor.LEAST_SCORES", 1)
    monkeypatch.setattr("fastgd._data.tensor.TILES", 3)
    monkeypatch.setattr("fastgd._data.tensor.LEAST_ROWS", 25)
