"""A whole model as one ONNX graph: features, learner, adjustments and labels."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from schuss.errors import SchussError
from schuss.export import networks
from schuss.export.builder import Builder
from schuss.export.features import Features
from schuss.export.tracing import take
from schuss.model.fitted import Model
from schuss.nn import Sequential


def convert(model: object) -> onnx.ModelProto:
    if isinstance(model, Model):
        return _from_model(model)
    if not isinstance(model, Sequential):
        raise SchussError(f"Only a Model or a Sequential exports to ONNX, not {model!r:.80}.")
    builder, columns = Builder(), model.stack.columns
    metadata = {} if columns is None else {"columns": json.dumps(columns)}
    return builder.finish({"output": networks.bare_outputs(builder, model)}, metadata)


def _from_model(model: Model) -> onnx.ModelProto:
    learner, target = model.learner, model.inputs.target
    if learner.kind not in _LEARNERS:
        raise SchussError(
            f"Cannot export {learner.description} to ONNX, which takes linear models and "
            "networks. Train one of those, or use `schuss serve`."
        )
    builder = Builder(reserved=model.features.inputs)
    dense, codes = Features(builder, model.inputs).trace()
    output: Any = model.adjustments.apply(_LEARNERS[learner.kind](learner, dense, codes))
    if not target.classes:
        return builder.finish({"prediction": output}, {"target": target.name})
    labels = target.decode(np.arange(len(target.classes)))
    outputs = {
        "prediction": take(labels, model.adjustments.choose(output)),
        "probabilities": target.in_class_order(output),
    }
    return builder.finish(outputs, {"target": target.name, "classes": json.dumps(model.classes)})


def _linear(learner: Any, dense: Any, codes: Any) -> Any:
    numbers, scores = len(learner.coef) - sum(learner.levels), learner.intercept
    if dense is not None:
        scores = networks.product(dense, learner.coef[:numbers], scores)
    if codes is not None:
        starts = np.cumsum([0, *learner.levels[:-1]])
        scores = scores + take(learner.coef[numbers:], codes + starts).sum(axis=1)
    return learner.answers(scores)


def _network(learner: Any, dense: Any, codes: Any) -> Any:
    output = networks.outputs_of(learner.network, dense, codes, is_value=not learner.classes)
    return learner.answers(output)


def _ensemble(learner: Any, dense: Any, codes: Any) -> Any:
    """The members' outputs become answers all at once, as if they were rows of a single one."""
    whole, classes = learner.ensemble, learner.ensemble.classes
    outputs = [networks.outputs_of(m, dense, codes, is_value=not classes) for m in whole.members]
    stacked = np.concatenate(outputs, axis=1).reshape(-1, outputs[0].shape[1])
    answers = (
        replace(whole, shares=[1.0]).answers([stacked]).reshape(-1, len(outputs), classes or 1)
    )
    average = (answers * np.array(whole.shares)[:, None]).sum(axis=1)
    return average if classes else average.reshape(-1)


_LEARNERS = {"linear": _linear, "network": _network, "ensemble": _ensemble}
