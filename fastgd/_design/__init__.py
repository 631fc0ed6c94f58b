"""From a table's columns to a model's. A `Design` is a list of `Term`s."""

from .design import Design
from .term import Term

__all__ = ["Design", "Term"]
