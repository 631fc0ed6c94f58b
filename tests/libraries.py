"""The libraries whose tensors are tested. Without a GPU, CPU tensors pass for ones on a device."""

import os
from importlib import import_module
from importlib.util import find_spec

import array_api_strict
import numpy as np

ON_GPU = os.environ.get("FASTGD_TEST_GPU") == "1"  # see scripts/gpu


def strict(X):
    return array_api_strict.asarray(X, device=array_api_strict.Device("device1"))


def torch(X):
    return import_module("torch").tensor(np.array(X), device="cuda" if ON_GPU else "cpu")


def cupy(X):
    return import_module("cupy").asarray(X)


TENSORS = {"torch": torch, "cupy": cupy} if ON_GPU else {"strict": strict}
if find_spec("torch"):
    TENSORS["torch"] = torch
