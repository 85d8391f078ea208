"""The features of examples/rain.toml beside pandas with a ColumnTransformer."""

import gzip
from pathlib import Path

import numpy as np

from benchmarks.harness import ROOT, Table, best_time, megabytes, ratio, seconds

WITHHELD = ["RainTomorrow", "RISK_MM"]
WINDS = ["WindGustDir", "WindDir9am", "WindDir3pm"]
PRESSURES = ["Pressure9am", "Pressure3pm"]


def write_copies(source, path, copies):
    """The weather table with each station repeated under other names."""
    header, *lines = gzip.decompress(Path(source).read_bytes()).decode().splitlines()
    with path.open("w") as file:
        print(header, file=file)
        for copy in range(copies):
            file.writelines(line.replace(",", f",S{copy}", 1) + "\n" for line in lines)
    return copies * len(lines)


def training_rows(rows):
    return np.flatnonzero(np.random.default_rng(0).random(rows) < 0.64)


def measure(work, repeats):
    """The best time, and the most memory that Python and NumPy held for one more run."""
    import tracemalloc

    best = best_time(work, repeats)
    tracemalloc.start()
    work()
    return {"seconds": best, "bytes": tracemalloc.get_traced_memory()[1]}


def with_schuss(path, repeats):
    from schuss import features
    from schuss.tables import read_typed

    table = read_typed(path)
    rows = training_rows(table.frame.height)
    options = {
        "specs": features.read_toml(ROOT / "examples" / "rain.toml"),
        "columns": [name for name in table.schema if name not in WITHHELD],
    }
    return measure(
        lambda: features.fit_transform(table.frame, table.schema, rows, **options), repeats
    )


def with_pandas(path, repeats):
    """Text becomes integer codes first, which is several times faster than imputing strings."""
    import pandas as pd

    table = pd.read_csv(path, parse_dates=["Date"])
    rows = training_rows(len(table))

    def work():
        frame = derived_columns(table, rows)
        return column_transformer().fit(frame.iloc[rows]).transform(frame)

    return measure(work, repeats)


def derived_columns(table, rows):
    frame = table.drop(columns=WITHHELD)
    for column in ["Location", *WINDS]:
        frame[column] = frame[column].astype("category").cat.codes
    frame["RainToday"] = (
        (frame["RainToday"] == "Yes").where(frame["RainToday"].notna()).astype(float)
    )
    frame["month"] = frame["Date"].dt.month
    frame["year_month"] = 100 * frame["Date"].dt.year + frame["month"]

    days = frame[["Location", "Date", "RainToday"]].sort_values(["Location", "Date"])
    day = (days["Date"] - days["Date"].min()).dt.days
    days["rain_day"] = day.where(days["RainToday"] == 1)
    week = days.set_index("Date").groupby("Location").rolling("7D", closed="left")
    days["wet_days"] = week["RainToday"].sum().to_numpy()
    frame["wet_days"] = days["wet_days"]
    frame["days_since_rain"] = day - week["rain_day"].max().to_numpy()
    frame["dry_week"] = (frame["wet_days"] < 1).astype(float)

    pressures = frame[PRESSURES].fillna(frame[PRESSURES].iloc[rows].mean())
    frame["pressure_fall"] = pressures["Pressure9am"] - pressures["Pressure3pm"]
    frame["falling"] = (frame["pressure_fall"] > 0).astype(float)
    morning, afternoon = (
        frame[wind].replace(-1, frame[wind].iloc[rows].mode()[0]).astype(np.int64)
        for wind in WINDS[1:]
    )
    frame["winds"] = (morning * 1_000_003 + afternoon) * 2_654_435_761 % (2**31 - 1) % 50
    return frame


def column_transformer():
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, RobustScaler

    def scaled(*steps, **imputing):
        return make_pipeline(SimpleImputer(**imputing), *steps, RobustScaler())

    def codes():
        return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)

    means = ["MinTemp", "MaxTemp", "Temp9am", "Temp3pm", "Humidity9am", "Humidity3pm", *PRESSURES]
    skewed = ["Rainfall", "WindGustSpeed", "WindSpeed9am", "WindSpeed3pm"]
    commonest = SimpleImputer(missing_values=-1, strategy="most_frequent")
    return make_column_transformer(
        (scaled(strategy="mean", add_indicator=True), ["Cloud9am", "Cloud3pm"]),
        (scaled(strategy="mean"), [*means, "pressure_fall", "falling"]),
        (scaled(strategy="median", add_indicator=True), ["Evaporation", "Sunshine"]),
        (scaled(strategy="median"), ["wet_days"]),
        (scaled(strategy="constant", fill_value=0), ["RainToday", "dry_week", "days_since_rain"]),
        (scaled(FunctionTransformer(np.log1p), strategy="median"), skewed),
        (make_pipeline(commonest, codes()), WINDS),
        (codes(), ["month", "year_month", "Location"]),
        ("passthrough", ["winds"]),
    )


def run(bench):
    table = Table(
        "Features",
        ["Rows", "Schuss", "pandas", "Speed-up", "Schuss's memory", "pandas's memory"],
        "Fitting the rain example's features on 64% of the rows of a table in memory, and applying "
        "them to all. The peer is pandas with a ColumnTransformer; like Schuss, it gives one-hot "
        "inputs as integer codes and does not expand them. Memory is the peak of what Python and "
        "NumPy allocate. The larger table has ten times the stations.",
    )
    results = []
    for copies, repeats in [(1, 5), (10, 1)]:
        path = bench.scratch / "weather.csv"
        rows = write_copies(bench.data("weatherAUS.csv.gz"), path, copies)
        ours = bench.ours(with_schuss, path=path, repeats=repeats).value
        theirs = bench.peer(with_pandas, path=path, repeats=repeats).value
        results.append([ours["seconds"], theirs["seconds"], ours["bytes"], theirs["bytes"]])
        table.add(
            f"{rows:,}",
            seconds(ours["seconds"]),
            seconds(theirs["seconds"]),
            ratio(theirs["seconds"], ours["seconds"]),
            megabytes(ours["bytes"]),
            megabytes(theirs["bytes"]),
        )
    growth = [ratio(large, small) for small, large in zip(*results, strict=True)]
    table.add("Growth", *growth[:2], "", *growth[2:])
    yield table
