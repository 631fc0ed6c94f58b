"""A formula's ``C(variable, contrasts, levels=...)``, and `hashed`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._data.frames import Table
from ..._data.series import Entries, as_factor
from ..._data.table import Column
from ..._types import Matrix
from ..term import Term
from .levels import Levels


@dataclass(frozen=True, eq=False)
class Contrasts(Levels):
    """Beside an intercept, each level's columns are its row of `coding`."""

    coding: Matrix = field(kw_only=True)
    labels: list[Any] = field(kw_only=True)

    call = "C"

    @classmethod
    def learn(
        cls, name: str, variable: Any, table: Table, /, contrasts: Any = None, *, levels: Any = None
    ) -> Term:
        factor = table.factor(variable)
        levels = factor.occurring() if levels is None else np.asarray(levels, object).tolist()
        term = Levels(name, variable, levels, unseen="refused", by_text=factor.by_text)
        if contrasts is None or len(levels) < 2:
            return term
        from formulaic.transforms import contrasts as kinds

        contrasts = contrasts() if isinstance(contrasts, type) else contrasts
        if not isinstance(contrasts, kinds.Contrasts):
            contrasts = kinds.CustomContrasts(contrasts)
        if isinstance(contrasts, kinds.TreatmentContrasts):
            kept = set(contrasts.get_coding_column_names(levels))
            return replace(term, first=next(k for k, own in enumerate(levels) if own not in kept))
        coding, form = contrasts.get_coding_matrix(levels), contrasts.get_factor_format(levels)
        labels = [form.format(name="", field=label)[1:-1] for label in coding.columns]
        is_always = isinstance(contrasts, kinds.CustomContrasts)
        own = {"coding": coding.to_numpy(float), "labels": labels, "unseen": "refused"}
        return cls(name, variable, levels, is_always, **own)

    @property
    def suffixes(self) -> list[Any]:
        return self.labels if self.has_baseline else super().suffixes

    @property
    def width(self) -> int:
        return len(self.suffixes)

    @property
    def reference(self) -> None:
        return None

    def taking_missing(self, means: Any, has_missing: bool) -> Levels:
        coding, labels = np.pad(self.coding, (0, int(has_missing))), self.labels
        if has_missing:
            coding[-1, -1], labels = 1, [*labels, "missing"]
        return Levels.taking_missing(replace(self, coding=coding, labels=labels), 0, has_missing)

    def encode(self, table: Table) -> list[Column | Entries]:
        if not self.has_baseline:
            return super().encode(table)
        codes = self.codes(table)[0]
        return [Column(column[codes]) for column in self.coding.T]


class RFactor(Contrasts):
    """R's ``factor(variable, levels)``."""

    call = "factor"

    @classmethod
    def learn(cls, name: str, variable: Any, table: Table, /, levels: Any = None) -> Term:  # type: ignore[override]
        return Contrasts.learn(name, variable, table, levels=levels)


@dataclass(frozen=True, eq=False)
class Hashed(Term):
    """A column for each of so many `levels`, among which a hash of its text puts each value."""

    levels: int

    call, takes_levels = "hashed", True

    @property
    def suffixes(self) -> list[Any]:
        return list(range(self.levels))

    def encode(self, table: Table) -> list[Column | Entries]:
        from formulaic.transforms.hashed import md5_to_int

        factor = as_factor(table.read(self.variable))
        places = {level: md5_to_int(str(level)) % self.levels for level in factor.levels}
        return [Column(factor.places_among(places), self.levels)]
