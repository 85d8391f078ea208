"""The fitted model that users hold, and its file."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from schuss import storage
from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.features import Decision, Encoder
from schuss.model.adjustments import Adjustments
from schuss.model.inputs import Inputs
from schuss.model.intervals import Intervals
from schuss.model.learner import Learner
from schuss.model.scores import Comparison, compare, score
from schuss.model.target import Label
from schuss.tables import ReadOptions

if TYPE_CHECKING:
    from schuss.linear.summary import Summary

# Imported when a file needs them: a linear model predicts without Numba.
_LEARNERS = {
    "ensemble": ("schuss.model.networks", "EnsembleLearner"),
    "network": ("schuss.model.networks", "NetworkLearner"),
    "linear": ("schuss.model.linear", "LinearLearner"),
}


@dataclass(frozen=True)
class Training:
    """How a model was trained, and how it did on the test rows."""

    rows: int  # that the model learned from
    unused_rows: int  # that had no label, or a weight of 0
    split: str  # how the test rows were chosen
    test: Comparison | None
    refit: bool  # whether it was trained again after the test, on all rows
    seed: int
    columns: tuple[Decision, ...]  # what was done with each column of the table
    warnings: tuple[str, ...] = ()  # of leaks that would make the scores too good
    tuning: dict[str, Any] | None = None  # from `tune`: the best `settings`, and all the `trials`

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(
            rows=int(state["rows"]),
            unused_rows=int(state["unused_rows"]),
            split=str(state["split"]),
            test=state["test"] and Comparison(**state["test"]),
            refit=bool(state["refit"]),
            seed=int(state["seed"]),
            columns=tuple(Decision(**decision) for decision in state["columns"]),
            warnings=tuple(map(str, state.get("warnings", ()))),
            tuning=state.get("tuning"),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Everything between a raw table and a prediction. `train` and `load` make one.

    `data` is anything that `read_table` takes, with the same options. Columns are matched by name,
    and those that the model does not use may be present or not. `history` holds the earlier rows
    that rolling and lag features need.
    """

    inputs: Inputs
    learner: Learner
    average: np.ndarray  # the baseline's one prediction
    training: Training
    adjustments: Adjustments = field(default_factory=Adjustments)
    intervals: Intervals | None = None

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

    def predict(
        self,
        data: Any,
        *,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> np.ndarray:
        """The label of each row, or its value in the target's units."""
        encoded = self.inputs.encode(data, history, options, threads)
        return self._decode(self._output(encoded, threads))

    def predict_proba(
        self,
        data: Any,
        *,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> np.ndarray:
        """Probabilities of shape (rows, classes), in the order of `classes`."""
        if self.classes is None:
            raise SchussError(
                f"This model predicts the number {self.target!r}, so it has no probabilities. "
                "Use predict, or train with task='classification'."
            )
        encoded = self.inputs.encode(data, history, options, threads)
        return self.inputs.target.in_class_order(self._output(encoded, threads))

    def predict_interval(
        self,
        data: Any,
        coverage: float = 0.9,
        *,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> np.ndarray:
        """Lower and upper ends, of shape (rows, 2), that hold that share of the true values."""
        encoded = self.inputs.encode(data, history, options, threads)
        return self._interval(self._output(encoded, threads), encoded, coverage)

    def predict_columns(
        self,
        data: Any,
        *,
        coverage: float | None = None,
        keep: str | Sequence[str] = (),
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> dict[str, np.ndarray]:
        """`prediction`, and `proba_<class>` for each class, from one reading of the data.

        A `coverage` adds the interval's `lower` and `upper`. Columns of the data that are named in
        `keep`, such as an id, come first.
        """
        keep = [keep] if isinstance(keep, str) else keep
        encoded, kept = self.inputs.encode_keeping(keep, data, history, options, threads)
        target, output = self.inputs.target, self._output(encoded, threads)
        columns = {"prediction": self._decode(output)}
        if coverage is not None:
            columns["lower"], columns["upper"] = self._interval(output, encoded, coverage).T
        for label in target.classes:
            columns[f"proba_{label}"] = output[:, target.labels.index(label)]
        for name in kept.keys() & columns.keys():
            raise SchussError(f"Cannot keep {name!r}: the predictions have a column of that name.")
        return kept | columns

    def predict_one(
        self, row: Mapping[str, Any], *, history: Sequence[Mapping[str, Any]] | None = None
    ) -> Label:
        """The label or value of one raw row, as a plain Python value. It does not use Polars."""
        return self._decode(self._output(self.inputs.encode_row(row, history), threads=1)).item()

    def evaluate(
        self,
        data: Any,
        *,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> dict[str, float]:
        """Scores over all the labelled rows, weighted if the model was. NaN means undefined."""
        encoded, answers = self.inputs.encode_labelled(data, history, options, threads)
        return score(self._output(encoded, threads), answers, self.adjustments)

    def compare(
        self,
        data: Any,
        *,
        history: Any = None,
        threads: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> Comparison:
        """The scores of `evaluate`, beside those of the baseline."""
        encoded, answers = self.inputs.encode_labelled(data, history, options, threads)
        return compare(self._output(encoded, threads), self.average, answers, self.adjustments)

    def summary(self) -> "Summary":
        """A linear model's coefficients, in the names and units of the table."""
        if not hasattr(self.learner, "summary"):
            raise SchussError("Only a linear model has coefficients. Train with model='linear'.")
        return self.learner.summary()

    def save(self, path: storage.FilePath) -> None:
        """Write the whole model to one file, atomically."""
        storage.save(path, "model", self.to_state())

    def _output(self, encoded: Encoded, threads: int | None) -> np.ndarray:
        return self.adjustments.apply(self.learner.predict(encoded, threads))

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

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets a model be copied, or sent to a worker process."""
        return self.from_state, (self.to_state(),)

    def to_state(self) -> dict[str, Any]:
        return self.inputs.to_state() | {
            "learner": {"kind": self.learner.kind, "state": self.learner.to_state()},
            "average": self.average,
            "training": asdict(self.training),
            "adjustments": asdict(self.adjustments),
            "intervals": self.intervals and self.intervals.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        inputs, kind = Inputs.from_state(state), state["learner"]["kind"]
        if kind not in _LEARNERS:
            raise ValueError(f"this version of Schuss has no learner called {kind!r}")
        module, name = _LEARNERS[kind]
        learner = getattr(importlib.import_module(module), name).from_state(
            state["learner"]["state"]
        )
        classes, average = len(inputs.target.classes), np.asarray(state["average"], np.float64)
        learner.check(inputs.encoder.layout, classes)
        if average.shape != ((classes,) if classes else ()):
            raise ValueError("the baseline does not match the classes")
        adjustments, intervals, layout = Adjustments(), None, inputs.encoder.layout
        if state.get("adjustments") is not None:
            adjustments = Adjustments.from_state(state["adjustments"], classes)
        if state.get("intervals") is not None:
            width = len(layout.numbers) + len(layout.categories)
            intervals = Intervals.from_state(state["intervals"], width)
        training = Training.from_state(state["training"])
        return cls(inputs, learner, average, training, adjustments, intervals)


def load(path: storage.FilePath) -> Any:
    """Open a saved `Model`, or a saved `nn.Sequential`. No code in the file is ever run."""
    return storage.load(path, {"model": Model.from_state, "sequential": _sequential_from_state})


def _sequential_from_state(state: dict[str, Any]) -> Any:
    from schuss.nn import Sequential

    return Sequential.from_state(state)
