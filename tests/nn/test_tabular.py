import threading
from types import SimpleNamespace

import numpy as np
import pytest

from schuss import SchussError
from schuss.encoded import Encoded
from schuss.features import Layout
from schuss.nn import tabular
from schuss.nn.tabular import fitting, member, runners, trainer
from schuss.nn.tabular.architecture import bin_edges


def fit(x, y, classes=0, **options):
    columns = x.shape[1]
    layout = Layout(tuple(map(str, range(columns))), (), (), np.zeros(columns), np.ones(columns))
    rows = np.arange(len(x))

    def holdouts(count):
        return [(rows[rows % 10 != i], rows[rows % 10 == i]) for i in range(count)]

    options = {"effort": "fast"} | options
    return tabular.fit_ensemble(
        encoded(x), y, layout=layout, classes=classes, holdouts=holdouts, **options
    )


def encoded(x):
    return Encoded(x, np.zeros((len(x), 0), np.int32))


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(1200, 4)).astype(np.float32)


def test_the_ensemble_is_the_same_on_any_number_of_threads(x):
    y = (x[:, 0] * x[:, 1] > 0).astype(int)
    one, two, nine = (fit(x, y, 2, threads=n)[0].predict(encoded(x)) for n in (1, 2, 9))
    np.testing.assert_array_equal(two, one)
    np.testing.assert_array_equal(nine, one)
    assert (one.argmax(axis=1) == y).mean() > 0.9


def test_a_clean_function_goes_to_the_members_that_fit_it(x):
    y = 1000 + 50 * (x[:, 0] + np.abs(x[:, 1])).astype(float)
    ensemble, _ = fit(x, y)
    assert {each.layers[2].rate for each in ensemble.members} == {0}  # no input dropout
    assert np.std(ensemble.predict(encoded(x)) - y) < 0.1 * y.std()


def test_held_out_predictions_come_from_members_that_never_saw_the_rows(x):
    noise = np.random.default_rng(1).normal(size=len(x))
    _, held_out = fit(x, noise, settings={"members": 3, "epochs": 100, "weight_decay": 0})
    assert set(held_out.rows % 10) == {0, 1, 2}
    assert abs(np.corrcoef(held_out.predictions, noise[held_out.rows])[0, 1]) < 0.2


@pytest.mark.parametrize(("seconds_a_check", "checks"), [(25, 20), (12, 41), (1, 67)])
def test_a_shortened_run_follows_the_clock_to_the_end_of_its_schedule(
    x, monkeypatch, seconds_a_check, checks
):
    """The estimate allows for 32 checks of 15.6 s, and a full run has 67."""
    rates, best_of = [], member.Supervisor.best_of
    losses = []
    clock = SimpleNamespace(perf_counter=lambda: seconds_a_check * len(losses))
    for module in (fitting, member, runners, trainer):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(trainer.MemberTrainer, "seconds_per_member", lambda _: 1000.0)

    def noting_the_rate(supervisor, network):
        rates.append(network.optimizer.learning_rate)
        return best_of(supervisor, network)

    monkeypatch.setattr(member.Supervisor, "best_of", noting_the_rate)
    settings = {"members": 1, "width": 8, "epochs": 111}
    options = {"seconds": 500, "threads": 1, "on_validation": lambda _, loss: losses.append(loss)}
    fit(x, x[:, 0], settings=settings, **options)
    assert (len(losses), rates) == (checks, [0])


def test_rare_amounts_keep_bins_of_their_own():
    amounts = np.r_[np.zeros(50_000), np.repeat(np.arange(1, 201), 5)]
    (edges,) = bin_edges(amounts[:, None], 128).values()
    assert (edges[0], edges[-1]) == (0, 200)
    assert len(edges) > 64  # plain quantiles would give 4


def test_an_error_in_one_member_ends_the_others(x):
    shares, before = [], set(threading.enumerate())

    def fail(check, loss):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fit(
            x,
            x[:, 0],
            threads=2,
            settings={"epochs": 2000},
            progress=shares.append,
            on_validation=fail,
        )
    assert max(shares) < 0.45
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"widht": 3}}, "Did you mean 'width'"),
        ({"settings": {"dropout": 2}}, "dropout must be"),
        ({"loss": "poisson"}, "never negative"),
    ],
)
def test_bad_settings_are_named(x, options, message):
    with pytest.raises(SchussError, match=message):
        fit(x, x[:, 0], **options)
