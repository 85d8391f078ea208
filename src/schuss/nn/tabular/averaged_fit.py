"""`fit` for a network of the user's design, on rows that lie on a cluster."""

from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.executors import Executor
from schuss.nn.arguments import whole
from schuss.nn.callbacks import History
from schuss.nn.callbacks.base import CallbackList
from schuss.nn.data.sources import as_validation
from schuss.nn.fitting import Fit
from schuss.nn.passes import Tally
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.averaging import RoundPlan, Rounds, adopt, copies_for
from schuss.nn.tabular.bulk import SampleAndBulk
from schuss.nn.tabular.mixing import mixed_blocks


def fit_on_cluster(
    network: Sequential,
    training: SampleAndBulk,
    executor: Executor,
    *,
    epochs: int,
    validation_data: Any = None,
    batch_size: int = 32,
    callbacks: Any = None,
) -> History:
    """Validation and callbacks run here, between the epochs."""
    size, rows = whole("batch_size", batch_size), len(training) + training.bulk.rows
    steps, validates = -(-rows // size), validation_data is not None
    network.history = history = History()
    params = {"epochs": whole("epochs", epochs), "steps": steps, "verbose": 0}
    listeners = CallbackList([callbacks, history], network, params | {"validates": validates})
    if listeners.wants_batches:
        raise SchussError("On a cluster, callbacks run between epochs. Remove those for batches.")
    sample = training.x, training.y, training.weight
    kept = np.arange(len(training)) if training.rows is None else training.rows
    blocks = mixed_blocks(executor, sample, [kept], training.bulk, training.scaled, network.seed)
    # Copies share the steps, so they would never reach the end of a schedule.
    is_steady = isinstance(network.compiled_optimizer().get_config()["learning_rate"], float)
    plan = RoundPlan.of(steps, copies_for(steps) if is_steady else 1, size, rows / len(blocks))

    class AveragedFit(Fit):
        def epoch(self) -> Tally:
            rounds = Rounds(blocks, plan, 0, [network.seed, network.epochs_done])
            averaged = executor.fetch(rounds.submit(executor, network, range(plan.rounds)))
            adopt(network, averaged)
            tally = Tally()
            tally.rows, tally.loss_total = plan.rounds, averaged.losses
            return tally

    validation = as_validation(validation_data, size) if validates else None
    AveragedFit(network, training, validation, None, None, listeners).run(0, epochs, None, 1)
    return history
