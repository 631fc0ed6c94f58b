"""Pickles name the modules of their classes. This keeps the earlier names and states readable."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_METHODS = ("accelerated", "descent", "grid", "lbfgs", "newton", "sgd")
_UNCHANGED = ("checks", "curves", "function", "kinks", "objective")
_FUNCTIONS = {
    **{name: f"_toolbox.functions.{name}" for name in _UNCHANGED},
    "atoms": "_toolbox.functions.kinks _toolbox.functions.atoms",
    "algebra": "_toolbox.functions.function _toolbox.functions.atoms",
}
MOVED = {
    "_functions": "",
    "_objectives": "",
    "_objectives.losses": "_losses",
    "_objectives.sums": "_backends.cpu",
    "_reports": "",
    "_reports.evaluation": "_inference.evaluation",
    "_reports.summary": "_inference.summary",
    "_solvers.result": "_solvers.results",
    "_solvers.tune": "_toolbox.tune",
    **{f"_functions.{name}": homes for name, homes in _FUNCTIONS.items()},
    **{f"_objectives.{name}": homes for name, homes in _FUNCTIONS.items()},
    **{f"_solvers.{name}": f"_solvers.methods.{name}" for name in _METHODS},
}
RENAMED = {"Sums": "CpuBackend", "_named": "make_loss"}
# A result of format 1 has only its message. The first status with a phrase in it is the one.
_PHRASES = {
    "no_minimum": ("classes are separated", "has no minimum", "has no maximum"),
    "infeasible": ("no feasible point",),
    "diverged": ("the run diverged", "the Hessian is not finite"),
    "stopped": ("Stopped by the callback",),
    "max_iter": ("max_iter",),
}


def result_fields(state: dict[str, Any]) -> dict[str, Any]:
    """Those of a `Result` of any format."""
    found = (name for name in _PHRASES if any(p in state["message"] for p in _PHRASES[name]))
    status = state.get("status") or ("converged" if state["converged"] else next(found, "unproven"))
    status = import_module("fastgd._solvers.results").Status(status)
    return {"solver": "", "multipliers": [], **state, "status": status}


class _StoredResult:
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(result_fields(state))
        self.__class__ = import_module("fastgd._solvers.results").Result


class _Rising:
    """What `exp`, `log` and `sqrt` are stored as in formats 1 and 2."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        chain = self.__class__ = import_module("fastgd._toolbox.functions.function").Chain
        chain.__init__(self, state.get("_curve") or state["_derivatives"], state["_inner"])


class MovedModules:
    """An importer. An old module gets the contents of its successors, even if its file is left."""

    def find_spec(self, name: str, *_: Any) -> Any:
        known = name.startswith("fastgd.") and name.removeprefix("fastgd.") in MOVED
        return ModuleSpec(name, self, is_package=True) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for successor in MOVED[module.__name__.removeprefix("fastgd.")].split():
            contents = vars(import_module(f"fastgd.{successor}"))
            names = {k: v for k, v in contents.items() if not k.startswith("__")}
            vars(module).update(names, **{k: names[v] for k, v in RENAMED.items() if v in names})
            if successor == "_solvers.results":
                vars(module).update(Result=_StoredResult)
            if successor == "_toolbox.functions.atoms":
                curves = {"_exp": module.Exp(), "_log": module.Log(), "_sqrt": module.Power(0.5)}
                vars(module).update(curves, Rising=_Rising)


sys.meta_path.insert(0, MovedModules())
