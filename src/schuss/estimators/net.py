"""Networks as scikit-learn estimators, with the parameters of its MLPs."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import assert_all_finite, check_is_fitted, check_random_state

from schuss.engine.activations import log_sum_exp
from schuss.errors import SchussError
from schuss.estimators import inputs
from schuss.estimators.base import parameters

if TYPE_CHECKING:
    from schuss.nn import Sequential

_KERAS_NAMES = {"identity": "linear", "logistic": "sigmoid"}
_ACTIVATIONS = ("relu", "leaky_relu", "tanh", "selu", "gelu", "silu", *_KERAS_NAMES)
_BELOW_ONE = inputs.number(lambda value: 0 <= value < 1, "a number from 0 to below 1")
_AUTOMATIC_BATCH = 200


class _Scale:
    """Each column's mean and deviation, in float64 so that large offsets lose no detail."""

    def __init__(self, values: np.ndarray, weights: np.ndarray | None) -> None:
        shifted = np.subtract(values, values[0], dtype=np.float64)  # a constant becomes exactly 0
        mean = np.average(shifted, axis=0, weights=weights)
        shifted -= mean
        self.mean = values[0] + mean
        largest = np.abs(shifted, out=shifted).max(axis=0)
        shifted /= np.where(largest > 0, largest, 1)  # so that squares neither overflow nor vanish
        self.deviation = largest * np.sqrt(np.average(np.square(shifted, out=shifted), 0, weights))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """A column that was constant stays at 0: nothing was learned about it."""
        scaled = values - self.mean
        scaled /= np.where(self.deviation > 0, self.deviation, np.inf)
        return scaled.astype(np.float32)


def _outputs(classes: int, targets: int) -> int:
    return classes if classes > 2 else targets


def _draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


