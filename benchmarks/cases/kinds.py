"""Neighbours, segments and components of a raw table, beside pandas and scikit-learn."""

from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.harness import ROOT, Bench, Table, best_time, megabytes, ratio, seconds

PENGUINS = ROOT / "examples" / "data" / "penguins.csv"
MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
SIZES, GROUPS, NEIGHBOURS = (1_000, 100_000), 4, 15
JOBS = {
    "knn": f"Train and test {NEIGHBOURS} neighbours (accuracy)",
    "similar": "The 5 rows nearest to one (the distance of the fifth)",
    "segment": f"{GROUPS} segments (adjusted Rand index)",
    "bare": "The same, against labels alone from a single start",
    "choose": "Segments, choosing k from 2 to 10 (adjusted Rand index)",
    "components": "2 components (share of the variance)",
}


def make_table(path: str, rows: int) -> None:
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    centres, group = rng.normal(size=(GROUPS, 12)), rng.integers(GROUPS, size=rows)
    numbers = (centres[group] + rng.normal(size=(rows, 12))) * np.geomspace(1, 1000, 12)
    numbers[:, :2][rng.random((rows, 2)) < 0.03] = np.nan
    columns = {
        "plan": [f"plan {n}" for n in (group + rng.integers(3, size=rows)) % 5],
        "town": [f"town {n}" for n in rng.integers(30, size=rows)],
        "group": [f"group {n}" for n in group],
    }
    pl.DataFrame(numbers.round(3)).fill_nan(None).hstack(pl.DataFrame(columns)).write_csv(path)


def with_schuss(job: str, path: str) -> dict:
    import schuss

    def knn() -> float:
        model = schuss.train(path, "group", model="knn", settings={"k": NEIGHBOURS})
        return model.scores["accuracy"]

    jobs = {
        "knn": knn,
        "similar": lambda: schuss.similar(path, 0, drop="group")["distance"][-1],
        "segment": lambda: schuss.segment(path, GROUPS, drop="group").labels,
        "choose": lambda: schuss.segment(path, drop="group").labels,
        "components": lambda: schuss.components(path, 2, drop="group").explained.sum(),
    }
    jobs["bare"] = jobs["segment"]
    return _timed(jobs[job])


def _encoder(table: Any, hot: float = 0.5**0.5) -> Any:
    """By default, with the same distance between two levels as Schuss has."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers, texts = (
        list(table.select_dtypes("number")),
        list(table.select_dtypes(exclude="number")),
    )
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (MissingIndicator(error_on_new=False), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts),
    ).set_params(transformer_weights={"onehotencoder": hot})


def with_sklearn(job: str, path: str) -> dict:
    import pandas as pd
    from sklearn import cluster, decomposition, metrics, model_selection, neighbors
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()

    def points() -> Any:
        table = pd.read_csv(path).drop(columns="group")
        return _encoder(table).fit_transform(table)

    def knn() -> float:
        table = pd.read_csv(path)
        y = table.pop("group")
        parts = model_selection.train_test_split(table, y, test_size=0.2, random_state=0)
        encoder, model = _encoder(table), neighbors.KNeighborsClassifier(NEIGHBOURS)
        model.fit(encoder.fit_transform(parts[0]).astype("float32"), parts[2])
        return model.score(encoder.transform(parts[1]).astype("float32"), parts[3])

    def similar() -> float:
        x = points()
        return neighbors.NearestNeighbors(algorithm="brute").fit(x).kneighbors(x[:1], 6)[0][0, -1]

    def segment(k: int | None) -> Any:
        """Schuss's own steps and sample sizes. The rows are in a random order already."""
        table = pd.read_csv(path).drop(columns="group")
        x = _encoder(table).fit_transform(table)
        distances = metrics.pairwise_distances(x[:2000])

        def silhouette(labels: Any) -> float:
            return metrics.silhouette_score(distances, labels[:2000], metric="precomputed")

        def best_of(starts: int, k: int, rows: int) -> Any:
            return cluster.KMeans(k, n_init=starts, random_state=0).fit(x[:rows])

        with pools.limit(limits=1):  # the quicker on so few rows
            chosen = k or max(range(2, 11), key=lambda k: silhouette(best_of(3, k, 2000).labels_))
            model = best_of(10, chosen, 5000)
        if len(x) > 5000:
            model = cluster.KMeans(chosen, init=model.cluster_centers_, copy_x=False).fit(x)
        if k:
            silhouette(model.labels_)
        decomposition.PCA(2).fit_transform(x)
        table.groupby(model.labels_).mean(numeric_only=True)
        for name in table.select_dtypes(exclude="number"):
            table[name].groupby(model.labels_).value_counts()
        return model.labels_

    def components() -> float:
        model = decomposition.PCA(2)
        model.fit_transform(points())
        return model.explained_variance_ratio_.sum()

    jobs = {
        "knn": knn,
        "similar": similar,
        "segment": lambda: segment(GROUPS),
        "bare": lambda: cluster.KMeans(GROUPS, random_state=0).fit_predict(points()),
        "choose": lambda: segment(None),
        "components": components,
    }
    return _timed(jobs[job])


