"""The whole job as users run it: the weather table beside boosted trees, and start-up times."""

import json
import sys
import time
from collections.abc import Iterator

from benchmarks.harness import ROOT, Bench, Table, megabytes, ratio, seconds

SCHUSS = (sys.executable, "-m", "schuss")
PENGUINS = ROOT / "examples" / "data" / "penguins.csv"
TARGET, LEAK = "RainTomorrow", "RISK_MM"


def run(bench: Bench) -> Iterator[Table]:
    yield start_up(bench)  # first, so that the engine is compiled for what follows
    yield weather(bench)


def start_up(bench: Bench) -> Table:
    def quickest(*command: object) -> float:
        return min(bench.command(*command).seconds for _ in range(4))

    # As pip does when it installs, since an editable install may have no bytecode.
    bench.command(sys.executable, "-m", "compileall", "-q", ROOT / "src")
    model, rows = bench.scratch / "penguins.schuss", bench.scratch / "ten.csv"
    rows.write_text("".join(PENGUINS.read_text().splitlines(keepends=True)[:11]))
    train = (*SCHUSS, "train", PENGUINS, "--target", "species", "--out", model)
    first = bench.command(*train, env={"SCHUSS_CACHE_DIR": str(bench.scratch / "empty-cache")})
    imports = quickest(sys.executable, "-c", "import numba, polars")
    table = Table(
        "Start-up",
        ["Command", "Time", "As a multiple of importing Numba and Polars"],
        "Whole processes, the quickest of four. Importing Numba and Polars alone takes "
        f"{seconds(imports)}.",
    )
    for name, taken in {
        "`schuss --help`": quickest(*SCHUSS, "--help"),
        "`schuss train`, 344 penguins, the first time on a machine (one run)": first.seconds,
        "`schuss train`, 344 penguins": quickest(*train),
        "`schuss predict`, 10 rows": quickest(*SCHUSS, "predict", model, rows),
    }.items():
        table.add(name, seconds(taken), ratio(taken, imports))
    return table


def weather(bench: Bench) -> Table:
    path, model = bench.data("weatherAUS.csv.gz"), bench.scratch / "rain.schuss"
    arguments = ("--target", TARGET, "--drop", LEAK, "--out", model, "--json")
    ours = bench.command(*SCHUSS, "train", path, *arguments)
    result, rows = json.loads(ours.value), bench.scratch / "test-rows.npy"
    if bench.ours(save_test_rows, path=path, out=rows).value != result["test_rows"]:
        raise RuntimeError("the peers would not be tested on the same rows")
    table = Table(
        "Rain tomorrow with no settings",
        ["Model", "Test AUC", "Time", "Peak memory", "Schuss's speed-up"],
        f"The same {result['train_rows']:,} training and {result['test_rows']:,} test rows. "
        "Schuss's time is the whole `schuss train` command, from the gzipped file to the saved "
        "model. A peer's is its `fit` alone, with default settings, and with the month and the day "
        "number taken from `Date`. Memory is that of the whole process.",
    )
    auc = f"{result['scores']['auc']:.4f}"
    table.add("Schuss", auc, seconds(ours.seconds), megabytes(ours.peak_bytes), "")
    for name in ("CatBoost", "LightGBM"):
        peer = bench.peer(fit_trees, library=name, path=path, test_rows=rows)
        taken, auc = peer.value["seconds"], f"{peer.value['auc']:.4f}"
        table.add(name, auc, seconds(taken), megabytes(peer.peak_bytes), ratio(taken, ours.seconds))
    return table


def save_test_rows(path: str, out: str) -> int:
    import numpy as np

    from schuss.workflow.columns import Roles
    from schuss.workflow.preparation import TableOptions, prepare

    prepared = prepare(path, Roles(TARGET, drop=LEAK), TableOptions())
    np.save(out, prepared.test_rows)
    return len(prepared.test_rows)


def fit_trees(library: str, path: str, test_rows: str) -> dict[str, float]:
    import numpy as np
    import pandas as pd
    from sklearn.metrics import roc_auc_score

    x = pd.read_csv(path, parse_dates=["Date"]).drop(columns=LEAK)
    y, dates = (x.pop(TARGET) == "Yes").astype(int), x.pop("Date")
    categories = list(x.select_dtypes(exclude="number"))
    x[categories] = x[categories].fillna("gap").astype("category")
    x["month"], x["day_number"] = dates.dt.month, (dates - dates.min()).dt.days
    is_test = x.index.isin(np.load(test_rows))
    if library == "CatBoost":
        from catboost import CatBoostClassifier

        model = CatBoostClassifier(cat_features=categories, verbose=0, allow_writing_files=False)
    else:
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(verbose=-1)
    start = time.perf_counter()
    model.fit(x[~is_test], y[~is_test])
    taken = time.perf_counter() - start
    auc = roc_auc_score(y[is_test], model.predict_proba(x[is_test])[:, 1])
    return {"seconds": taken, "auc": auc}
