"""Pickles name the modules of their classes. This keeps the earlier names importable."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_METHODS = ("accelerated", "descent", "grid", "lbfgs", "newton", "sgd")
_FUNCTIONS = ("atoms", "checks", "function", "objective")
MOVED = {
    "_objectives": "_functions",
    "_objectives.algebra": "_functions.function _functions.atoms",
    "_objectives.losses": "_losses",
    "_objectives.sums": "_backends.cpu",
    "_reports": "_inference",
    "_reports.evaluation": "_inference.evaluation",
    "_reports.summary": "_inference.summary",
    **{f"_objectives.{name}": f"_functions.{name}" for name in _FUNCTIONS},
    **{f"_solvers.{name}": f"_solvers.methods.{name}" for name in _METHODS},
}
RENAMED = {"Sums": "CpuBackend", "_named": "make_loss"}


class MovedModules:
    """An importer that Python asks last. An old module gets the contents of its successors."""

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


sys.meta_path.append(MovedModules())
