"""An object's state is a dict of its fields, with its `kind` and the number of the format.

A kind is the name of a class. So the names of stored classes and of their fields belong to the
format: changing one raises FORMAT, and adds a migration to `_legacy.py`.
"""

from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from typing import Any, TypeVar

from . import foreign

FORMAT = 4
# The modules that define the kinds, with those that they import. They are loaded as needed.
HOMES = (
    "_model", "_solvers.registry", "_estimators.logistic", "_estimators.linear", "_estimators.glm",
    "_estimators.cv", "_estimators.svm", "_estimators.ordinal", "_estimators.many", "linear_model",
    "_inference.evaluation", "_toolbox.minimize", "_toolbox.tune", "_toolbox.functions.objective",
    "_toolbox.functions.atoms", "_toolbox.functions.checks", "_data.sparse", "_data.tensor",
    "_backends.tensor.backend", "_formula.fit", "_backends.partitioned.backend",
    "_inference.compare", "_estimators.additive",
)  # fmt: skip
KINDS: dict[str, type] = {}
_ROOTS: list[type] = []
Class = TypeVar("Class", bound=type)


def stored(cls: Class) -> Class:
    """Makes a class and its subclasses storable.

    The state is its fields, unless it defines the methods `__state__` and `__from_state__`.
    """
    _ROOTS.append(cls)
    cls.__reduce_ex__ = _reduce  # type: ignore[assignment]
    cls.__setstate__ = _migrate  # type: ignore[attr-defined]
    return cls


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("fastgd.")


def kind_of(cls: type) -> str:
    prefix = "linear_model." * (cls.__module__ == "fastgd.linear_model")
    return prefix + cls.__name__


def state_of(value: Any) -> dict[str, Any] | None:
    """None for a value that has no kind. Other stored objects may remain among the fields."""
    if not isinstance(value, (*_ROOTS,)):
        return foreign.state_of(value)
    if hasattr(value, "__state__"):
        own = value.__state__()
    elif is_dataclass(value):
        own = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    elif isinstance(value, Enum):
        own = {"value": value.value}
    else:
        own = value._asdict() if hasattr(value, "_asdict") else vars(value)
    return {"kind": kind_of(next(filter(is_ours, type(value).__mro__))), **own}


def rebuilt(state: dict[str, Any], subclass: type | None = None) -> Any:
    require_readable((state := dict(state)).pop("format", FORMAT))
    if (kind := state.pop("kind")) in foreign.BUILDERS:
        return foreign.BUILDERS[kind](**state)
    cls: Any = subclass or class_of(kind)
    if hasattr(cls, "__from_state__"):
        return cls.__from_state__(state)
    if is_dataclass(cls) or issubclass(cls, (tuple, Enum)):
        return cls(**state)  # type: ignore[operator]
    vars(value := object.__new__(cls)).update(state)
    return value


def require_readable(number: int) -> None:
    if number > FORMAT:
        raise ValueError(
            f"This was stored in format {number} by a newer fastgd; this release reads formats up "
            f"to {FORMAT}. Upgrade fastgd to open it."
        )


def class_of(kind: str) -> type:
    for home in HOMES:
        if kind in KINDS:
            break
        import_module(f"fastgd.{home}")
        for cls in (found := list(_ROOTS)):
            found += filter(is_ours, cls.__subclasses__())
            KINDS.setdefault(kind_of(cls), cls)
    if kind not in KINDS:
        raise ValueError(f"This release of fastgd does not know the kind {kind!r}.")
    return KINDS[kind]


def _reduce(value: Any, protocol: int) -> tuple[Any, ...]:
    state = {"format": FORMAT, **_without_tables(state_of(value))}
    arguments = (state,) if is_ours(type(value)) else (state, type(value))
    return import_module(__package__).restore, arguments


class _Table:
    """A pandas object. Its own pickle would name pyarrow, and the private parts of pandas."""

    def __init__(self, state: Any) -> None:
        self.state = state

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module(__package__).restore, (_without_tables(self.state),)


def _without_tables(value: Any) -> Any:
    if type(value) is dict:
        return {key: _without_tables(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_without_tables, value))
    return _Table(state) if (state := foreign.state_of_pandas(value)) else value


def _migrate(value: Any, state: dict[str, Any]) -> None:
    """Only pickles of the formats 1 to 3 come this way."""
    import_module("fastgd._legacy").migrate(value, state)