@parameters
class _Net(BaseEstimator):
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    dropout: float = 0.0
    batch_size: int | str = "auto"
    learning_rate_init: float = 1e-3
    max_iter: int = 200
    shuffle: bool = True
    standardize: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: int = 0
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int = 10
    threads: int | None = None

    _rules: ClassVar[dict[str, inputs.Rule]] = {
        "hidden_layer_sizes": (
            lambda sizes: all(map(inputs.COUNT[0], np.ravel(sizes))),
            "whole numbers above 0",
        ),
        "activation": inputs.one_of(*_ACTIVATIONS),
        "solver": inputs.one_of("adam", "sgd"),
        "batch_size": (lambda size: size == "auto" or inputs.COUNT[0](size), "'auto' or a count"),
        "validation_fraction": inputs.INSIDE_SHARE,
        "n_iter_no_change": inputs.COUNT,
        **dict.fromkeys(["learning_rate_init", "epsilon"], inputs.POSITIVE),
        **dict.fromkeys(["dropout", "momentum", "beta_1", "beta_2"], _BELOW_ONE),
        **dict.fromkeys(["shuffle", "standardize", "early_stopping"], inputs.FLAG),
    }

    def _continues(self) -> bool:
        return self.warm_start and hasattr(self, "network_")

    def _read(self, x: Any, reset: bool) -> np.ndarray:
        inputs.check_parameters(self)
        x = inputs.read_matrix(self, x, reset)
        x = x.toarray() if scipy.sparse.issparse(x) else x
        with inputs.as_schuss_errors():
            assert_all_finite(x, input_name="X")
        return x

    def _plan(
        self, classes: int, rows: int, first_layer: Any, seed: int, targets: int = 1
    ) -> tuple["Sequential", dict[str, Any]]:
        """A compiled network that gives raw scores, and the options for its `fit`.

        `classes` is 0 for regression. `seed` counts only if `random_state` is None.
        """
        from schuss import nn

        inputs.check_parameters(self)
        options = self._fit_options(rows)
        # scikit-learn adds alpha |w|^2 / 2 to a batch's total loss, and halves the squared error.
        penalty = nn.regularizers.L2(self.alpha / options["batch_size"] / (2 if classes else 1))
        activation = _KERAS_NAMES.get(self.activation, self.activation)
        layers = [first_layer]
        for width in np.ravel(self.hidden_layer_sizes).tolist():
            layers.append(nn.Dense(width, activation, kernel_regularizer=penalty))
            layers += [nn.Dropout(self.dropout)] if self.dropout else []
        layers.append(nn.Dense(_outputs(classes, targets), kernel_regularizer=penalty))
        loss: Any = "mse"
        if classes == 2:
            loss = nn.losses.BinaryCrossentropy(from_logits=True)
        elif classes:
            loss = nn.losses.SparseCategoricalCrossentropy(from_logits=True)
        rate = self.learning_rate_init
        optimizer = (
            nn.optimizers.Adam(rate, self.beta_1, self.beta_2, self.epsilon)
            if self.solver == "adam"
            else nn.optimizers.SGD(
                rate / (1 if classes else 2), self.momentum, self.nesterovs_momentum
            )
        )
        if self.random_state is not None:
            seed = _draw_seed(self.random_state)
        network = nn.Sequential(layers, seed=seed, threads=self.threads)
        network.compile(optimizer, loss)
        return network, options

    def _fit_options(self, rows: int) -> dict[str, Any]:
        from schuss.nn.callbacks import EarlyStopping

        stopping = EarlyStopping(
            "val_loss" if self.early_stopping else "loss",
            min_delta=self.tol,
            patience=self.n_iter_no_change + 1,
            restore_best_weights=self.early_stopping,
        )
        batch = _AUTOMATIC_BATCH if self.batch_size == "auto" else int(self.batch_size)
        return {
            "batch_size": min(batch, rows),
            "epochs": self.max_iter,
            "callbacks": [stopping],
            "shuffle": self.shuffle,
        }

    def _train(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None, classes: int
    ) -> Self:
        """`y` is (rows, targets): class indices, or numbers in the network's units."""
        from schuss.nn import Input

        if self._continues():
            network, options = self.network_, self._fit_options(len(x))
        else:
            self._input_scale = _Scale(x, weights) if self.standardize else None
            first = Input(x.shape[1:])
            network, options = self._plan(classes, len(x), first, _draw_seed(None), y.shape[1])
        history = network.fit(
            self._scaled(x),
            y,
            verbose=2 if self.verbose else 0,
            validation_split=self.validation_fraction if self.early_stopping else 0.0,
            sample_weight=None if weights is None else weights / weights.mean(),
            **options,
        ).history
        self.network_: Sequential = network
        self.n_outputs_: int = _outputs(classes, y.shape[1])
        self.loss_curve_, self.validation_losses_ = history["loss"], history.get("val_loss")
        self.loss_, self.n_iter_ = self.loss_curve_[-1], len(self.loss_curve_)
        return self

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        return x if self._input_scale is None else self._input_scale.apply(x)

    def _scores(self, x: Any) -> np.ndarray:
        """(rows, outputs)"""
        check_is_fitted(self, "network_")
        rows = self._scaled(self._read(x, reset=False))
        return self.network_.predict(rows, verbose=0).astype(np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@parameters
class NetClassifier(ClassifierMixin, _Net):
    """`MLPClassifier` on Schuss's engine. It standardises the columns unless told not to.

    `network_` is the fitted `Sequential`, which maps standardised rows to raw scores.
    """

    _: KW_ONLY
    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x = self._read(X, reset=not self._continues())
        known = self.classes_ if self._continues() else None
        classes, codes, weights = inputs.read_classes(
            y, sample_weight, len(x), self.class_weight, known
        )
        self._train(x, codes[:, None], weights, len(classes))
        self.classes_: np.ndarray = classes
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        if self.n_outputs_ == 1:
            scores = scores * [0, 1]
        return scores - log_sum_exp(scores)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Columns follow `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


@parameters
class NetRegressor(RegressorMixin, _Net):
    """`MLPRegressor` on Schuss's engine. It standardises columns and targets unless told not to.

    `network_` is the fitted `Sequential`, and `loss_curve_` its mean squared error, both in
    standardised units.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x = self._read(X, reset=not self._continues())
        y = inputs.read_targets(y, len(x), several=True).reshape(len(x), -1)
        weights = inputs.read_weights(sample_weight, len(x))
        if not self._continues():
            self._target_scale = _Scale(y, weights) if self.standardize else None
        elif y.shape[1] != self.n_outputs_:
            raise SchussError(f"A warm start needs {self.n_outputs_} targets, not {y.shape[1]}.")
        if self._target_scale is not None:
            y = self._target_scale.apply(y)
        return self._train(x, y, weights, classes=0)

    def predict(self, X: Any) -> np.ndarray:
        values = self._scores(X)
        if self._target_scale is not None:
            values = values * self._target_scale.deviation + self._target_scale.mean
        return values[:, 0] if self.n_outputs_ == 1 else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
