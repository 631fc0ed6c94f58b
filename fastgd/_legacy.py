"""Opens the pickles of the formats 1 to 3. No other file knows their names or their fields.

Those pickles name each class by its module, and hand it its attributes. An importer here serves the
modules that are gone, and `migrate` turns the attributes into today's. `import fastgd` loads this
file, so it imports the rest of the package only as it is needed.
"""

import sys
from collections import namedtuple
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from importlib.machinery import ModuleSpec
from inspect import signature
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

_METHODS = ("accelerated", "descent", "grid", "lbfgs", "newton", "sgd")
_FUNCTIONS = {
    **{name: [name] for name in ("checks", "curves", "function", "kinks", "objective")},
    "atoms": ["kinks", "atoms"],
    "algebra": ["function", "atoms"],
}
# An old module has the contents of its successors.
MOVED: dict[str, list[str]] = {
    **{name: [] for name in ("_functions", "_objectives", "_reports")},
    **{name: [] for name in ("_formula.design", "_formula.kept", "_formula.language")},
    "_backends.dask": [],
    "_backends.dask.backend": ["_backends.partitioned.backend"],
    "_backends.dask.graph": ["_backends.partitioned.dask.graph"],
    "_backends.dask.partitions": ["_backends.partitioned.dask.source"],
    "_backends.dask.survey": ["_backends.partitioned.findings"],
    "_data.schema": ["_design"],
    "_inference.terms": [],
    "_objectives.losses": ["_losses"],
    "_objectives.sums": ["_backends.cpu"],
    "_reports.evaluation": ["_inference.evaluation"],
    "_reports.summary": ["_inference.summary"],
    "_solvers.result": ["_solvers.results"],
    "_solvers.tune": ["_toolbox.tune"],
    **{f"_solvers.{name}": [f"_solvers.methods.{name}"] for name in _METHODS},
    **{
        f"{package}.{name}": [f"_toolbox.functions.{home}" for home in homes]
        for package in ("_functions", "_objectives")
        for name, homes in _FUNCTIONS.items()
    },
}
# The old names of what those have, and what stands in for classes that are gone.
RENAMED = {
    "Sums": "CpuBackend", "_named": "make_loss", "Schema": "Design", "Rising": "Chain",
    "Absolute": "AbsoluteValue", "DaskBackend": "PartitionedBackend", "Partitions": "DaskSource",
}  # fmt: skip
GONE = {
    "Design": SimpleNamespace,
    "Kept": SimpleNamespace,
    "Levels": namedtuple("Levels", "declared seen ascending"),
    "Module": namedtuple("Module", "name"),
    "Term": namedtuple("Term", "name coefficients variables reference"),
    "Text": str,
}
# A result of format 1 has only its message. The first status with a phrase in it is the one.
PHRASES = {
    "no_minimum": ("classes are separated", "has no minimum", "has no maximum"),
    "infeasible": ("no feasible point",),
    "diverged": ("the run diverged", "the Hessian is not finite"),
    "stopped": ("Stopped by the callback",),
    "max_iter": ("max_iter",),
}
State = dict[str, Any]


class OldModules:
    def find_spec(self: Any, name: str, *_: Any) -> Any:
        known = name.startswith("fastgd.") and name.removeprefix("fastgd.") in MOVED
        return ModuleSpec(name, self, is_package=True) if known else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names: State = dict(GONE)
        for successor in MOVED[module.__name__.removeprefix("fastgd.")]:
            contents = vars(import_module(f"fastgd.{successor}"))
            names |= {name: value for name, value in contents.items() if not name.startswith("__")}
        names |= {old: names[new] for old, new in RENAMED.items() if new in names}
        if "Exp" in names:
            names |= {"_exp": names["Exp"](), "_log": names["Log"](), "_sqrt": names["Power"](0.5)}
        vars(module).update(names)


sys.meta_path.insert(0, OldModules())


