"""Which coefficients belong together."""

from typing import NamedTuple

from .._data.schema import Schema


class Term(NamedTuple):
    """An input column, or a term of a formula."""

    name: str
    coefficients: list[str]
    variables: list[str]  # the table's columns that it is made from
    reference: str | None = None  # the name that the level with no coefficient would have


def terms_of(schema: Schema) -> list[Term]:
    terms, end = [], 0
    for j, width in enumerate(schema.widths.tolist()):
        name, end = schema.name(j), end + width
        reference = f"{name}[{schema.levels[j][0]}]" if j in schema.baselines else None
        terms.append(Term(name, schema.model_names[end - width : end], [name], reference))
    return terms


def named(name: str, terms: list[Term]) -> list[str]:
    """The coefficients of the term of this name; or else of all terms that use this column."""
    found = [term for term in terms if _spelling(term.name) == _spelling(name)]
    found = found or [term for term in terms if name in term.variables]
    return [coefficient for term in found for coefficient in term.coefficients]


def _spelling(name: str) -> list[str]:
    return sorted("".join(name.split()).split(":"))
