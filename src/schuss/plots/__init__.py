"""Plots in one call. Each returns its Matplotlib axes, and draws on `ax` if that is given.

`model, x, y` is a `Model` and a table, or an estimator or a `Sequential` and arrays. Where several
models can be compared, `model` may be a list, or a dict from the names to show.
"""

from schuss.plots.explanations import contributions, importance, partial_dependence
from schuss.plots.fits import decision_boundary, fit
from schuss.plots.formulas import activations, losses
from schuss.plots.image_grid import images
from schuss.plots.learning_curves import learning_curve
from schuss.plots.linear import coefficient_path, coefficients
from schuss.plots.maps import embedding, row_map
from schuss.plots.quality import (
    calibration,
    confusion_matrix,
    precision_recall,
    residuals,
    roc,
    true_against_predicted,
)
from schuss.plots.training import descent, loss_curves, rewards

__all__ = [
    "activations",
    "calibration",
    "coefficient_path",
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
    "residuals",
    "rewards",
    "roc",
    "row_map",
    "true_against_predicted",
]
