import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import schuss
from schuss import SchussError, nn, storage
from schuss import features as f

pytestmark = pytest.mark.usefixtures("short_runs")


@pytest.fixture(scope="module", params=["net", "linear"])
def model(request, penguins):
    features = [f.crossed(["island", "species"], buckets=7), f.buckets("year", count=3)]
    return schuss.train(penguins, "sex", model=request.param, features=features)


def test_the_same_seed_gives_the_same_file_on_any_number_of_threads(penguins, tmp_path):
    def saved(**arguments):
        schuss.train(penguins, "species", **arguments).save(tmp_path / "m")
        return (tmp_path / "m").read_bytes()

    assert saved(threads=1) == saved(threads=2) == saved(threads=4) != saved(seed=1)


def test_another_process_predicts_the_same(model, penguins, tmp_path):
    model.save(tmp_path / "m")
    code = "import sys, schuss; print(schuss.load(sys.argv[1]).predict_proba(sys.argv[2]).tolist())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "m", penguins],
        env=os.environ | {"PYTHONHASHSEED": "4321"},
    )
    assert json.loads(printed) == model.predict_proba(penguins).tolist()


def test_a_loaded_or_pickled_model_keeps_everything(model, penguins, tmp_path):
    model.save(tmp_path / "m")
    for other in (schuss.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert (other.training, repr(other)) == (model.training, repr(model))
        assert other.compare_to_baseline(penguins) == model.compare_to_baseline(penguins)


def test_one_row_is_predicted_without_polars(model, penguins, tmp_path):
    model.save(tmp_path / "m")
    row = schuss.read_table(penguins).row(0, named=True)
    code = f"import sys, schuss; print(schuss.load(sys.argv[1]).predict_one({row}), *sys.modules)"
    label, *modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "m"]).split()
    assert label.decode() == model.predict_one(row)
    assert b"polars" not in modules
    assert b"schuss.model.explanations.shapley" not in modules


def test_parts_that_do_not_belong_together_are_refused(model, penguins, tmp_path):
    other = schuss.train(penguins, "species", model="linear", only="island").to_state()
    for part in ("schema", "features", "target", "learner", "baseline"):
        storage.save(tmp_path / "m", "model", model.to_state() | {part: other[part]})
        with pytest.raises(SchussError, match="inconsistent"):
            schuss.load(tmp_path / "m")


def test_load_opens_a_bare_network_too(tmp_path, cli, penguins):
    network, x = nn.Sequential([nn.Input((3,)), nn.Dense(2)], seed=0), np.eye(3)
    network.save(tmp_path / "n")
    np.testing.assert_array_equal(schuss.load(tmp_path / "n").predict(x), network.predict(x))
    assert "bare network" in cli("predict", tmp_path / "n", penguins, status=2).err
