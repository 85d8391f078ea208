"""Keras's layers for dense networks, and layers that read the columns of a table."""

from schuss.nn.layers.base import Layer
from schuss.nn.layers.core import (
    ELU,
    Activation,
    Dense,
    Dropout,
    LeakyReLU,
    ReLU,
    Residual,
    Softmax,
)
from schuss.nn.layers.lookups import Bag, Columns, Embedding, OneHot, PiecewiseLinear
from schuss.nn.layers.scaling import (
    BatchNormalization,
    LayerNormalization,
    Normalization,
    Rescaling,
    Scale,
)
from schuss.nn.layers.shapes import Flatten, Input, InputLayer, Reshape

__all__ = [
    "ELU",
    "Activation",
    "Bag",
    "BatchNormalization",
    "Columns",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "Input",
    "InputLayer",
    "Layer",
    "LayerNormalization",
    "LeakyReLU",
    "Normalization",
    "OneHot",
    "PiecewiseLinear",
    "ReLU",
    "Rescaling",
    "Reshape",
    "Residual",
    "Scale",
    "Softmax",
]
