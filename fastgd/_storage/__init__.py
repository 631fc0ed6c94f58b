"""Objects as plain data, for pickles and files. New pickles name `restore` and nothing else."""

from typing import Any

from .state import rebuilt, stored

__all__ = ["restore", "stored"]


def restore(state: dict[str, Any], subclass: type | None = None) -> Any:
    """The object that has this state. This function's name and home must never change."""
    return rebuilt(state, subclass)