def migrate(value: Any, state: State) -> None:
    """Fills an empty object from the attributes that an old pickle has for it."""
    own = (MIGRATIONS.get(cls.__name__) for cls in type(value).__mro__)
    migration = next(filter(None, own), lambda value, state: state)
    vars(value).update(migration(value, dict(state)) or {})


def _result(result: Any, state: State) -> State:
    from ._solvers.results import Status

    found = (name for name in PHRASES if any(p in state["message"] for p in PHRASES[name]))
    status = state.get("status") or ("converged" if state["converged"] else next(found, "unproven"))
    return {"solver": "", "multipliers": [], **state, "status": Status(status)}


def _chain(chain: Any, state: State) -> None:
    chain.__init__(state.get("_curve") or state["_derivatives"], state["_inner"])


def _design(design: Any, state: State) -> State:
    """The fit's shares of the levels were not stored, so one with a baseline refuses new ones."""
    from ._design import Design
    from ._design.terms.levels import Levels

    plain = Design(state["n_inputs"], state["names"], state.get("labels"))
    terms: Any = plain.terms.copy() if state["levels"] else None
    for j, levels in state["levels"].items():
        has_baseline, by_text = j in state["baselines"], j in state.get("textual", ())
        unseen = "refused" if has_baseline or state.get("is_free") else "zero"
        terms[j] = Levels(terms[j].name, j, list(levels), has_baseline, 0, unseen, by_text)
    return vars(replace(plain, own_terms=terms))


def _dask_backend(backend: Any, state: State) -> None:
    from ._backends.partitioned.findings import Findings
    from ._backends.partitioned.partitions import Partitions
    from ._data.frames import Columns

    old, state["design"] = state["findings"], state.pop("schema")
    source = state["partitions"]
    state["partitions"] = Partitions(source, state["threads"], lengths=source.lengths)
    state["findings"] = Findings(
        Columns({}, 1), old.far_values, old.costs, old.y, old.weights, old.offset_range
    )
    backend.__init__(**{k: v for k, v in state.items() if k in signature(type(backend)).parameters})


def _estimator(estimator: Any, state: State) -> State:
    from ._estimators.base import with_defaults
    from ._estimators.published import publish
    from ._storage.state import require_readable

    require_readable(state.pop("_fastgd_format"))
    state = with_defaults(type(estimator), state)
    if "loss" in signature(type(estimator)).parameters:
        # These had no effect without their loss, and are refused now.
        state["delta"] = state["delta"] if state["loss"] == "huber" else None
        state["quantile"] = state["quantile"] if state["loss"] == "quantile" else 0.5
    if "result_" in state:
        state["result_"] = _unflattened(state["result_"])
    names = "_levels _baselines _labels _textual _scheme _n_targets _needs_offset _fitted_classes"
    old = {name: state.pop(name) for name in names.split() if name in state}
    streams = state.pop("_streams", None)
    vars(estimator).update(state)
    if "coef_" in state and ("intercept_" in state or "thresholds_" in state):
        model = _model(estimator, state, old)
        if streams:  # it goes on as it would after a fit
            model = replace(model, moments=_moments(streams[0], state["fit_intercept"]))
            state["_rows_fitted"] = round(streams[0]["seen"])
        publish(model, state)
        if model.design.own_terms:  # a stored feature selector goes by these
            owners = np.repeat(np.arange(model.design.n_inputs), model.design.widths)
            sizes = abs(model.weights).sum(axis=0)
            state["feature_importances_"] = np.bincount(owners, sizes, model.design.n_inputs)
    return state


def _moments(stream: State, has_intercept: bool) -> Any:
    """A column of a wide stream has not counted its zeros since the batch of its `last_mark`."""
    if not (has_intercept and (total := stream["weight"])):
        return None
    marks, centre = stream.get("marks"), stream["centre"]
    share = 1.0 if marks is None else marks[stream["last_mark"], 1] / total
    variances = stream["squares"] / total + share * (1 - share) * centre**2
    return np.array([share * centre, np.sqrt(variances)])[:, 1:]


