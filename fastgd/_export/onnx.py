"""A graph as an ONNX model, in float64. Each value is a vector with an entry for each row."""

from typing import Any

import numpy as np

from .._version import __version__
from .graph import Node, in_order
from .outputs import Outputs

try:
    from onnx import TensorProto, helper, numpy_helper
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "to_onnx needs onnx: install it, or fastgd with its 'onnx' extra."
    ) from error

OPSETS, IR_VERSION = {"": 19, "ai.onnx.ml": 2}, 9
# A tensor of text has no null. These stand for it, and onnxruntime makes them of Python's.
NO_TEXT = ["", "None", "nan", "<NA>"]
TYPES = {"number": TensorProto.DOUBLE, "whole": TensorProto.INT64, "text": TensorProto.STRING}
OPERATORS = {
    "add": "Add", "subtract": "Sub", "times": "Mul", "divide": "Div", "power": "Pow",
    "negative": "Neg", "abs": "Abs", "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "floor": "Floor",
    "sin": "Sin", "less": "Less", "at_most": "LessOrEqual", "equal": "Equal",
    "and": "And", "or": "Or", "where": "Where",
}  # fmt: skip


def model_proto(outputs: Outputs) -> Any:
    """The inputs of offsets follow the model's own."""
    if outputs.sets:
        raise ValueError("A conditional logit compares rows, which ONNX cannot. Use to_sql.")
    chances = [node for _, node in outputs.probabilities]
    writer = _Writer(in_order([*outputs.predictions, *chances]))
    found, kind = writer.stacked(outputs.predictions), "number"
    if outputs.labels is not None:
        is_text = any(isinstance(label, str) or float(label) != label for label in outputs.labels)
        labels = [*map(str, outputs.labels), ""] if is_text else [*outputs.labels, np.nan]
        places = writer.add("Where", writer.add("IsNaN", found), writer.constant([-1.0]), found)
        found = writer.taken(labels, writer.add("Cast", places, to=TensorProto.INT64))
        kind = "text" if is_text else kind
    if outputs.is_flat:
        found = writer.add("Squeeze", found, writer.constant([1]))
    shape = [] if outputs.is_flat else [len(outputs.predictions)]
    results = [writer.output("prediction", found, kind, shape)]
    if chances:
        results += [
            writer.output("probabilities", writer.stacked(chances), "number", [len(chances)])
        ]
    kinds = writer.inputs
    order = [name for name in dict.fromkeys([*outputs.inputs, *kinds]) if name in kinds]
    inputs = [helper.make_tensor_value_info(name, TYPES[kinds[name]], ["rows"]) for name in order]
    return helper.make_model(
        helper.make_graph(writer.nodes, "fastgd", inputs, results, writer.constants),
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="fastgd",
        producer_version=__version__,
    )


