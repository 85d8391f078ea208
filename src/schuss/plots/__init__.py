"""Plots in one call. Each returns its Matplotlib axes, and draws on `ax` if that is given.

`model, x, y` is a `Model` and a table, or an estimator or a `Sequential` and arrays. Where several
models can be compared, `model` may be a list, or a dict from the names to show.
"""

from schuss.plots.explanations import contributions, importance, partial_dependence
from schuss.plots.fits import decision_boundary, fit
from schuss.plots.formulas import activations, losses
from schuss.plots.maps import embedding, row_map
from schuss.plots.pictures import images
from schuss.plots.quality import (
    calibration,
    confusion_matrix,
    precision_recall,
    residuals,
    roc,
    true_against_predicted,
)
from schuss.plots.sample_sizes import learning_curve
from schuss.plots.training import descent, loss_curves, rewards
from schuss.plots.weights import coefficients, regularisation_path

__all__ = [
    "activations",
    "calibration",
    "coefficients",
    "confusion_matrix",
    "contributions",
    "decision_boundary",
    "descent",
    "embedding",
    "fit",
    "images",
    "importance",
    "learning_curve",
    "loss_curves",
    "losses",
    "partial_dependence",
    "precision_recall",
    "regularisation_path",
    "residuals",
    "rewards",
    "roc",
    "row_map",
    "true_against_predicted",
]
