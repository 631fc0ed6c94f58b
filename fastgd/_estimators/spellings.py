"""scikit-learn's names, 1.5 to 1.10, for the penalty, the solver and the multi-class scheme."""

from typing import Any

import numpy as np

from .. import _checks
from .._warnings import warn

UNSET = "deprecated"  # scikit-learn's own mark, since penalty=None means no penalty
SOLVERS = (
    "liblinear",
    "newton-cg",
    "newton-cholesky",
    "newton-cd",
    "newton-cd-gram",
    "sag",
    "saga",
)
L1_RATIOS = {"l2": 0.0, "l1": 1.0, "elasticnet": None, "none": None}


def _is(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def own_alpha(alpha: Any, C: Any, penalty: Any, max_iter: Any) -> Any:
    """From 1.10 scikit-learn's alpha is 1 by default, and gives way to C and to penalty=None.

    Its `get_params` therefore holds both, and also a max_iter.
    """
    has_c = C is not None and not _is(C, UNSET)
    is_default = isinstance(alpha, float) and alpha == 1
    gives_way = penalty is None or (has_c and (max_iter is not None or not np.array_equal(C, 1)))
    return None if is_default and gives_way else alpha


def strength(
    alpha: Any, C: Any, penalty: Any, l1_ratio: Any, default: float
) -> tuple[float, float]:
    """alpha and l1_ratio."""
    if _is(alpha, *L1_RATIOS) and _is(penalty, UNSET):  # penalty was once the first argument
        alpha, penalty = None, alpha
    if C is not None and not _is(C, UNSET):
        if alpha is not None:
            raise ValueError(f"Give alpha or C = 1/alpha, not both; got alpha={alpha!r}, C={C!r}.")
        given = 0.0 if np.array_equal(C, np.inf) else 1 / _checks.positive("C", C)
    else:
        given = default if alpha is None else _checks.number("alpha", alpha)
    ratio = 0.0 if l1_ratio is None else _checks.number("l1_ratio", l1_ratio, 0, 1)
    if _is(penalty, UNSET):
        return given, ratio
    if penalty is None or _checks.choice("penalty", penalty, L1_RATIOS) == "none":
        if alpha:
            raise ValueError(f"penalty=None contradicts alpha={alpha!r}: give only one of them.")
        return 0.0, 0.0
    if (implied := L1_RATIOS[penalty]) is None:
        if l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio.")
        return given, ratio
    if ratio not in (0, implied):
        warn(f"l1_ratio={ratio:g} is ignored, since penalty={penalty!r}. Leave penalty out.")
    return given, implied


def solver(name: Any) -> Any:
    """All of scikit-learn's solvers seek the same minimum, so its names mean the fastest way."""
    return "auto" if isinstance(name, str) and name in SOLVERS else name


def scheme(multi_class: Any, solver_name: Any) -> str:
    if _is(multi_class, "ovr", "ovo"):
        return str(multi_class)
    if multi_class not in ("multinomial", "auto", UNSET):
        _checks.choice("multi_class", multi_class, ("multinomial", "ovr", "ovo"))
    return "ovr" if _is(solver_name, "liblinear") else "multinomial"
