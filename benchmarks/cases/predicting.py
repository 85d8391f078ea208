"""Prediction: one raw row, a raw table, and arrays through a plain network."""

import json
from pathlib import Path

from benchmarks.harness import ROOT, Table, best_time, ratio, seconds

TRAINING_ROWS, SINGLE_ROWS = 20_000, 300
# Each is the units of its layers, from the input on, and the rows of its large batch.
NETWORKS = [
    ((16, 32, 1), 1_000_000),
    ((210, 256, 128, 2), 100_000),
    ((784, 512, 128, 10), 20_000),
    ((64, 256, 256, 256, 2), 100_000),
]


def run(bench):
    yield from raw_rows(bench)
    yield plain_networks(bench)


def raw_rows(bench):
    columns = ["Model", "Schuss", "CatBoost", "ONNX Runtime", "Speed-up over the faster"]
    one = Table(
        "One raw row",
        columns,
        f"The mean over {SINGLE_ROWS} different rows, for models trained with default settings on "
        f"up to {TRAINING_ROWS:,} rows. Schuss's `predict_one` reads a dict of JSON values. The "
        "peers' rows are converted beforehand. CatBoost has its own model, and the quickest of a "
        "list, an array, a `Pool` and `FeaturesData`, on one thread. ONNX Runtime runs Schuss's "
        "export, on the better of one thread and all.",
    )
    whole = Table(
        "A raw table",
        columns,
        "The time for each row, with the whole table in memory: a Polars frame for Schuss, a "
        "pandas frame with categories for CatBoost, and an array for each column for ONNX Runtime.",
    )
    weather = bench.data("weatherAUS.csv.gz")
    housing = bench.data("suite/california_housing.csv.gz")
    for name, path, target, drop, model in [
        ("Weather", weather, "RainTomorrow", ["RISK_MM"], "net"),
        ("California housing", housing, "median_house_value", [], "net"),
        ("Adult", bench.data("suite/adult.csv.gz"), "income", [], "net"),
        ("Penguins", ROOT / "examples/data/penguins.csv", "species", [], "net"),
        ("Weather, linear", weather, "RainTomorrow", ["RISK_MM"], "linear"),
    ]:
        job = {"folder": bench.scratch, "target": target}
        ours = bench.ours(with_schuss, path=path, drop=drop, model=model, **job).value
        trees = bench.peer(with_catboost, **job).value if model == "net" else None
        onnx = bench.peer(with_onnx_runtime, folder=bench.scratch).value
        for place, table in enumerate((one, whole)):
            peers = [each and each[place] for each in (trees, onnx)]
            cells = (seconds(each) if each else "" for each in (ours[place], *peers))
            table.add(name, *cells, ratio(min(filter(None, peers)), ours[place]))
    return one, whole


def each_call(call, rows):
    return best_time(lambda: [call(row) for row in rows], repeats=10) / len(rows)


def with_schuss(path, target, drop, model, folder):
    import polars as pl

    import schuss
    from schuss.export import to_onnx

    table = schuss.read_table(path).drop(drop)
    table = table.sample(fraction=1, shuffle=True, seed=0)
    fitted = schuss.train(table.head(TRAINING_ROWS), target, model=model, test_size=0)
    to_onnx(fitted, f"{folder}/model.onnx")
    table.write_parquet(f"{folder}/rows.parquet")
    as_json = table.drop(target).head(SINGLE_ROWS).with_columns(pl.col(pl.Date).cast(pl.String))
    whole = best_time(lambda: fitted.predict(table)) / table.height
    return each_call(fitted.predict_one, as_json.to_dicts()), whole


def with_catboost(folder, target):
    import numpy as np
    import pandas as pd
    from catboost import CatBoostClassifier, CatBoostRegressor, FeaturesData, Pool

    x = pd.read_parquet(f"{folder}/rows.parquet")
    y = x.pop(target)
    if "Date" in x:
        dates = pd.to_datetime(x.pop("Date"))
        x["month"], x["day_number"] = dates.dt.month, (dates - dates.min()).dt.days
    numbers, texts = list(x.select_dtypes("number")), list(x.select_dtypes(exclude="number"))
    x = pd.concat([x[numbers], x[texts].fillna("gap").astype("category")], axis=1)
    kind = CatBoostRegressor if y.dtype.kind in "fi" else CatBoostClassifier
    model = kind(cat_features=texts, verbose=0, allow_writing_files=False)
    model.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])

    lists = x[:SINGLE_ROWS].astype(object).to_numpy().tolist()
    places, names = list(range(len(numbers), x.shape[1])), list(x)
    halves = [
        (np.array([row[: len(numbers)]], np.float32), np.array([row[len(numbers) :]], object))
        for row in lists
    ]

    def predict(data):
        return model.predict(data, prediction_type="RawFormulaVal", thread_count=1)

    ways = [
        (predict, lists),
        (predict, [np.array([row], object) for row in lists]),
        (
            lambda row: predict(Pool([row], None, places, feature_names=names, thread_count=1)),
            lists,
        ),
        (lambda pair: predict(FeaturesData(*pair, numbers, texts)), halves),
    ]
    whole = best_time(lambda: model.predict(x, prediction_type="RawFormulaVal")) / len(x)
    return min(each_call(*way) for way in ways), whole


