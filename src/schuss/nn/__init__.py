"""Dense neural networks with Keras's names, on the compiled engine."""

from schuss.nn import (
    activations,
    backend,
    callbacks,
    data,
    initializers,
    layers,
    losses,
    metrics,
    models,
    optimizers,
    regularizers,
    saving,
    schedules,
    utils,
)
from schuss.nn.data import AUTOTUNE, Dataset
from schuss.nn.layers import *  # noqa: F403
from schuss.nn.saving import load_model
from schuss.nn.sequential import Sequential

__all__ = [
    "AUTOTUNE",
    "Dataset",
    "Sequential",
    "activations",
    "backend",
    "callbacks",
    "data",
    "initializers",
    "layers",
    "load_model",
    "losses",
    "metrics",
    "models",
    "optimizers",
    "regularizers",
    "saving",
    "schedules",
    "utils",
]
__all__ += layers.__all__
