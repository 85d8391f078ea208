"""ONNX Runtime reads the raw files in a process that cannot import Schuss."""

import json
import subprocess
import sys

import numpy as np
import pytest

import schuss
from schuss.export import to_onnx

SUITE = "california_housing diamonds bike_hourly ames_housing adult bank_marketing telco_churn"
SUITE += " amazon_access letter covertype"
LEARNERS = {"net": {"settings": {"members": 2, "width": 32, "epochs": 8}}, "linear": {}}

RUNTIME = """
import sys
sys.modules["schuss"] = None  # any import of it now fails
import csv, gzip, numpy as np, onnxruntime

def number(cell):
    return np.nan if cell.strip() in ("", "NA") else float(cell)

table, *graphs = sys.argv[1:]
with gzip.open(table, "rt", encoding="utf-8", newline="") as file:
    columns = {name: cells for name, *cells in zip(*csv.reader(file))}
options, feed = onnxruntime.SessionOptions(), {}
options.intra_op_num_threads = 1
for graph in graphs:
    session = onnxruntime.InferenceSession(graph, options)
    for each in session.get_inputs():
        if each.name not in feed:
            cells, is_text = columns[each.name], each.type == "tensor(string)"
            feed[each.name] = np.array(cells, object) if is_text else np.r_[[*map(number, cells)]]
    outputs = session.run(None, {e.name: feed[e.name][:, None] for e in session.get_inputs()})
    np.savez(graph, *(each.astype(str) if each.dtype == object else each for each in outputs))
"""


@pytest.mark.parametrize("name", [*SUITE.split(), "weather"])
def test_onnx_runtime_matches_predict(name, data_dir, tmp_path):
    path, target, drop = data_dir / "weatherAUS.csv.gz", "RainTomorrow", ["RISK_MM"]
    if name != "weather":
        suite = json.loads((data_dir / "suite" / "suite.json").read_text())
        about = next(each for each in suite if each["name"] == name)
        path, target, drop = data_dir / "suite" / about["file"], about["target"], about["drop"]
    table = schuss.read_table(path)
    sample = table.sample(2_500, seed=0)  # so that the rest holds levels that it never saw
    models = {
        tmp_path / f"{learner}.onnx": schuss.train(
            sample, target, model=learner, drop=drop, threads=1, calibrate=learner == "net", **more
        )
        for learner, more in LEARNERS.items()
    }
    for graph, model in models.items():
        to_onnx(model, graph)
    subprocess.run([sys.executable, "-I", "-c", RUNTIME, path, *models], check=True)

    for graph, model in models.items():
        outputs = list(np.load(f"{graph}.npz").values())
        if model.classes is None:
            np.testing.assert_allclose(outputs[0], model.predict(table), rtol=1e-4, atol=1e-5)
            continue
        expected = model.predict_proba(table)
        np.testing.assert_allclose(outputs[1], expected, rtol=1e-4, atol=1e-5)
        second, first = np.sort(expected)[:, -2:].T
        is_clear = first - second > 1e-5
        labels = np.array(model.classes)[expected.argmax(axis=1)]
        assert (outputs[0] == labels)[is_clear].all()