def sessions(path):
    """One for each choice of threads, in turn: an idle session's threads would go on spinning."""
    import onnxruntime

    for threads in (1, 0):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        yield onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def with_onnx_runtime(folder):
    import pandas as pd

    table, times = pd.read_parquet(f"{folder}/rows.parquet"), []
    for session in sessions(f"{folder}/model.onnx"):
        feed = {}
        for each in session.get_inputs():
            cells = table[each.name]
            if each.type == "tensor(string)":
                feed[each.name] = cells.fillna("").astype(str).to_numpy(object)[:, None]
            else:
                feed[each.name] = cells.to_numpy(float)[:, None]

        def call(rows, session=session):
            return session.run(["prediction"], rows)

        def cut(size, count, feed=feed):
            return [{k: v[at : at + size] for k, v in feed.items()} for at in range(0, count, size)]

        blocks = cut(2048, len(table))
        whole = best_time(lambda blocks=blocks, call=call: [*map(call, blocks)], repeats=2)
        times.append((each_call(call, cut(1, SINGLE_ROWS)), whole / len(table)))
    return [min(each) for each in zip(*times, strict=True)]


def plain_networks(bench):
    peers = {"ONNX Runtime": onnx_on_arrays, "PyTorch": torch_on_arrays, "scikit-learn": mlp}
    table = Table(
        "Arrays through a plain network",
        ["Network", "Rows", "Schuss", *peers, "Speed-up over the fastest"],
        "ReLU networks with the same random weights, on normal float32 inputs. Each peer has the "
        "better of one call and blocks of 1,024 rows, and its outputs are checked against ours.",
    )
    for units, most in NETWORKS:
        job = {"folder": bench.scratch, "sizes": [1, 100, most]}
        ours = bench.ours(schuss_on_arrays, units=units, **job).value
        theirs = [bench.peer(peer, **job).value for peer in peers.values()]
        for rows, taken, *others in zip(job["sizes"], ours, *theirs, strict=True):
            name, times = "-".join(map(str, units)), map(seconds, (taken, *others))
            table.add(name, f"{rows:,}", *times, ratio(min(others), taken))
    return table


def timed(predict, x, sizes, blocks=(None,)):
    def on(rows, block):
        parts = (
            [x[:rows]] if block is None else [x[at : at + block] for at in range(0, rows, block)]
        )
        if rows <= 100:
            return each_call(predict, [x[at : at + rows] for at in range(100)])
        return best_time(lambda: [predict(part) for part in parts])

    return [min(on(rows, block) for block in blocks) for rows in sizes]


def schuss_on_arrays(units, sizes, folder):
    import numpy as np

    from schuss import nn
    from schuss.export import to_onnx

    hidden = [nn.Dense(width, "relu") for width in units[1:-1]]
    network = nn.Sequential([nn.Input((units[0],)), *hidden, nn.Dense(units[-1])], seed=0)
    x = np.random.default_rng(0).standard_normal((max(sizes), units[0]), np.float32)
    to_onnx(network, f"{folder}/network.onnx")
    np.savez(f"{folder}/weights.npz", *network.get_weights())
    np.save(f"{folder}/x.npy", x)
    Path(folder, "expected.json").write_text(json.dumps(network.predict(x[:50]).tolist()))
    return timed(network.predict, x, sizes)


def peer_times(predict, sizes, folder):
    import numpy as np

    x, expected = np.load(f"{folder}/x.npy"), json.loads(Path(folder, "expected.json").read_text())
    np.testing.assert_allclose(np.reshape(predict(x[:50]), (50, -1)), expected, atol=1e-4)
    return timed(predict, x, sizes, (None, 1024))


def layers_of(folder):
    import numpy as np

    weights = list(np.load(f"{folder}/weights.npz").values())
    return weights[::2], weights[1::2]


def onnx_on_arrays(sizes, folder):
    times = [
        peer_times(lambda x, session=session: session.run(None, {"x": x})[0], sizes, folder)
        for session in sessions(f"{folder}/network.onnx")
    ]
    return [min(each) for each in zip(*times, strict=True)]


def torch_on_arrays(sizes, folder):
    import torch

    *hidden, last = zip(*(map(torch.from_numpy, each) for each in layers_of(folder)), strict=True)

    def predict(x):
        x = torch.from_numpy(x)
        for kernel, bias in hidden:
            x = torch.addmm(bias, x, kernel).relu_()
        return torch.addmm(last[1], x, last[0]).numpy()

    with torch.inference_mode():
        return peer_times(predict, sizes, folder)


def mlp(sizes, folder):
    import sklearn
    from sklearn.neural_network import MLPRegressor

    sklearn.set_config(assume_finite=True)
    model = MLPRegressor()
    model.coefs_, model.intercepts_ = layers_of(folder)
    model.n_layers_, model.out_activation_ = len(model.coefs_) + 1, "identity"
    return peer_times(model.predict, sizes, folder)
