"""What the gradient-descent estimators share: parameters, resuming, and divergence."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state

from schuss import metrics
from schuss.engine import losses
from schuss.engine.settings import Objective
from schuss.errors import SchussError
from schuss.estimators import inputs
from schuss.estimators.base import LinearClassifier, LinearModel, LinearRegressor, parameters
from schuss.linear.design import Design
from schuss.linear.problem import Fit, Penalty

if TYPE_CHECKING:
    from schuss.linear.descent import Descent, Progress
    from schuss.linear.epochs import History, Plan

REGRESSION_LOSSES = {
    "squared_error": losses.SQUARED,
    "huber": losses.HUBER,
    "epsilon_insensitive": losses.EPSILON_INSENSITIVE,
    "squared_epsilon_insensitive": losses.SQUARED_EPSILON_INSENSITIVE,
}
MARGIN_LOSSES = {
    "hinge": losses.HINGE,
    "log_loss": losses.LOGISTIC,
    "modified_huber": losses.MODIFIED_HUBER,
    "squared_hinge": losses.SQUARED_HINGE,
    "perceptron": losses.HINGE,
}
RULES: dict[str, inputs.Rule] = {
    "average": (
        lambda step: isinstance(step, Integral) and int(step) >= 0,
        "True, False or a step",
    ),
    "batch_size": inputs.optional(inputs.COUNT),
    "early_stopping": inputs.FLAG,
    "epsilon": inputs.NOT_NEGATIVE,
    "eta0": inputs.optional(inputs.POSITIVE),
    "learning_rate": inputs.one_of("constant", "optimal", "invscaling", "adaptive"),
    "n_iter_no_change": inputs.COUNT,
    "penalty": inputs.one_of("l2", "l1", "elasticnet", None),
    "power_t": inputs.NOT_NEGATIVE,
    "record_steps": inputs.FLAG,
    "shuffle": inputs.FLAG,
    "tol": inputs.optional(inputs.NOT_NEGATIVE),
    "validation_fraction": inputs.INSIDE_SHARE,
}
_DEFAULT_RATE = 0.01


@parameters
class GradientDescent(LinearModel):
    """scikit-learn's parameters, and two more.

    `batch_size` is the number of rows in a step, or None for all. With `record_steps`,
    `step_losses_` has each batch's loss before its step, and `step_coefs_` and `step_intercepts_`
    the parameters after it. `loss_curve_` always has each epoch's mean loss.

    A given `eta0` that diverges is an error. The default, None, is 0.01, lowered if it diverges.
    """

    loss: str = ""
    _: KW_ONLY
    penalty: str | None = "l2"
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = True
    verbose: int = 0
    epsilon: float = 0.1
    random_state: Any = None
    learning_rate: str = "invscaling"
    eta0: float | None = None
    power_t: float = 0.25
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    warm_start: bool = False
    average: bool | int = False
    batch_size: int | None = 1
    record_steps: bool = False
    threads: int | None = None

    def _train(
        self, design: Design, targets: np.ndarray, weights: np.ndarray | None, partial: bool
    ) -> Fit:
        from schuss.linear import epochs

        resumes = partial and hasattr(self, "_progress")
        plan = self._plan(partial, self._ceiling if resumes else np.inf)
        start = self._progress if resumes else self._start(design, len(targets))
        descent = self._descent(design, len(targets))
        rows, score = self._hold_out(design, targets, weights, plan)
        usual_loss = self._usual_loss if resumes else 0.0
        worst_loss = float(np.finfo(np.float32).max)
        if epochs.can_diverge(descent):
            usual_loss = max(
                usual_loss, self._loss_without_training(design, targets, weights, not resumes)
            )
            # A few online rows can be far off for good reasons; a whole epoch cannot.
            worst_loss = (1e4 if partial else 100) * usual_loss + 1e-30
        try:
            descent.feed(design, targets, weights)
            while True:
                try:
                    history = epochs.run_epochs(descent, start, rows, plan, worst_loss, score)
                    break
                except epochs.Diverged as error:
                    plan = self._slower(plan, epochs.stable_rate(design, weights), error.args[0])
        except SchussError:
            design.refuse_bad_values()  # the engine's own message speaks of networks
            raise
        finally:
            descent.release()
        if not partial:
            self.__dict__.pop("_program").retire()
        self._progress: Progress = history.progress
        self._ceiling: float = plan.schedule.ceiling
        self._usual_loss: float = usual_loss
        self._keep_history(history, resumes)
        fitted = history.fit(plan)
        return replace(fitted, coef=fitted.coef[:, design.order])

    def _objective(self) -> Objective:
        if self.loss in MARGIN_LOSSES:
            return Objective(MARGIN_LOSSES[self.loss], float(self.loss != "perceptron"))
        scale = 0.5 if self.loss == "squared_error" else 1.0
        return Objective(REGRESSION_LOSSES[self.loss], float(self.epsilon), scale=scale)

    def _plan(self, partial: bool, ceiling: float) -> "Plan":
        from schuss.linear.epochs import Plan, Schedule

        if self.learning_rate == "optimal" and self.alpha == 0:
            raise SchussError("learning_rate='optimal' divides by alpha, so alpha must be above 0.")
        if partial and self.early_stopping:
            raise SchussError("partial_fit makes a single pass, so early_stopping must be False.")
        seed = self.random_state
        if not (isinstance(seed, int) and seed >= 0):
            with inputs.as_schuss_errors():
                seed = int(check_random_state(seed).randint(2**31 - 1))
        first = self.eta0 or _DEFAULT_RATE
        return Plan(
            Schedule(self.learning_rate, first, self.power_t, self.alpha, ceiling),
            epochs=1 if partial else self.max_iter,
            tolerance=None if partial else self.tol,
            patience=self.n_iter_no_change,
            shuffle=self.shuffle,
            seed=seed,
            average_from=int(self.average),
            record_steps=self.record_steps,
        )

    def _slower(self, plan: "Plan", stable_rate: float, epoch: int) -> "Plan":
        rate = float(np.max(plan.schedule.rates(np.ones(1))))
        problem = (
            f"Gradient descent diverged in epoch {epoch}: the learning rate {rate:g} is too high"
        )
        if self.eta0 is not None or rate <= stable_rate:
            raise SchussError(
                f"{problem} for this data. Standardise the columns, or lower eta0 "
                f"({min(stable_rate, rate / 10):.2g} is safe with learning_rate='constant')."
            ) from None
        message = (
            f"{problem}, so {stable_rate:.2g} was used. Standardise the columns to learn faster."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=6)
        return replace(plan, schedule=replace(plan.schedule, ceiling=stable_rate))

    def _start(self, design: Design, outputs: int) -> "Progress":
        from schuss.linear.descent import Progress

        if earlier := self._earlier_fit(design, outputs):
            return Progress.starting_at(design.restore(earlier.coef), earlier.intercept)
        return Progress.starting_at(np.zeros((outputs, design.width)), np.zeros(outputs))

    def _descent(self, design: Design, outputs: int) -> "Descent":
        """The last program is kept, because building one takes longer than an online step."""
        from schuss.linear.descent import Descent, Recipe

        ratio = {"l1": 1.0, "elasticnet": self.l1_ratio}.get(self.penalty or "", 0.0)
        recipe = Recipe(
            self._objective(), Penalty.elastic(self.alpha if self.penalty else 0, ratio),
            min(self.batch_size or len(design), len(design)), design.width, outputs,
            design.sparse is not None, design.intercept, self.threads,
        )  # fmt: skip
        if "_program" not in vars(self) or self._program.recipe != recipe:
            self._program: Descent = Descent.of(recipe)
        return self._program

    def _loss_without_training(
        self, design: Design, targets: np.ndarray, weights: np.ndarray | None, fresh: bool
    ) -> float:
        """The mean loss of zero coefficients or, if it is larger, of a warm start."""
        objective, scores = self._objective(), [np.zeros(1)]
        if fresh and (earlier := self._earlier_fit(design, len(targets))):
            scores.append(design.scores(earlier))
        terms = (objective.loss.value(each, targets, objective.parameter) for each in scores)
        totals = (each.sum() if weights is None else (each @ weights).sum() for each in terms)
        return float(max(totals)) * objective.scale / len(design)

    def _hold_out(
        self, design: Design, targets: np.ndarray, weights: np.ndarray | None, plan: "Plan"
    ) -> tuple[np.ndarray, Callable[[Fit], float] | None]:
        """The rows to train on and, for early stopping, a score on the others."""
        rows = np.arange(len(design))
        if not self.early_stopping:
            return rows, None
        classes = _best_class(targets - 0.5) if isinstance(self, LinearClassifier) else None
        with inputs.as_schuss_errors():
            rows, held = train_test_split(
                rows, test_size=self.validation_fraction, random_state=plan.seed, stratify=classes
            )
        part, part_weights = design.take(held), None if weights is None else weights[held]

        def score(fitted: Fit) -> float:
            scores = part.scores(replace(fitted, coef=fitted.coef[:, design.order]))
            if classes is None:
                return metrics.r2(targets[0, held], scores[0], part_weights)
            return metrics.accuracy(classes[held], _best_class(scores), part_weights)

        return np.sort(rows), score

    def _keep_history(self, history: "History", resumes: bool) -> None:
        self.t_ = history.progress.clock.step + 1.0
        self.loss_curve_: list[float] = self.loss_curve_ if resumes else []
        self.loss_curve_ += history.epoch_losses
        flat = isinstance(self, LinearRegressor)
        recorded = {
            "step_losses_": [loss for loss, _ in history.steps],
            "step_coefs_": [fit.coef[0] if flat else fit.coef for _, fit in history.steps],
            "step_intercepts_": [
                fit.intercept[0] if flat else fit.intercept for _, fit in history.steps
            ],
        }
        for name, values in recorded.items():
            earlier = self.__dict__.pop(name, None)
            if values:
                joins = resumes and earlier is not None
                setattr(
                    self, name, np.concatenate([earlier, values]) if joins else np.array(values)
                )

    def _is_unpenalised(self) -> bool:
        return False  # descent needs no baseline level, and would only be slowed by one

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_program"}


def _best_class(scores: np.ndarray) -> np.ndarray:
    return (scores[0] > 0).astype(int) if len(scores) == 1 else scores.argmax(axis=0)
