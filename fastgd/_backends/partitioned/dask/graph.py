"""Dask's task graphs, and the rounds that run on them."""

import uuid
from collections.abc import Callable, Hashable
from copy import deepcopy
from functools import partial, reduce
from typing import Any, TypeAlias

import dask
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

FAN_IN = 8  # results that one task adds up
Tasks: TypeAlias = dict[Hashable, Any]


class Graph:
    """The tasks of some collections, and what the user has annotated them with."""

    annotated: tuple[tuple[list[Hashable], dict[str, Any]], ...] = ()

    def __init__(self) -> None:
        self.tasks: Tasks = {}

    def add(self, collection: Any) -> None:
        graph = collection.__dask_graph__()
        self.tasks.update(graph)
        layers = getattr(graph, "layers", {}).values()
        self.annotated += tuple(
            (list(each), each.annotations) for each in layers if each.annotations
        )

    def leading_to(self, tasks: Tasks, name: str) -> HighLevelGraph:
        """These tasks and all that they need. Those with no annotation are the layer `name`."""
        needed, layers = dask.optimization.cull(self.tasks | tasks, list(tasks))[0], {}
        for number, (keys, annotations) in enumerate(self.annotated):
            if own := {key: needed.pop(key) for key in keys if key in needed}:
                layers[f"{name}-input-{number}"] = MaterializedLayer(own, annotations)
        dependencies = {layer: set[str]() for layer in layers} | {name: set(layers)}
        return HighLevelGraph(layers | {name: MaterializedLayer(needed)}, dependencies)


def new_keys(name: str, count: int) -> list[Hashable]:
    prefix = f"fastgd-{name}-{uuid.uuid4().hex}"
    return [(prefix, k) for k in range(count)]


def reduce_tasks(graph: Graph, tasks: Tasks, combine: Callable[..., Any], threads: int) -> Any:
    """Computes the tasks, and joins their results in a tree of fixed order."""
    tasks, level = dict(tasks), list(tasks)
    while len(level) > 1:
        groups = [level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN)]
        level = new_keys("sum", len(groups))
        tasks |= {key: (partial(reduce, combine), g) for key, g in zip(level, groups, strict=True)}
    # Only the local schedulers read num_workers. Each task uses one thread.
    workers = min(dask.config.get("num_workers", None) or threads, threads)
    total = Delayed(level[0], graph.leading_to(tasks, "round"), layer="round")
    return deepcopy(total.compute(optimize_graph=False, num_workers=workers))