def _unflattened(result: Any) -> Any:
    from ._solvers.results import History, Result

    if isinstance(result, list):
        return [*map(_unflattened, result)]
    if isinstance(x := result["x"], tuple):
        x = np.bincount(x[1], x[2], x[0]).astype(float)
    return Result(**_result(None, result | {"x": x, "history": History(**result["history"])}))


def _model(estimator: Any, state: State, old: State) -> Any:
    from ._data.labels import cost_matrix
    from ._design import Design
    from ._estimators.base import spec_of
    from ._fitting.classes import LINKS
    from ._model import Model, links

    spec, coef, names = spec_of(estimator), state["coef_"], state.get("feature_names_in_")
    schema = {key: old.get(f"_{key}") or {} for key in ("levels", "baselines", "textual")}
    schema |= {
        "n_inputs": state.get("n_features_in_", np.shape(coef)[-1]),
        "is_free": not spec.alpha,
    }
    schema |= {"names": names if names is None else list(names), "labels": old.get("_labels")}
    link: Any = links.Mean(spec.loss, np.ndim(coef) == 1)
    if "classes_" in state:
        classes = np.asarray(state["classes_"])
        costs = None if spec.costs is None else cost_matrix(np.asarray(spec.costs), classes)
        link = LINKS[old.get("_scheme", "multinomial")](classes, costs)
    if "thresholds_" in state:
        own = {"thresholds": state["thresholds_"], "ranks": np.arange(len(classes))}
        link = links.Cumulative(classes, costs, binary=spec.loss, **own).sorted()
    estimated = {"theta": state["theta_"]} if "theta_" in state else {}
    if estimated and spec.estimated and np.ndim(coef) == 1:
        link = links.Mean(spec.estimated.loss(state["theta_"]))
    needed = "offset or exposure" if hasattr(estimator, "family") else "offset"  # it was not said
    sources: State = {needed: None} if old.get("_needs_offset") else {}
    design = Design(
        **{k: v for k, v in _design(None, schema).items() if k in Design.__match_args__}
    )
    return Model(design, link, coef, state.get("intercept_", 0.0), sources, estimated)


def _summary(summary: Any, state: State) -> State:
    from ._inference.headings import Heading

    if state.get("_terms") is None:
        return _early_summary(summary, state)
    names, start, headings = state["names"], int(state["has_intercept"]), []
    for name, coefficients, variables, reference in state["_terms"]:
        headings.append(
            Heading(name, start, start := start + len(coefficients), variables, reference)
        )
    return state | {"_terms": headings, "names": list(names), "_width": 2**31}


def _early_summary(summary: Any, state: State) -> State:
    """Formats 1 and 2 lack some figures, and print as they did without them."""
    from ._inference import printing, tables

    def text(self: Any) -> str:
        rows = [row[: len(row) - 2 * bool(self._ratio)] for row in printing.rows_of(self)]
        counts, test, _ = printing.footer(self)
        table = tables.aligned([[label.strip(), *cells] for label, *cells in rows])
        return "\n".join([self.method, *table, counts.partition(", ")[2], test])

    cov = np.nan_to_num(state["cov"])
    errors = np.sqrt(cov.diagonal()) + (cov.diagonal() == 0)
    values, vectors = np.linalg.eigh(cov / np.outer(errors, errors))
    object.__setattr__(summary, "__class__", type("Summary", (type(summary),), {"__repr__": text}))
    known = {name: value for name, value in state.items() if value is not None or name[0] != "_"}
    return {
        **dict.fromkeys(["deviance", "null_deviance", "dispersion"], np.nan),
        "n_rows": round(state["n_obs"]), "_df": state["df_resid"], "_terms": [], "_notes": (),
        "_ratio": "odds_ratio" * (state["classes"] is not None),
        "_root": (vectors * np.sqrt(values * (values > 1e-12))).T * errors,
    } | known  # fmt: skip


