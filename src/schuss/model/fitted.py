"""The fitted model that users hold, and its file."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from schuss import storage
from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import Encoder
from schuss.memory import Memory
from schuss.model import pieces
from schuss.model.adjustments import Adjustments
from schuss.model.drift.profile import Profile
from schuss.model.explanations.reference import Reference
from schuss.model.inputs import Inputs, Row
from schuss.model.intervals import Intervals
from schuss.model.learner import Learner
from schuss.model.pieces import Scoring
from schuss.model.record import Training
from schuss.model.scores import Comparison
from schuss.model.target import Label
from schuss.tables import ReadOptions

if TYPE_CHECKING:
    from schuss.linear.summary import Summary
    from schuss.model.drift.verdict import Drift
    from schuss.model.explanations.dependence import Dependence
    from schuss.model.explanations.permutation import Importance
    from schuss.model.explanations.reasons import Contributions

# Imported when a file needs them: a linear model predicts without Numba.
_LEARNERS = {
    "ensemble": ("schuss.model.networks.learners", "EnsembleLearner"),
    "network": ("schuss.model.networks.learners", "NetworkLearner"),
    "linear": ("schuss.model.linear", "LinearLearner"),
    "knn": ("schuss.model.neighbours.learner", "NeighbourLearner"),
}
_OTHER_FILES = {
    "sequential": ("schuss.nn", "Sequential"),
    "segments": ("schuss.model.segments", "Segments"),
    "agent": ("schuss.rl.agent", "Agent"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Everything between a raw table and a prediction. `train` and `load` make one.

    `data` is anything that `read_table` takes, with the same options. Columns are matched by name,
    and those that the model does not use may be present or not. The methods that predict or score
    a table also take these options:

        history: the earlier rows that rolling and lag features need.
        threads: by default, all the cores.
        memory: such as "2GB". A file that does not fit in it is read in pieces.
        client: a Dask client, a scheduler's address or "local", whose workers read the pieces.
    """

    inputs: Inputs
    learner: Learner
    average: np.ndarray  # the baseline's one prediction
    training: Training
    adjustments: Adjustments = field(default_factory=Adjustments)
    intervals: Intervals | None = None
    profile: Profile | None = None  # of the training rows, for `drift`
    reference: Reference | None = None  # what contributions are measured from

    @property
    def target(self) -> str:
        return self.inputs.target.name

    @property
    def task(self) -> str:
        """One of "regression", "binary" and "multiclass"."""
        return self.inputs.target.task

    @property
    def classes(self) -> list[Label] | None:
        """The sorted labels, which the columns of `predict_proba` follow; None for regression."""
        return list(self.inputs.target.classes) or None

    @property
    def positive(self) -> Label | None:
        """The one of two classes that precision, recall and lift are about."""
        return self.inputs.target.positive

    @property
    def threshold(self) -> float | None:
        """The probability from which `positive` is predicted, if one was asked for."""
        return self.adjustments.threshold

    @property
    def features(self) -> Encoder:
        return self.inputs.encoder

    @property
    def scores(self) -> dict[str, float]:
        """The scores on the test rows; empty if none were kept back."""
        return dict(self.training.test.scores) if self.training.test else {}

    @property
    def curves(self) -> dict[str, list[float]]:
        """Losses along the training: each member's on its validation rows, or a `Sequential`'s."""
        return getattr(self.learner, "curves", {})

    def predict(self, data: Any, **options: Unpack[Scoring]) -> np.ndarray:
        """The label of each row, or its value in the target's units."""
        return self._predict(data, options, lambda output, _: self._decode(output))

    def predict_proba(self, data: Any, **options: Unpack[Scoring]) -> np.ndarray:
        """Probabilities of shape (rows, classes), in the order of `classes`."""
        if self.classes is None:
            raise SchussError(
                f"This model predicts the number {self.target!r}, so it has no probabilities. "
                "Use predict, or train with task='classification'."
            )
        target = self.inputs.target
        return self._predict(data, options, lambda output, _: target.in_class_order(output))

    def predict_interval(
        self, data: Any, coverage: float = 0.9, **options: Unpack[Scoring]
    ) -> np.ndarray:
        """Lower and upper ends, of shape (rows, 2), that hold that share of the true values."""
        return self._predict(data, options, partial(self._interval, coverage=coverage))

    def predict_columns(
        self,
        data: Any,
        *,
        interval: float | None = None,
        reasons: int | None = None,
        keep: str | Sequence[str] = (),
        **options: Unpack[Scoring],
    ) -> dict[str, np.ndarray]:
        """`prediction`, and `proba_<class>` for each class, from one reading of the data.

        An `interval`, such as 0.9, adds the `lower` and `upper` ends that have that coverage, and
        `reasons` that many of the columns that most moved each row. Columns of the data that are
        named in `keep`, such as an id, come first.
        """

        def predict(encoded: Encoded, values: Any, threads: int | None) -> pieces.Columns:
            output = self.predict_encoded(encoded, threads)
            return self._columns(output, encoded, values, interval, reasons, threads)

        return pieces.predicted_columns(predict, self.inputs, data, keep, options)

    def predict_rows(
        self,
        rows: Sequence[Row],
        *,
        interval: float | None = None,
        reasons: int | None = None,
        history: Sequence[Row] | None = None,
        observe: Callable[[list[Any], np.ndarray], None] | None = None,
    ) -> dict[str, np.ndarray]:
        """As `predict_columns`, for a list of raw rows. It does not use Polars, and only the
        reasons of many rows take more than one thread.

        `observe`, for a monitor, is given the rows as they were read and the learner's output.
        """
        encoded, values = self.inputs.compute_rows(rows, history, reasons is not None)
        output = self.predict_encoded(encoded, threads=1)
        columns = self._columns(output, encoded, values, interval, reasons, threads=None)
        if observe is not None:
            observe(values, output)
        return columns

    def predict_one(self, row: Row, *, history: Sequence[Row] | None = None) -> Label:
        """The label or value of one raw row, as a plain Python value. It does not use Polars."""
        (output,) = self.learner.predict(self.inputs.encode_row(row, history), 1).tolist()
        if labels := self.inputs.target.labels:
            return labels[self.adjustments.choose_one(output)]
        return max(output, 0.0) if self.adjustments.never_negative else output

    def predict_encoded(self, encoded: Encoded, threads: int | None = None) -> np.ndarray:
        """From rows as `features` transforms them: values (rows,), or probabilities (rows, classes)
        in which the positive one of two classes is last."""
        return self.adjustments.apply(self.learner.predict(encoded, threads))

    def evaluate(self, data: Any, **options: Unpack[Scoring]) -> dict[str, float]:
        """Scores over all the labelled rows, weighted if the model was. NaN means undefined."""
        return pieces.compare_pieces(self, data, options, with_baseline=False).scores

    def compare_to_baseline(self, data: Any, **options: Unpack[Scoring]) -> Comparison:
        """The scores of `evaluate`, beside those of the baseline."""
        return pieces.compare_pieces(self, data, options, with_baseline=True)

    def importance(
        self,
        data: Any,
        *,
        sample: int | None = None,
        repeats: int = 5,
        seed: int = 0,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> "Importance":
        """How much worse the model does on a labelled table when each column is shuffled.

        Each column is shuffled `repeats` times among a `sample` of the rows. By default, the
        sample is smaller the more columns there are.
        """
        from schuss.model.explanations.permutation import importance

        return importance(
            self, data, pieces.Reading(history, options, threads), sample, repeats, seed
        )

    def partial_dependence(
        self,
        data: Any,
        column: str,
        *,
        points: int = 20,
        values: Iterable[Any] | None = None,
        sample: int = 2000,
        seed: int = 0,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> "Dependence":
        """The average prediction over a `sample` of the rows, as `column` is set to each value.

        Without `values`, it tries up to `points` quantiles or commonest levels of the data.
        """
        from schuss.model.explanations.dependence import partial_dependence

        how = pieces.Reading(history, options, threads)
        return partial_dependence(self, data, how, column, points, values, sample, seed)

    def contributions(
        self,
        data: Any,
        *,
        index: int | Sequence[int] | None = None,
        label: object = None,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> "Contributions":
        """What each column adds to the prediction of each row, or of those at `index`, from 0.

        `label` is the class to explain: by default the positive one of two, or a row's likeliest.
        """
        from schuss.model.explanations.reasons import contributions

        return contributions(self, data, pieces.Reading(history, options, threads), index, label)

    def drift(
        self,
        data: Any,
        *,
        history: Any = None,
        threads: int | None = None,
        memory: Memory = None,
        **options: Unpack[ReadOptions],
    ) -> "Drift":
        """Whether new rows differ from the training rows in ways that matter."""
        from schuss.model.drift.tables import drift

        return drift(self, data, pieces.Reading(history, options, threads), memory)

    def update(self, data: Any, **choices: Any) -> "Model":
        """A new model that has also learned from these rows. This one is not changed."""
        from schuss.workflow.updating import update

        return update(self, data, **choices)

    def summary(self) -> "Summary":
        """A linear model's coefficients, in the names and units of the table."""
        if not hasattr(self.learner, "summary"):
            raise SchussError("Only a linear model has coefficients. Train with model='linear'.")
        return self.learner.summary()

    def save(self, path: storage.FilePath) -> None:
        """Write the whole model to one file, atomically."""
        storage.save(path, "model", self.to_state())

    def _predict(self, data: Any, options: Scoring, answer: Callable[..., Any]) -> np.ndarray:
        def predict(piece: Any, how: pieces.Reading) -> np.ndarray:
            encoded = self.inputs.encode(piece, *how)
            return answer(self.predict_encoded(encoded, how.threads), encoded)

        return pieces.joined(pieces.each_piece(predict, self.inputs, data, **options))

    def _columns(
        self,
        output: np.ndarray,
        encoded: Encoded,
        values: Any,
        interval: float | None,
        reasons: int | None,
        threads: int | None,
    ) -> dict[str, np.ndarray]:
        target, columns = self.inputs.target, {"prediction": self._decode(output)}
        if interval is not None:
            columns["lower"], columns["upper"] = self._interval(output, encoded, interval).T
        if target.classes:
            ordered = target.in_class_order(output).T
            columns |= {f"proba_{label}": ordered[at] for at, label in enumerate(target.classes)}
        if reasons is not None:
            from schuss.model.explanations.reasons import reason_columns

            columns |= reason_columns(self, encoded, values, reasons, threads)
        return columns

    def _decode(self, output: np.ndarray) -> np.ndarray:
        if output.ndim == 1:
            return output
        return self.inputs.target.decode(self.adjustments.choose(output))

    def _interval(self, predicted: np.ndarray, encoded: Encoded, coverage: float) -> np.ndarray:
        if predicted.ndim != 1:
            raise SchussError(
                f"Intervals are for numbers, but this model predicts the classes of "
                f"{self.target!r}. Use their probabilities, or train with task='regression'."
            )
        if self.intervals is None:
            raise SchussError(
                "This model has no intervals, because it was trained with no validation rows. "
                "A network needs a validation_size above 0 (an estimator, early_stopping=True), "
                "and a linear model needs enough rows, groups or times to cross-validate."
            )
        ends = self.intervals.around(predicted, encoded, coverage)
        return self.adjustments.apply(ends.ravel()).reshape(ends.shape)

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {value:.4g}" for name, value in list(self.scores.items())[:3])
        positive = f", positive class {self.positive!r}" * (self.task == "binary")
        return (
            f"<Model of {self.target!r} ({self.task}{positive}): {self.learner.description}"
            f"{f'; test {scores}' if scores else ''}>"
        )

    def _repr_html_(self) -> str:
        """For Jupyter."""
        return importlib.import_module("schuss.report.notebook").model_html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets a model be copied, or sent to a worker process."""
        return self.from_state, (self.to_state(),)

    def to_state(self) -> dict[str, Any]:
        return self.inputs.to_state() | {
            "learner": {"kind": self.learner.kind, **self.learner.to_state()},
            "baseline": self.average,
            "training": asdict(self.training),
            "adjustments": asdict(self.adjustments),
            "intervals": self.intervals and self.intervals.to_state(),
            "profile": self.profile and self.profile.to_state(),
            "reference": self.reference and self.reference.to_state(self.features),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        inputs, kind = Inputs.from_state(state), state["learner"]["kind"]
        if kind not in _LEARNERS:
            raise ValueError(f"this version of Schuss has no learner called {kind!r}")
        learner = _build(*_LEARNERS[kind], state["learner"])
        classes, average = len(inputs.target.classes), np.asarray(state["baseline"], np.float64)
        layout = inputs.encoder.layout
        learner.check(layout, classes)
        if average.shape != ((classes,) if classes else ()):
            raise ValueError("the baseline does not match the classes")

        def section(name: str, kind: Any, context: Any) -> Any:
            return None if state.get(name) is None else kind.from_state(state[name], context)

        return cls(
            inputs,
            learner,
            average,
            Training.from_state(state["training"]),
            Adjustments.from_state(state["adjustments"], classes),
            section("intervals", Intervals, len(layout.numbers) + len(layout.categories)),
            section("profile", Profile, inputs),
            section("reference", Reference, inputs.encoder),
        )


def load(path: storage.FilePath) -> Any:
    """Open a saved `Model`, `nn.Sequential`, `Segments` or agent. No code in the file is run."""
    others: dict[str, Any] = {kind: partial(_build, *at) for kind, at in _OTHER_FILES.items()}
    return storage.load(path, others | {"model": Model.from_state})


def _build(module: str, name: str, state: dict[str, Any]) -> Any:
    return getattr(importlib.import_module(module), name).from_state(state)
