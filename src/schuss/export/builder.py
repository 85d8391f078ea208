"""An ONNX graph under construction. Equal nodes are made once, and unused ones are left out."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import schuss
from schuss.export.tracing import Value

# The first versions that split and match text, and that look doubles up in a table.
OPSETS = {"": 20, "ai.onnx.ml": 4}
_IR_VERSION = 9


class Builder:
    def __init__(self, reserved: Iterable[str] = ()) -> None:
        """`reserved` are names that only an input may have."""
        self._taken, self._counter = set(reserved), itertools.count()
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: dict[bytes, onnx.TensorProto] = {}
        self._nodes: dict[bytes, onnx.NodeProto] = {}

    def input(self, name: str, dtype: type, shape: tuple[int, ...], about: str = "") -> Value:
        """`shape` is that of one row."""
        self._taken.add(name)
        value = Value(self, name, np.empty((0, *shape), dtype))
        self._inputs.append(_described(name, value, about))
        return value

    def unused_name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def node(self, op: str, *inputs: Any, like: np.ndarray, **attributes: Any) -> Value:
        """Inputs are values or arrays. `like` has the output's type and shape, with no rows."""
        names = [each.name if isinstance(each, Value) else self._constant(each) for each in inputs]
        domain, _, op = op.rpartition(".")
        for key, attribute in attributes.items():
            if isinstance(attribute, np.ndarray):
                attributes[key] = numpy_helper.from_array(attribute)
        node = helper.make_node(op, names, [], domain=domain, **attributes)
        node = self._nodes.setdefault(node.SerializeToString(), node)
        if not node.output:
            node.output.append(self._new_name(op))
            if op == "StringSplit":
                node.output.append(self._new_name("lengths"))
        return Value(self, node.output[0], like)

    def either(
        self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """Only one of the two is computed, for all the rows."""
        outer, branches = self._nodes, {}
        for branch, make in {"then_branch": then, "else_branch": otherwise}.items():
            self._nodes = {}
            result = make()
            nodes, _ = self._leading_to([result.name])
            branches[branch] = helper.make_graph(
                nodes, branch, [], [_described(result.name, result)]
            )
        self._nodes = outer
        return self.node("If", condition, like=result.like, **branches)

    def finish(self, outputs: Mapping[str, Value], metadata: dict[str, str]) -> onnx.ModelProto:
        named = {self.unused_name(name): value for name, value in outputs.items()}
        nodes, used = self._leading_to(value.name for value in named.values())
        nodes += [helper.make_node("Identity", [v.name], [name]) for name, v in named.items()]
        constants = [tensor for tensor in self._constants.values() if tensor.name in used]
        described = [_described(name, value) for name, value in named.items()]
        domains = {""} | {node.domain for node in _with_branches(nodes)}
        model = helper.make_model(
            helper.make_graph(nodes, "schuss", self._inputs, described, constants),
            opset_imports=[helper.make_opsetid(each, OPSETS[each]) for each in sorted(domains)],
            ir_version=_IR_VERSION,
            producer_name="schuss",
            producer_version=schuss.__version__,
        )
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, array: Any) -> str:
        tensor = numpy_helper.from_array(np.asarray(array))
        tensor = self._constants.setdefault(tensor.SerializeToString(), tensor)
        tensor.name = tensor.name or self._new_name("constant")
        return tensor.name

    def _new_name(self, stem: str) -> str:
        return self.unused_name(f"{stem}_{next(self._counter)}")

    def _leading_to(self, results: Iterable[str]) -> tuple[list[onnx.NodeProto], set[str]]:
        """The nodes that the results need, and the name of everything that those read."""
        used, nodes = set(results), []
        for node in reversed(self._nodes.values()):
            if node.output[0] in used:
                nodes.append(node)
                used.update(name for inner in _with_branches([node]) for name in inner.input)
        return nodes[::-1], used


def _with_branches(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from attribute.g.node


def _described(name: str, value: Value, about: str = "") -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, kind, ["rows", *value.shape[1:]], about)