class _Writer:
    def __init__(self, graph: list[Node]) -> None:
        self.nodes, self.constants, self.known = list[Any](), list[Any](), dict[Any, str]()
        columns = sorted((n for n in graph if n.op == "column"), key=lambda n: n.kind != "number")
        self.inputs, self.prefix = {node.data: node.kind for node in columns}, "_"
        for name in self.inputs.keys() & {"", "prediction", "probabilities"}:
            raise ValueError(f"An input of the graph cannot have the name {name!r}. Rename it.")
        while any(name.startswith(self.prefix) for name in self.inputs):
            self.prefix += "_"
        self.texts: set[Any] = {(None, node.data) for node in graph if node.op == "constant"}
        self.texts |= {(n.args[0], key) for n in graph if n.op == "lookup" for key in n.data[0]}
        self.names: dict[Node, str] = {}
        for node in graph:
            args = [self.names[arg] for arg in node.args]
            is_plain = node.op in OPERATORS
            self.names[node] = (
                self.add(OPERATORS[node.op], *args)
                if is_plain
                else getattr(self, f"_{node.op}")(node, *args)
            )

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        """The name of the result. What has been worked out already is not added again."""
        if (key := (op, inputs, repr(attributes))) not in self.known:
            self.known[key] = name = f"{self.prefix}{len(self.known)}"
            self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return self.known[key]

    def constant(self, values: Any) -> str:
        is_text = isinstance(values, list) and isinstance(values[0], str)
        array = np.array(values, object if is_text else None)
        key = tuple(values) if is_text else (array.dtype, array.shape, array.tobytes())
        if key not in self.known:
            self.known[key] = name = f"{self.prefix}{len(self.known)}"
            self.constants.append(numpy_helper.from_array(array, name))
        return self.known[key]

    def output(self, name: str, value: str, kind: str, shape: list[int]) -> Any:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        return helper.make_tensor_value_info(name, TYPES[kind], ["rows", *shape])

    def stacked(self, nodes: Any) -> str:
        """A matrix with a column for each."""
        columns = [self.add("Unsqueeze", self.names[node], self.constant([1])) for node in nodes]
        return self.add("Concat", *columns, axis=1)

    def taken(self, values: Any, places: str) -> str:
        return self.add("Gather", self.constant(values), places)

    def _column(self, node: Node) -> str:
        is_own = self.inputs[node.data] == node.kind
        return node.data if is_own else self.add("Cast", node.data, to=TYPES[node.kind])

    def _constant(self, node: Node) -> str:
        return self.constant([node.data])

    def _cos(self, node: Node, x: str) -> str:
        """1 − 2·sin²(x/2), since many runtimes have the cosine in float32 alone."""
        sine = self.add("Sin", self.add("Mul", x, self.constant([0.5])))
        square = self.add("Mul", sine, sine)
        return self.add("Sub", self.constant([1.0]), self.add("Add", square, square))

    def _known(self, node: Node, x: str) -> str:
        """A text that the model has as a level is that level."""
        own = [t for t in NO_TEXT if self.texts.isdisjoint([(node.args[0], t), (None, t)])]
        if node.args[0].kind == "whole" or not own:
            return self.constant([True])
        return self.add("Less", self._places(x, own, "strings"), self.constant([0]))

    def _places(self, x: str, keys: list[Any], kind: str) -> str:
        """Among the keys, or −1."""
        table = {f"keys_{kind}": keys, "values_int64s": range(len(keys)), "default_int64": -1}
        return self.add("LabelEncoder", x, domain="ai.onnx.ml", **table)

    def _lookup(self, node: Node, x: str) -> str:
        (keys, values, otherwise), kind = node.data, node.args[0].kind
        if not keys:
            return self.constant([otherwise])
        if kind != "number":
            places = self._places(x, keys, "strings" if kind == "text" else "int64s")
            return self.taken(np.append(values, otherwise), places)
        order = np.argsort(keys := np.array(keys, float))
        places = self._count_below(x, keys[order][1:])
        is_found = self.add("Equal", self.taken(keys[order], places), x)
        return self.add(
            "Where", is_found, self.taken(values[order], places), self.constant([otherwise])
        )

    def _steps(self, node: Node, x: str) -> str:
        return self.taken(node.data[1], self._count_below(x, node.data[0]))

    def _count_below(self, x: str, edges: np.ndarray) -> str:
        """The edges at or below x, by a binary search. Nothing lies above the padding of NaN."""
        bits, count = max(len(edges).bit_length(), 1), self.constant([0])
        padded = np.concatenate([[np.nan], edges, np.full(2**bits - 1 - len(edges), np.nan)])
        for bit in reversed(range(bits)):
            more = self.add("Add", count, self.constant([2**bit]))
            count = self.add(
                "Where", self.add("LessOrEqual", self.taken(padded, more), x), more, count
            )
        return count

    def _position(self, node: Node, x: str, *candidates: str) -> str:
        found = self.constant([np.nan])
        for k, each in reversed(list(enumerate(candidates))):
            found = self.add("Where", self.add("Equal", x, each), self.constant([float(k)]), found)
        return found

    def _dot(self, node: Node, *terms: str) -> str:
        """The input columns make one matrix product. Other terms may be the same in all rows."""
        is_input = np.array([arg.op == "column" for arg in node.args])
        parts = [
            term if weight == 1 else self.add("Mul", self.constant([weight]), term)
            for weight, term in zip(
                node.data[~is_input], np.array(terms, object)[~is_input], strict=True
            )
        ]
        if is_input.any():
            columns = self.stacked([arg for arg in node.args if arg.op == "column"])
            product = self.add("MatMul", columns, self.constant(node.data[is_input, None]))
            parts.append(self.add("Squeeze", product, self.constant([1])))
        return self.add("Sum", *parts)
