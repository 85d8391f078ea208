"""What is done to a learner's output: calibration, a decision threshold, and a floor at zero."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from schuss import metrics
from schuss.engine.activations import SOFTMAX

THRESHOLD_METRICS = ("f1", "accuracy", "balanced_accuracy")

_SMALLEST_PROBABILITY = 1e-100
_POWERS = (0.1, 5.0)
# The gain in log-likelihood that chance alone reaches about once in 50 tables.
_GAIN_BY_CHANCE = 4.0
# Averaging several networks softens their probabilities by up to this power.
_SOFTENED_BY_AVERAGING = 0.75


@dataclass(frozen=True)
class Adjustments:
    """By default, none."""

    power: float = 1.0  # of the probabilities: one over the temperature
    shift: float = 0.0  # of the log-odds, for two classes
    threshold: float | None = None  # the probability from which the positive class is predicted
    never_negative: bool = False

    def apply(self, output: np.ndarray) -> np.ndarray:
        if output.ndim == 1:
            return np.maximum(output, 0) if self.never_negative else output
        if (self.power, self.shift) == (1, 0):
            return output
        scores = self.power * _log(output)
        scores[:, 1] += self.shift
        return SOFTMAX.value(scores, None)

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """The index of the class to predict."""
        if self.threshold is None:
            return probabilities.argmax(axis=1)
        return (probabilities[:, 1] >= self.threshold).astype(np.intp)

    def choose_one(self, probabilities: list[float]) -> int:
        """`choose` after `apply`, for one row. A power alone keeps the classes' order."""
        if self.threshold is None and not self.shift:
            return probabilities.index(max(probabilities))
        if self.power == 1 and self.threshold is not None and not self.shift:
            return int(probabilities[1] >= self.threshold)
        no, yes = (math.log(max(each, _SMALLEST_PROBABILITY)) for each in probabilities)
        positive = 0.5 + 0.5 * math.tanh((self.power * (yes - no) + self.shift) / 2)
        return int(positive > 0.5 if self.threshold is None else positive >= self.threshold)

    @property
    def description(self) -> str:
        parts = []
        if (self.power, self.shift) != (1, 0):
            shift = f" and a shift of {self.shift:+.2f}" if self.shift else ""
            parts.append(f"calibrated with a temperature of {1 / self.power:.2f}{shift}")
        if self.threshold is not None:
            parts.append(f"positive from a probability of {self.threshold:.3g}")
        if self.never_negative:
            parts.append("never negative, like the target")
        return "; ".join(parts)

    @classmethod
    def from_state(cls, state: dict[str, Any], classes: int) -> Self:
        power, shift, threshold = float(state["power"]), float(state["shift"]), state["threshold"]
        if not (_POWERS[0] <= power <= _POWERS[1] and math.isfinite(shift)):
            raise ValueError("the calibration is out of range")
        if shift and classes != 2:
            raise ValueError("the calibration has a shift, which is for two classes")
        if threshold is not None and not (classes == 2 and 0 <= float(threshold) <= 1):
            raise ValueError("the threshold is not a probability of one of two classes")
        return cls(power, shift, threshold and float(threshold), bool(state["never_negative"]))


def calibration(
    probabilities: np.ndarray,
    truth: np.ndarray,
    weight: np.ndarray | None,
    with_shift: bool,
    for_average: bool = False,
) -> Adjustments:
    """The temperature, and shift, of least log loss, shrunk by as much as chance explains.

    With few rows or a small gain, nothing is changed. `for_average` says that the probabilities
    are single members', and that the result is for their average.
    """
    share = np.full(len(truth), 1 / len(truth)) if weight is None else weight / weight.sum()
    logs = _log(probabilities)
    terms = np.stack([logs, np.broadcast_to([0.0, 1.0], logs.shape)] if with_shift else [logs])
    observed = terms[:, np.arange(len(truth)), truth] @ share
    unchanged = np.array([1.0, 0.0])[: len(terms)]
    best = unchanged.copy()
    for _ in range(30):  # Newton's method, in short steps
        adjusted = Adjustments(*best).apply(probabilities)
        means = (terms * adjusted).sum(axis=2)
        centred = terms - means[:, :, None]
        curvature = np.tensordot(centred * (adjusted * share[:, None]), centred, ([1, 2], [1, 2]))
        step = np.linalg.solve(curvature + 1e-9 * np.eye(len(best)), observed - means @ share)
        best += step / max(1, 2 * abs(step[0]) / best[0], abs(step[-1]))
        best[0] = np.clip(best[0], *_POWERS)
        if np.abs(step).max() < 1e-3:
            break
    already = np.clip(best[0], _SOFTENED_BY_AVERAGING, 1) if for_average else 1
    before, after = (
        metrics.log_loss(truth, each.apply(probabilities), weight)
        for each in (Adjustments(already), Adjustments(*best))
    )
    best[0] /= already
    gain = (before - after) / (share @ share)
    if not gain > _GAIN_BY_CHANCE:
        return Adjustments()
    return Adjustments(*(best + (unchanged - best) * _GAIN_BY_CHANCE / gain).tolist())


def best_threshold(
    metric: str, probability: np.ndarray, truth: np.ndarray, weight: np.ndarray | None
) -> float:
    """The cut between two probabilities of the positive class that gives the highest `metric`."""
    hits, alarms = metrics.ranked_counts(truth, probability, weight)
    positives, negatives = hits[-1], alarms[-1]
    if metric == "f1":
        merit = hits / (hits + alarms + positives)
    else:
        merit = hits - alarms * (1 if metric == "accuracy" else positives / negatives)
    falling = np.r_[1, np.unique(probability)[::-1], 0]
    return float(falling[merit.argmax() :][:2].mean())


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _SMALLEST_PROBABILITY))
