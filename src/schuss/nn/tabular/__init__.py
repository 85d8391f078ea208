"""The default model for tables: a small ensemble of networks, made of the public layers."""

from schuss.nn.tabular.ensemble import Ensemble
from schuss.nn.tabular.fitting import HeldOut, fit_ensemble
from schuss.nn.tabular.goal import LOSSES, probabilities
from schuss.nn.tabular.member import input_layer
from schuss.nn.tabular.settings import EFFORTS, Settings

__all__ = [
    "EFFORTS",
    "LOSSES",
    "Ensemble",
    "HeldOut",
    "Settings",
    "fit_ensemble",
    "input_layer",
    "probabilities",
]
