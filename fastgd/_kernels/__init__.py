"""Loads the compiled kernels for the widest instruction set that this CPU runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


def runnable() -> list[str]:
    """The instruction sets that were built and that the CPU has, narrowest first."""
    if find_spec("._cpu", __name__) is None:
        raise ImportError(
            f"fastgd was imported from {os.path.dirname(__path__[0])}, where its kernels are not "
            "compiled. Run `pip install -e .` in the checkout, or start Python in another folder "
            "to use an installed fastgd."
        )
    cpu = import_module("._cpu", __name__)
    return [s for s in INSTRUCTION_SETS if cpu.supports(s) and find_spec(f"._{s}", __name__)]


def _choose() -> str:
    cap = os.environ.get("FASTGD_SIMD") or INSTRUCTION_SETS[-1]
    if cap not in INSTRUCTION_SETS:
        raise ValueError(f"FASTGD_SIMD must be one of {INSTRUCTION_SETS}, not {cap!r}.")
    allowed = INSTRUCTION_SETS[: INSTRUCTION_SETS.index(cap) + 1]
    return [name for name in runnable() if name in allowed][-1]


instruction_set = _choose()
if TYPE_CHECKING:
    from . import _baseline as kernels
else:
    kernels = import_module(f"._{instruction_set}", __name__)