def _timed(work: Callable[[], Any]) -> dict:
    results = []
    taken = best_time(lambda: results.append(work()), repeats=2)
    return {"seconds": taken, "result": results[0]}


def penguins_with_schuss(only: list[str] | None) -> Any:
    import schuss

    return schuss.segment(PENGUINS, 3, drop="species", only=only).labels


def penguins_with_sklearn(only: list[str] | None) -> Any:
    import pandas as pd
    from sklearn.cluster import KMeans

    table = pd.read_csv(PENGUINS, usecols=only or (lambda name: name != "species"))
    points = _encoder(table, hot=1).fit_transform(table)
    return KMeans(3, n_init=10, random_state=0).fit_predict(points)


def agreement(path: Any, column: str, labels: list[int]) -> float:
    import polars as pl
    from sklearn.metrics import adjusted_rand_score

    return adjusted_rand_score(pl.read_csv(path, columns=[column])[column], labels)


def penguins(bench: Bench) -> Table:
    table = Table(
        "Three segments of the penguins, against the species that was withheld",
        ["Columns", "Schuss", "scikit-learn"],
        "The adjusted Rand index: 1 is the species exactly, and 0 is chance. scikit-learn has "
        "plain one-hots, with which it splits on sex. Schuss counts a category half as much, a "
        "choice that was made with this table in view.",
    )
    for name, only in {"The four measurements": MEASUREMENTS, "All the others": None}.items():
        both = (
            bench.ours(penguins_with_schuss, only=only),
            bench.peer(penguins_with_sklearn, only=only),
        )
        table.add(name, *(f"{agreement(PENGUINS, 'species', each.value):.3f}" for each in both))
    return table


def run(bench: Bench, sizes: tuple[int, ...] = SIZES) -> Iterator[Table]:
    yield penguins(bench)
    table = Table(
        "Neighbours, segments and components",
        ["Job (result)", "Rows", "Result", "Time", "Speed-up", "Peak memory"],
        "Each cell gives Schuss, then pandas with scikit-learn. The time is from a CSV file of 12 "
        "numbers with some gaps and 2 categories, without imports; memory is the whole process's. "
        "Schuss also calibrates its neighbours. For segments, both take the best of 10 starts on a "
        "sample, refine it on all the rows, and give a silhouette, a map and each segment's means.",
    )
    for rows in sizes:
        path = bench.scratch / f"{rows}.csv"
        bench.ours(make_table, path=path, rows=rows)
        for job, title in JOBS.items():
            both = (
                bench.ours(with_schuss, job=job, path=path),
                bench.peer(with_sklearn, job=job, path=path),
            )
            results, times = ([each.value[key] for each in both] for key in ("result", "seconds"))
            if job in ("segment", "bare", "choose"):
                results = [agreement(path, "group", labels) for labels in results]
            table.add(
                title,
                f"{rows:,}",
                " / ".join(f"{result:.3f}" for result in results),
                " / ".join(map(seconds, times)),
                ratio(times[1], times[0]),
                " / ".join(megabytes(each.peak_bytes) for each in both),
            )
    yield table
