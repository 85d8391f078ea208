"""Single rows take a shorter way than tables, and must arrive at the same answers."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import schuss
from schuss import SchussError, nn
from schuss import features as f
from schuss.errors import RowError

pytestmark = pytest.mark.usefixtures("short_runs")


@pytest.fixture(scope="module")
def table(penguins):
    return schuss.read_table(penguins)


def close_to(values):
    return values if isinstance(values[0], str) else pytest.approx(values, rel=1e-12)


def own_network():
    network = nn.Sequential([nn.Dense(8, "tanh"), nn.Dense(1, "sigmoid")], seed=0)
    network.compile("adam", "binary_crossentropy")
    return network


CHOICES = {
    "three classes": lambda: {"target": "species"},
    "two classes": lambda: {"target": "sex", "threshold": 0.3},
    "numbers": lambda: {"target": "body_mass_g"},
    "bags": lambda: {"target": "body_mass_g", "features": [f.bag("island")]},
    "own network": lambda: {"target": "sex", "model": own_network(), "epochs": 2},
    "linear": lambda: {"target": "species", "model": "linear"},
}


@pytest.fixture(scope="module", params=CHOICES)
def model(request, table):
    return schuss.train(table, **CHOICES[request.param]())


@pytest.mark.parametrize("count", [1, 2, 12, 33, 200, 300])
def test_rows_get_the_answers_of_the_whole_table(model, table, count):
    extras = {} if model.classes else {"interval": 0.8}
    whole = model.predict_columns(table, **extras)
    few = model.predict_rows(table.tail(count).to_dicts(), **extras)
    assert list(few) == list(whole)
    for name, column in few.items():
        assert column.tolist() == close_to(whole[name][-count:].tolist())


def test_threads_that_share_a_model_get_their_own_answers(model, table):
    rows, expected = table.to_dicts(), model.predict(table).tolist()

    def work(start):
        singles = [model.predict_one(row) for row in rows[start::8]]
        return singles, model.predict(table[start:], threads=1).tolist()

    with ThreadPoolExecutor(8) as pool:
        for start, (singles, batch) in enumerate(pool.map(work, range(8))):
            assert singles == close_to(expected[start::8])
            assert batch == close_to(expected[start:])


def test_a_learner_that_has_answered_can_be_pickled(model, table):
    encoded = model.inputs.encode_row(table.row(0, named=True), None)
    expected = model.learner.predict(encoded)
    assert (pickle.loads(pickle.dumps(model.learner)).predict(encoded) == expected).all()


@pytest.mark.parametrize("cell", ["long", {"mm": 40}, ...])
def test_a_bad_row_is_named_with_its_column(model, table, cell):
    rows = table.head(3).to_dicts()
    rows[2]["bill_length_mm"] = cell
    if cell is ...:
        del rows[2]["bill_length_mm"]
    with pytest.raises(RowError, match=r"rows\[2\].*bill_length_mm") as caught:
        model.predict_rows(rows)
    assert (caught.value.index, caught.value.column) == (2, "bill_length_mm")


@pytest.mark.parametrize("rows", [[], {"island": "Dream"}, ["Dream"]])
def test_rows_must_be_a_list_of_dicts(model, rows):
    with pytest.raises(SchussError, match="dict"):
        model.predict_rows(rows)


def test_a_few_rows_of_an_array_follow_the_weights_and_the_layers():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 5)), rng.normal(size=300)
    network = nn.Sequential([nn.Input((5,)), nn.Dense(70, "relu"), nn.Dense(1)], seed=0)
    network.compile("adam", "mse")
    for change in [
        lambda: None,
        lambda: network.fit(x, y, verbose=0),
        lambda: network.set_weights([2 * each for each in network.get_weights()]),
        lambda: network.add(nn.Dense(3, "softmax")),
    ]:
        change()
        first, second = network.predict(x[:7]), network.predict(x[7:8])
        assert (np.vstack([first, second]) == network.predict(x)[:8]).all()
    x[3, 2] = np.nan
    with pytest.raises(SchussError, match="row 3, column 2"):
        network.predict(x[:7])
    assert np.isfinite(network.predict(x[:3])).all()


@pytest.mark.parametrize("name", ["threads", "batch_size"])
def test_a_wrong_argument_is_refused_for_a_few_rows_too(name):
    network = nn.Sequential([nn.Input((2,)), nn.Dense(1)], seed=0)
    with pytest.raises(SchussError, match=name):
        network.predict(np.ones((1, 2)), **{name: -1})
