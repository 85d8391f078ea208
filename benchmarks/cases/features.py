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


def with_pandas(path, repeats, one_hot):
    """Text becomes integer codes first, which is much faster than imputing and encoding strings."""
    import pandas as pd

    table = pd.read_csv(path, parse_dates=["Date"])
    rows = training_rows(len(table))

    def work():
        frame = derived_columns(table, rows)
        return column_transformer(one_hot).fit(frame.iloc[rows]).transform(frame)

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


def column_transformer(one_hot):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import (
        FunctionTransformer,
        OneHotEncoder,
        OrdinalEncoder,
        RobustScaler,
    )

    def scaled(*steps, **imputing):
        return make_pipeline(SimpleImputer(**imputing), *steps, RobustScaler())

    def codes():
        return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)

    def levels():
        return OneHotEncoder(handle_unknown="ignore", dtype=np.float32) if one_hot else codes()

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
        (make_pipeline(commonest, levels()), WINDS),
        (levels(), ["month", "year_month"]),
        (codes(), ["Location"]),
        ("passthrough", ["winds"]),
    )


def run(bench):
    table = Table(
        "Features",
        ["", "Time", "Speed-up", "Memory", "At 10x the rows", "Speed-up", "Growth", "Of memory"],
        "Fitting the rain example's features on 64% of the weather table, in memory, and applying "
        "them to all 142,193 rows; then with ten times the stations. Schuss gives one-hot inputs "
        "as integer codes, which its learners look up. The last row lets the peer do so too, "
        "although no other library's network takes them as they are. Memory is the peak of what "
        "Python and NumPy allocate.",
    )
    paths = [bench.scratch / "weather.csv", bench.scratch / "weather-10x.csv"]
    for path, copies in zip(paths, [1, 10], strict=True):
        write_copies(bench.data("weatherAUS.csv.gz"), path, copies)

    def at_both_sizes(call, job, **options):
        sizes = zip(paths, [5, 1], strict=True)
        return [call(job, path=path, repeats=repeats, **options).value for path, repeats in sizes]

    ours = at_both_sizes(bench.ours, with_schuss)
    for name, (small, large) in {
        "Schuss": ours,
        "pandas and ColumnTransformer": at_both_sizes(bench.peer, with_pandas, one_hot=True),
        "The same, stopping at integer codes": at_both_sizes(
            bench.peer, with_pandas, one_hot=False
        ),
    }.items():
        table.add(
            name,
            seconds(small["seconds"]),
            ratio(small["seconds"], ours[0]["seconds"]),
            megabytes(small["bytes"]),
            seconds(large["seconds"]),
            ratio(large["seconds"], ours[1]["seconds"]),
            ratio(large["seconds"], small["seconds"]),
            ratio(large["bytes"], small["bytes"]),
        )
    yield table
