"""The default model for tables: a small ensemble of networks, made of the public layers."""

from schuss.nn.tabular.architecture import input_layer
from schuss.nn.tabular.ensemble import Ensemble, probabilities
from schuss.nn.tabular.fitting import fit_ensemble
from schuss.nn.tabular.settings import EFFORTS, Settings
from schuss.nn.tabular.target import LOSSES

__all__ = [
    "EFFORTS",
    "LOSSES",
    "Ensemble",
    "Settings",
    "fit_ensemble",
    "input_layer",
    "probabilities",
]