def _evaluation(evaluation: Any, state: State) -> State:
    from ._inference.evaluation import curves, rankings_of

    return {"_curves": curves(rankings_of(state.pop("_outcomes")))} | state


def _formula_fit(fit: Any, state: State) -> State:
    """Its rows were stored, so the design is learnt again from those."""
    from ._data.frames import as_table
    from ._design.terms.absorbed import Absorbed
    from ._estimators.base import model_of, spec_of
    from ._formula import fit as fitting
    from ._formula.rows import copy_of
    from ._formula.training_rows import TrainingRows
    from ._inference.aliasing import Aliasing

    kept, used = state["_kept"], np.ones(len(state["_kept"].frame), dtype=bool)
    spec, model, (X, y, weights, offset, _) = spec_of(kept.model), model_of(kept.model), kept.inputs
    made: Any = as_table(X)
    try:
        table, design, aliasing = _learnt_again(state["formula"], kept, model.design.encode(made))
    except ValueError:  # it means something else now, so new rows must bring the columns made
        terms = [replace(term, variable=term.name) for term in model.design.terms]
        design, table = replace(model.design, own_terms=terms), copy_of(made, made.positions)
        aliasing = Aliasing(np.ones(design.width, dtype=bool))
    if hasattr(model.link, "ranks"):
        order = {"classes": kept.model.ordered_classes_, "ranks": np.sort(model.link.ranks)}
        model = replace(model, link=replace(model.link, costs=None, **order))
    options = kept.options._replace(cov="posterior") if spec.alpha else kept.options
    if options.absorb is not None:
        options, last = options._replace(absorb=design.terms[-1].name), design.terms[-1]
        fields = {name: getattr(last, name) for name in Absorbed.__match_args__}
        design = replace(design, own_terms=[*design.terms[:-1], Absorbed(**fields)])
    summary = replace(kept.summary, _absorbed=[design.terms[j].name for j in design.absorbed])
    return vars(fitting.with_aliased(summary, design, aliasing)) | {
        "formula": state["formula"], "n_dropped": state["n_dropped"], "model": kept.model,
        "_model": fitting.on_all_columns(model, design, aliasing, kept.sources, []),
        "_kept": aliasing.kept,
        "_rows": TrainingRows(table, used, kept.index, y, weights, offset, options),
    }  # fmt: skip


def _learnt_again(formula: str, kept: Any, made: Any) -> tuple[Any, Any, Any]:
    """The table, the design and its aliasing. Raises unless they give the columns `made`."""
    from ._estimators.base import spec_of
    from ._formula.reading import least_squares, read_formula
    from ._formula.rows import copy_of, table_of
    from ._formula.training_rows import kept_columns

    spec, absorb, whole = (
        spec_of(kept.model),
        kept.design.coded.get(kept.options.absorb),
        table_of(kept.frame),
    )
    context = kept.design.context.items()
    callers = {k: import_module(v.name) if type(v) is GONE["Module"] else v for k, v in context}
    table = copy_of(whole, list(kept.frame))
    used = np.ones(table.n_rows, dtype=bool)
    data, aliasing = read_formula(formula, table, callers, absorb).learn(
        table, used, kept.inputs, spec
    )
    each = [least_squares(own, None, spec) for own in (kept_columns(data, aliasing.kept), made)]
    now, then = (rows.scores(np.cos(np.arange(rows.width))) for rows in each)
    if not np.allclose(now, then, 1e-9, 1e-9):
        raise ValueError
    return table, data.design, aliasing


MIGRATIONS: dict[str, Callable[[Any, State], State | None]] = {
    "Chain": _chain,
    "Design": _design,
    "Evaluation": _evaluation,
    "FormulaFit": _formula_fit,
    "LinearModel": _estimator,
    "PartitionedBackend": _dask_backend,
    "Path": lambda path, state: {"_design": state.pop("_schema")} | state,
    "Result": _result,
    "RowsBackend": lambda backend, state: backend.__init__(**state),
    "Summary": _summary,
}
