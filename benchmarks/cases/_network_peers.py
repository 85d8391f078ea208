"""Other libraries on the same problems. Each function gives one result for each problem."""

import contextlib
import itertools

import numpy as np

from benchmarks.cases._network_problems import (
    LEARNING_RATE,
    Problem,
    keras_style_model,
    time_epochs,
)
from benchmarks.harness import best_time


def with_keras(problems, tuned):
    """KERAS_BACKEND chooses TensorFlow or JAX."""
    import keras

    def measure(problem):
        x, y = problem.data()
        options = {"steps_per_execution": min(problem.steps, 128), "jit_compile": True}
        model = keras_style_model(keras, problem, **(options if tuned else {}))
        return time_epochs(
            problem, lambda: model.fit(x, y, problem.batch, verbose=0).history["loss"][-1]
        )

    return [measure(Problem(**fields)) for fields in problems]


def with_torch(problems, mode, threads):
    """`mode` is "eager", "compiled" or "bf16"."""
    import torch
    from torch import nn

    torch.set_flush_denormal(True)
    activations = {"relu": nn.ReLU, "tanh": nn.Tanh}
    criteria = {"classes": nn.CrossEntropyLoss, "binary": nn.BCEWithLogitsLoss}

    def measure(problem):
        x, y = map(torch.from_numpy, problem.data())
        layers = []
        for inputs, outputs in itertools.pairwise(problem.widths):
            layers += [nn.Linear(inputs, outputs), activations[problem.activation]()]
        model = nn.Sequential(*layers[:-1])
        criterion = criteria.get(problem.task, nn.MSELoss)()
        optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, eps=1e-7, fused=True)

        def batch_loss(inputs, targets):
            with torch.autocast("cpu") if mode == "bf16" else contextlib.nullcontext():
                return criterion(model(inputs), targets)

        torch.set_num_threads(threads)
        if mode == "compiled":
            torch.compiler.reset()
            batch_loss = torch.compile(batch_loss, dynamic=False)

        def epoch(steps=problem.steps):
            total = 0.0
            for rows in torch.randperm(len(x)).view(-1, problem.batch)[:steps]:
                optimizer.zero_grad()
                loss = batch_loss(x.index_select(0, rows), y.index_select(0, rows))
                loss.backward()
                optimizer.step()
                total += loss.item()
            return total / steps

        def trial(count):
            torch.set_num_threads(count)
            return best_time(lambda: epoch(max(problem.steps // 32, 1)))

        if mode != "compiled":  # small networks are quicker on one thread
            torch.set_num_threads(min((1, threads), key=trial))
        return time_epochs(problem, epoch)

    return [measure(Problem(**fields)) for fields in problems]


def with_jax_scan(problems):
    """A whole epoch, shuffle included, is one compiled call."""
    import jax
    import optax

    def measure(problem):
        x, y = map(jax.numpy.asarray, problem.data())
        activation = getattr(jax.nn, problem.activation)
        criterion = {
            "classes": optax.softmax_cross_entropy_with_integer_labels,
            "binary": optax.sigmoid_binary_cross_entropy,
        }.get(problem.task, optax.squared_error)
        rng = np.random.default_rng(0)
        weights = []
        for shape in itertools.pairwise(problem.widths):
            kernel = rng.uniform(-1, 1, shape) * (6 / sum(shape)) ** 0.5
            weights.append((kernel.astype(np.float32), np.zeros(shape[1], np.float32)))
        adam = optax.adam(LEARNING_RATE, eps=1e-7)

        def batch_loss(weights, values, targets):
            for kernel, bias in weights[:-1]:
                values = activation(values @ kernel + bias)
            return criterion(values @ weights[-1][0] + weights[-1][1], targets).mean()

        @jax.jit(donate_argnums=0)
        def run(state, x, y, batches):
            def step(state, rows):
                loss, gradients = jax.value_and_grad(batch_loss)(state[0], x[rows], y[rows])
                updates, moments = adam.update(gradients, state[1])
                return (optax.apply_updates(state[0], updates), moments), loss

            state, losses = jax.lax.scan(step, state, batches)
            return state, losses.mean()

        state = jax.device_put((weights, adam.init(weights)))

        def epoch():
            nonlocal state
            state, loss = run(state, x, y, rng.permutation(len(x)).reshape(-1, problem.batch))
            return loss

        return time_epochs(problem, epoch)

    return [measure(Problem(**fields)) for fields in problems]


def with_sklearn(problems):
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    def measure(problem):
        x, y = problem.data()
        y = y.squeeze()
        regression = problem.task == "regression"
        model = (MLPRegressor if regression else MLPClassifier)(
            hidden_layer_sizes=problem.widths[1:-1],
            activation=problem.activation,
            alpha=0,
            batch_size=problem.batch,
            learning_rate_init=LEARNING_RATE,
            epsilon=1e-7,
        )
        options = {} if regression else {"classes": np.arange(max(problem.widths[-1], 2))}
        scale = 2 if regression else 1  # it halves the squared error
        return time_epochs(problem, lambda: scale * model.partial_fit(x, y, **options).loss_)

    return [measure(Problem(**fields)) for fields in problems]
