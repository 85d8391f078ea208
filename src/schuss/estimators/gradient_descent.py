"""What the gradient-descent estimators share: parameters, resuming, and divergence."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from schuss import metrics
from schuss.engine import losses
from schuss.engine.settings import Objective
from schuss.errors import SchussError
from schuss.estimators import inputs
from schuss.estimators.base import LinearModel, all_or_nothing, best_class, parameters
from schuss.linear.data import Data
from schuss.linear.design import Design
from schuss.linear.problem import Fit, Penalty

if TYPE_CHECKING:
    from schuss.linear.epochs import EpochLog, EpochPlan
    from schuss.linear.sgd_program import SGDProgram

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
    """What `SGDRegressor` and `SGDClassifier` share. The first describes the parameters."""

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

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Start at `coef_init` and `intercept_init`, shaped as `coef_` and `intercept_`."""
        data = self._read(X, y, sample_weight)
        start = self._warm_start(data)
        if coef_init is not None or intercept_init is not None:
            outputs = len(data.targets)
            start = start or Fit(np.zeros((outputs, data.design.width)), np.zeros(outputs))
            intercept = _read_start("intercept_init", intercept_init, start.intercept)
            coef = _read_start("coef_init", coef_init, start.coef)
            start = Fit(coef, intercept * data.design.intercept)
        return self._fit(data, start, partial=False)

    def _as_design(self, matrix: Any) -> Design:
        """Descent centres nothing, so a sparse matrix stays whole and its columns in order."""
        if not scipy.sparse.issparse(matrix):
            return super()._as_design(matrix)
        from schuss.linear.sparse_kernels import rows_of

        no_columns, order = np.empty((matrix.shape[0], 0)), np.arange(matrix.shape[1])
        return Design(no_columns, rows_of(matrix), order, bool(self.fit_intercept), self.threads)

    def _train(self, data: Data, start: Fit | None, partial: bool) -> Fit:
        """A partial fit resumes where the last fit ended."""
        from schuss.linear import epochs
        from schuss.linear.sgd_program import SGDState

        design, resumes = data.design, partial and hasattr(self, "_state")
        plan = self._plan(partial, self._ceiling if resumes else np.inf)
        state = self._state if resumes else SGDState.at(start, design.width, len(data.targets))
        program = self._program_for(design, len(data.targets))
        usual_loss = self._usual_loss if resumes else 0.0
        worst_loss = float(np.finfo(np.float32).max)
        try:
            program.feed(data)  # first, because it checks a sparse matrix's indices
            rows, score = self._hold_out(data, plan)
            if epochs.can_diverge(program):
                usual_loss = max(usual_loss, self._loss_without_training(data, start))
                # A few online rows can be far off for good reasons; a whole epoch cannot.
                worst_loss = (1e4 if partial else 100) * usual_loss + 1e-30
            while True:
                try:
                    log = epochs.run_epochs(program, state, rows, plan, worst_loss, score)
                    break
                except epochs.Diverged as error:
                    plan = self._slower(plan, epochs.stable_rate(data), error.args[0])
        except SchussError:
            design.refuse_bad_values()  # the engine's own message speaks of networks
            raise
        finally:
            program.release()
        if not partial:
            self.__dict__.pop("_program").retire()
        self._state: SGDState = log.state
        self._ceiling: float = plan.schedule.ceiling
        self._usual_loss: float = usual_loss
        self._keep_log(log, resumes)
        return log.fit(plan)

    def _objective(self) -> Objective:
        if self.loss in MARGIN_LOSSES:
            return Objective(MARGIN_LOSSES[self.loss], float(self.loss != "perceptron"))
        scale = 0.5 if self.loss == "squared_error" else 1.0
        return Objective(REGRESSION_LOSSES[self.loss], float(self.epsilon), scale=scale)

    def _plan(self, partial: bool, ceiling: float) -> "EpochPlan":
        from schuss.linear.epochs import EpochPlan, Schedule

        if self.learning_rate == "optimal" and self.alpha == 0:
            raise SchussError("learning_rate='optimal' divides by alpha, so alpha must be above 0.")
        if partial and self.early_stopping:
            raise SchussError("partial_fit makes a single pass, so early_stopping must be False.")
        seed = self.random_state
        if not (isinstance(seed, int) and seed >= 0):
            with inputs.as_schuss_errors():
                seed = int(check_random_state(seed).randint(2**31 - 1))
        first = self.eta0 or _DEFAULT_RATE
        return EpochPlan(
            Schedule(self.learning_rate, first, self.power_t, self.alpha, ceiling),
            epochs=1 if partial else self.max_iter,
            tolerance=None if partial else self.tol,
            patience=self.n_iter_no_change,
            shuffle=self.shuffle,
            seed=seed,
            average_from=int(self.average),
            record_steps=self.record_steps,
        )

    def _slower(self, plan: "EpochPlan", stable_rate: float, epoch: int) -> "EpochPlan":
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

    def _program_for(self, design: Design, outputs: int) -> "SGDProgram":
        """The last program is kept, because building one takes longer than an online step."""
        from schuss.linear.sgd_program import ProgramSettings, SGDProgram

        ratio = {"l1": 1.0, "elasticnet": self.l1_ratio}.get(self.penalty or "", 0.0)
        settings = ProgramSettings(
            self._objective(), Penalty.elastic(self.alpha if self.penalty else 0, ratio),
            min(self.batch_size or len(design), len(design)), design.width, outputs,
            design.sparse is not None, design.intercept, self.threads,
        )  # fmt: skip
        if "_program" not in vars(self) or self._program.settings != settings:
            self._program: SGDProgram = SGDProgram.of(settings)
        return self._program

    def _loss_without_training(self, data: Data, start: Fit | None) -> float:
        """The mean loss of zero coefficients or, if it is larger, of the start."""
        objective = self._objective()
        scores = [np.zeros(1), data.design.scores(start)] if start else [np.zeros(1)]
        terms = (objective.loss.value(each, data.targets, objective.parameter) for each in scores)
        largest = max(float(data.weighted(each).sum()) for each in terms)
        return largest * objective.scale / len(data.design)

    def _hold_out(
        self, data: Data, plan: "EpochPlan"
    ) -> tuple[np.ndarray, Callable[[Fit], float] | None]:
        """The rows to train on and, for early stopping, a score on the others."""
        rows = np.arange(len(data.design))
        if not self.early_stopping:
            return rows, None
        from sklearn.model_selection import train_test_split

        classes = best_class(data.targets - 0.5) if hasattr(self, "classes_") else None
        with inputs.as_schuss_errors():
            rows, held = train_test_split(
                rows, test_size=self.validation_fraction, random_state=plan.seed, stratify=classes
            )
        design, targets, weights = data.take(held)

        def score(fitted: Fit) -> float:
            scores = design.scores(fitted)
            if classes is None:
                return metrics.r2(targets[0], scores[0], weights)
            return metrics.accuracy(classes[held], best_class(scores), weights)

        return np.sort(rows), score

    def _keep_log(self, log: "EpochLog", resumes: bool) -> None:
        self.t_ = log.state.clock.step + 1.0
        self.loss_curve_: list[float] = self.loss_curve_ if resumes else []
        self.loss_curve_ += log.epoch_losses
        output: Any = slice(None) if hasattr(self, "classes_") else 0
        recorded = {
            "step_losses_": [loss for loss, _ in log.steps],
            "step_coefs_": [fit.coef[output] for _, fit in log.steps],
            "step_intercepts_": [fit.intercept[output] for _, fit in log.steps],
        }
        for name, values in recorded.items():
            earlier = self.__dict__.pop(name, None)
            joins = resumes and earlier is not None
            if values:
                setattr(self, name, np.concatenate([earlier, values] if joins else [values]))

    def _is_unpenalised(self) -> bool:
        return False  # descent needs no baseline level, and would only be slowed by one

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_program"}


def _read_start(name: str, given: Any, default: np.ndarray) -> np.ndarray:
    if given is None:
        return default
    with inputs.as_schuss_errors():
        values = np.asarray(given, np.float64)
    if values.squeeze().shape != default.squeeze().shape or not np.isfinite(values).all():
        raise SchussError(
            f"{name} must be finite numbers of shape {default.shape}; its shape is {values.shape}."
        )
    return values.reshape(default.shape)
