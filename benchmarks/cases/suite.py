"""The default model's error and time on ten real tables, beside boosted trees."""

import json
import statistics
import time
from pathlib import Path

from benchmarks.harness import ROOT, Table, seconds

EFFORTS = ("default", "fast", "best")


def split_tables(suite, folder):
    """Write each table's training and test rows, so that every contender reads the same."""
    import pandas as pd
    from sklearn.model_selection import train_test_split

    tables = json.loads(Path(suite).read_text())
    for table in tables:
        rows = pd.read_csv(Path(suite).with_name(table["file"]), na_values=[" "])
        rows = rows.drop(columns=table["drop"])
        classes = None if table["task"] == "regression" else rows[table["target"]]
        parts = train_test_split(rows, test_size=0.2, random_state=0, stratify=classes)
        for name, part in zip(("train", "test"), parts, strict=True):
            table[name] = f"{folder}/{table['name']}.{name}.parquet"
            part.to_parquet(table[name], index=False)
    return tables


def with_schuss(listing, effort):
    import schuss

    schuss.train(ROOT / "examples/data/penguins.csv", "species", effort="fast")  # loads the engine
    results = []
    for table in json.loads(Path(listing).read_text()):
        start = time.perf_counter()
        model = schuss.train(
            table["train"], table["target"], task=table["task"], test_size=0, effort=effort
        )
        taken, scores = time.perf_counter() - start, model.evaluate(table["test"])
        results.append((scores["rmse" if table["task"] == "regression" else "log_loss"], taken))
    return results


def peer_rows(table, fill_gaps):
    """Text becomes categories, and a date also gives a day number."""
    import pandas as pd

    train, test = pd.read_parquet(table["train"]), pd.read_parquet(table["test"])
    x = pd.concat([train, test], ignore_index=True)
    y = x.pop(table["target"])
    categories = list(x.select_dtypes(exclude="number"))
    for name in categories:
        dates = pd.to_datetime(x[name], format="%Y-%m-%d", errors="coerce")
        if dates.notna().all():
            x[f"{name}_day_number"] = (dates - dates.min()).dt.days
    x[categories] = x[categories].fillna("gap").astype("category")
    if fill_gaps:
        x = x.fillna(x[: len(train)].median(numeric_only=True))
    y = y.to_numpy(float) if table["task"] == "regression" else pd.factorize(y, sort=True)[0]
    return x[: len(train)], y[: len(train)], x[len(train) :], y[len(train) :], categories


def peer_model(library, is_regression, categories):
    if library == "CatBoost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostRegressor if is_regression else CatBoostClassifier
        return kind(cat_features=categories, verbose=0, allow_writing_files=False)
    if library == "LightGBM":
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMRegressor if is_regression else LGBMClassifier)(verbose=-1)
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    if is_regression:
        return RealMLP_TD_Regressor(random_state=0)
    # Its authors' advice where log loss is the measure.
    return RealMLP_TD_Classifier(random_state=0, val_metric_name="cross_entropy", use_ls=False)


def with_peer(listing, library, position):
    from sklearn.metrics import log_loss, root_mean_squared_error

    table = json.loads(Path(listing).read_text())[position]
    is_regression = table["task"] == "regression"
    x, y, x_test, y_test, categories = peer_rows(table, fill_gaps=library == "RealMLP")
    model = peer_model(library, is_regression, categories)
    start = time.perf_counter()
    model.fit(x, y)
    taken = time.perf_counter() - start
    if is_regression:
        return root_mean_squared_error(y_test, model.predict(x_test)), taken
    return log_loss(y_test, model.predict_proba(x_test)), taken


def against_catboost(names, results):
    others = [name for name in results if name != "CatBoost"]
    table = Table(
        "Ten real tables",
        ["Table", "CatBoost", *others],
        "Test RMSE or log loss, and the time to train; for all but CatBoost, as ratios to "
        "CatBoost's, so lower is better. The split is scikit-learn's, with a fifth for the test, "
        "`random_state=0` and classes stratified. Peers have their default settings and text as "
        "categories. Schuss's time includes reading the file and making features.",
    )
    ratios = {
        name: [
            (a[0] / b[0], a[1] / b[1])
            for a, b in zip(results[name], results["CatBoost"], strict=True)
        ]
        for name in others
    }
    for row, name in enumerate(names):
        error, taken = results["CatBoost"][row]
        cells = ("{:.3f} in {:.2f}".format(*ratios[other][row]) for other in others)
        table.add(name, f"{error:.5g} in {seconds(taken)}", *cells)
    means = (map(statistics.geometric_mean, zip(*ratios[other], strict=True)) for other in others)
    table.add("**Geometric mean**", "", *("**{:.3f} in {:.3f}**".format(*mean) for mean in means))
    return table


def prepare(bench):
    """The tables' names, and the file that lists their parts."""
    suite, listing = bench.data("suite/suite.json"), bench.scratch / "tables.json"
    tables = bench.ours(split_tables, suite=suite, folder=bench.scratch).value
    listing.write_text(json.dumps(tables))
    return [table["name"] for table in tables], listing


def each_table(bench, library, names, listing):
    job = {"listing": listing, "library": library}
    return [bench.peer(with_peer, position=at, **job).value for at in range(len(names))]


def run(bench):
    names, listing = prepare(bench)
    results = {
        f"Schuss, {effort}": bench.ours(with_schuss, listing=listing, effort=effort).value
        for effort in EFFORTS
    }
    for library in ("LightGBM", "CatBoost"):
        results[library] = each_table(bench, library, names, listing)
    yield against_catboost(names, results)
