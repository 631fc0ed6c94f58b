"""Arrays of PyTorch, CuPy and other Array API libraries. None of those is imported here."""

from importlib import import_module
from typing import Any

import numpy as np


def is_tensor(value: Any) -> bool:
    kind = type(value)
    return (
        not issubclass(kind, np.ndarray)
        and hasattr(kind, "__dlpack__")
        and hasattr(value, "device")
    )


def is_on_host(tensor: Any) -> bool:
    devices = list(getattr(tensor.device, "device_set", [tensor.device]))  # of JAX's sharding
    if len(devices) > 1:
        raise ValueError(
            f"A tensor is sharded over {len(devices)} devices, but must lie on one. Gather it "
            "with jax.device_put(tensor, jax.devices()[0]), or with np.asarray(tensor)."
        )
    return "cpu" in str(devices[0]).lower()


def is_on_device(value: Any) -> bool:
    return is_tensor(value) and not is_on_host(value)


def untracked(tensor: Any) -> Any:
    """The same memory, outside PyTorch's record of gradients."""
    if getattr(tensor, "is_nested", False) or "sparse" in str(getattr(tensor, "layout", "")):
        raise ValueError(
            "Sparse and nested tensors are not supported. Pass a dense tensor, or a SciPy matrix."
        )
    return tensor.detach() if hasattr(tensor, "detach") else tensor


def as_numpy(value: Any) -> Any:
    """A tensor as a NumPy array, which shares its memory if that is the host's."""
    if not is_tensor(value):
        return value
    value = untracked(value)
    if str(value.dtype) == "torch.bfloat16":  # which NumPy lacks
        bits = value.cpu().view(import_module("torch").int16).numpy()
        return bits.view(extra("ml_dtypes").bfloat16)
    if hasattr(value, "detach"):
        return value.numpy(force=True)
    if hasattr(value, "get"):  # CuPy's
        return value.get()
    return np.from_dlpack(value, device="cpu") if is_on_device(value) else np.asarray(value)


def extra(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"This tensor needs {name}: pip install 'fastgd[tensors]'") from error


def require_one_device(given: dict[str, Any]) -> None:
    """Values for each row may be NumPy's or a list, or else must lie where X does."""
    places = {
        name: str(value.device) if is_on_device(value) else "the host"
        for name, value in given.items()
        if name == "X" or is_tensor(value)
    }
    for name, place in places.items():
        if place != places["X"]:
            raise ValueError(
                f"X is on {places['X']} but {name} is on {place}, and they must be on one device. "
                f"Move one of them, or pass {name} as a NumPy array."
            )
