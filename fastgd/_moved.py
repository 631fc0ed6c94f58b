"""Pickles name the modules of their classes. This keeps the earlier names importable."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_METHODS = ("accelerated", "descent", "grid", "lbfgs", "newton", "sgd")
_FUNCTIONS = ("algebra", "atoms", "checks", "function", "objective")
MOVED = {
    "_objectives": "_functions",
    "_objectives.losses": "_losses.base",
    "_objectives.sums": "_backends.cpu",
    "_reports": "_inference",
    "_reports.evaluation": "_inference.evaluation",
    "_reports.summary": "_inference.summary",
    **{f"_objectives.{name}": f"_functions.{name}" for name in _FUNCTIONS},
    **{f"_solvers.{name}": f"_solvers.methods.{name}" for name in _METHODS},
}


class MovedModules:
    """An importer that Python asks last. An old module gets the contents of its successor."""

    def find_spec(self, name: str, *_: Any) -> Any:
        known = name.startswith("fastgd.") and name.removeprefix("fastgd.") in MOVED
        return ModuleSpec(name, self, is_package=True) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        successor = import_module(f"fastgd.{MOVED[module.__name__.removeprefix('fastgd.')]}")
        vars(module).update({k: v for k, v in vars(successor).items() if not k.startswith("__")})


sys.meta_path.append(MovedModules())
