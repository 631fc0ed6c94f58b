"""What the estimators share that choose their penalty by cross-validation."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from .. import _checks
from .._backends import backend_for
from .._backends.rows import RowsBackend, with_rows
from .._data.per_row import Inputs, named_groups, paired
from .._fitting.fit import Fit, fit
from .._fitting.search import Search
from .._fitting.training import Training
from .._types import Indices
from .base import LinearModel
from .held_out import judge
from .partitioned_search import chosen_on_partitions


@dataclass(eq=False, repr=False)
class CrossValidated(LinearModel):
    alphas: Any = 20
    _: KW_ONLY
    l1_ratios: Any = (0.0,)
    cv: Any = 5
    scoring: Any = None
    select: str = "best"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Judge every penalty on every fold, then fit all rows with the one that `select` picks.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in the plain estimator's `fit`. The weights also weight the metric.
        groups : array_like of shape (n_rows,), or str, optional
            Rows of one group stay in one fold. A name is that of a column of X, as for y.

        Returns
        -------
        self
        """
        return self._fit(paired(X, y, sample_weight, offset, groups=groups), groups)

    def _get_metadata_request(self) -> Any:
        """As in scikit-learn, groups are asked for if the splitter needs them."""
        routing = super()._get_metadata_request()
        of_splitter = getattr(self.cv, "get_metadata_routing", None)
        is_unset = routing.fit.requests.get("groups") is None
        if is_unset and of_splitter and of_splitter().consumes("split", ["groups"]):
            routing.fit.add_request(param="groups", alias=True)
        return routing

    def _fitted(self, inputs: Inputs, groups: Any, callback_for: Any) -> tuple[Training, Fit, Any]:
        if isinstance(groups, str):
            sources = inputs.sources | {"groups": groups}
            X, (groups,) = named_groups(inputs.X, groups)
            inputs = inputs._replace(X=X, sources=sources)
        load = partial(self._spec().at(1.0, 0.0).load, inputs)
        if backend_for(inputs.X).is_partitioned:
            training, chosen = chosen_on_partitions(self, load, groups)
        else:
            with_rows(backend_for(inputs.X), type(self).__name__)
            search = self._search(load(), groups)
            training, chosen = search.training, self._choose(search)
        spec = training.spec.at(chosen["alpha_"], chosen["l1_ratio_"])
        return training, fit(training, spec, None, callback_for(training)), chosen

    def _search(self, training: Training, groups: Any) -> Search:
        folds = self._folds(training.inputs.X, with_rows(training.backend, "cv"), groups)
        return Search(training, folds, partial(judge, self, training))

    def _choose(self, search: Search) -> dict[str, Any]:
        """`alpha_`, `l1_ratio_`, and the attributes that say why."""
        _checks.choice("select", self.select, ("best", "one_se"))
        ratios = [_checks.number("l1_ratios", r, 0, 1) for r in np.ravel(self.l1_ratios)]
        if not ratios:
            raise ValueError("l1_ratios is empty.")
        trials = search.best_grid(self.alphas, ratios)
        ratio, alpha = trials.within_one_error() if self.select == "one_se" else trials.best()
        chosen = {"alpha_": float(trials.alphas[alpha]), "l1_ratio_": ratios[ratio]}
        return chosen | {"alphas_": trials.alphas, "scores_": trials.scores}

    def _scoring(self) -> Any:
        return self.scoring

    def _strength(self) -> tuple[float, float]:
        return vars(self).get("alpha_", 1.0), float(np.ravel(vars(self).get("l1_ratio_", 0.0))[0])

    def _folds(self, X: Any, backend: RowsBackend, groups: Any) -> list[tuple[Indices, Indices]]:
        if groups is not None:
            groups = _checks.unmasked("groups", groups)
        splitter = check_cv(self.cv, backend.y, classifier=is_classifier(self))
        if groups is not None and splitter is not self.cv and not np.iterable(self.cv):
            stratified = isinstance(splitter, StratifiedKFold)
            splitter = (StratifiedGroupKFold if stratified else GroupKFold)(splitter.n_splits)
        rows = np.arange(backend.n_rows)
        folds = [(rows[train], rows[test]) for train, test in splitter.split(X, backend.y, groups)]
        for k, fold in enumerate(folds):
            for side, part in zip(("training", "test"), fold, strict=True):
                if len(part) == 0 or (
                    backend.weights is not None and not backend.weights[part].any()
                ):
                    raise ValueError(f"Fold {k} of cv has no {side} row of any weight.")
        if not folds:
            raise ValueError("cv gave no folds.")
        return folds
