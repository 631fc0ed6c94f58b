"""Which of a summary's coefficients belong together."""

from typing import NamedTuple

from .._design import Design
from .._storage import stored


@stored
class Heading(NamedTuple):
    """A term, which has the `names` of a summary from `start` up to `stop`."""

    name: str
    start: int
    stop: int
    variables: list[str]  # the table's columns that it is made from
    reference: str | None = None  # the name that the level with no coefficient would have


def headings(design: Design, first: int) -> list[Heading]:
    """The design's columns begin at `first`."""
    edges = (design.edges + first).tolist()
    spans = zip(design.terms, edges, edges[1:], strict=False)
    return [Heading(term.name, a, b, term.inputs, term.reference) for term, a, b in spans]


def named(name: str, terms: list[Heading]) -> list[int]:
    """The coefficients of the term of this name; or else of all terms that use this column."""
    found = [term for term in terms if term.name == name]
    found = found or [term for term in terms if _spelling(term.name) == _spelling(name)]
    found = found or [term for term in terms if name in term.variables]
    return [j for term in found for j in range(term.start, term.stop)]


def _spelling(name: str) -> list[str]:
    return sorted("".join(name.split()).replace("^", "**").replace("`", "").split(":"))
