"""Rain tomorrow, by hand. Give it weatherAUS.csv: Australian Bureau of Meteorology, via rattle."""

import sys

import schuss
from schuss import features as f
from schuss import nn, plots

(path,) = sys.argv[1:] or ["weatherAUS.csv"]
week = {"window": "7d", "by": "Location", "time": "Date"}
wet_days = f.rolling("RainToday", "sum", **week, name="wet_days")
days_since_rain = f.rolling("RainToday", "since_last", **week, name="days_since_rain")
dry_week = f.threshold(wet_days, below=1, name="dry_week")
readings = [kind + at for kind in ("Temp", "Pressure", "Humidity") for at in ("9am", "3pm")]
fall = f.difference(f.numeric("Pressure9am", "Pressure3pm", impute="mean"), name="pressure_fall")
winds = f.category("WindDir9am", "WindDir3pm", impute="most_frequent")
features = [
    f.one_hot(f.date_part("Date", ["month", "year_month"])),
    f.numeric(wet_days, flag=False),
    f.numeric(days_since_rain, dry_week, "RainToday", impute=0, flag=False),
    f.numeric("Cloud9am", "Cloud3pm", impute="mean", flag=True),
    f.numeric("MinTemp", "MaxTemp", readings, impute="mean", flag=False),
    f.numeric("Evaporation", "Sunshine", impute="median", flag=True),
    f.numeric("Rainfall", "WindGustSpeed", "WindSpeed9am", "WindSpeed3pm", log1p=True, flag=False),
    [fall, f.threshold(fall, above=0)],
    f.one_hot("WindGustDir", "WindDir9am", "WindDir3pm", impute="most_frequent"),
    f.embedding("Location", f.crossed(winds, buckets=50), width=4),
]
net = nn.Sequential([nn.Dense(256, "relu"), nn.Dense(128, "relu"), nn.Dense(1, "sigmoid")])
counts = ["true_positives", "false_positives", "true_negatives", "false_negatives"]
metrics = [*counts, "accuracy", "precision", "recall", "auc"]
net.compile(optimizer="adam", loss="binary_crossentropy", metrics=metrics)
job = {"drop": "RISK_MM", "features": features, "model": net, "epochs": 5, "batch_size": 32}

# One row's RainToday is the row before's label, so the split by time is the honest forecast.
for by in ("random", "time"):
    logs = [nn.callbacks.TensorBoard(f"logs/{by}", histogram_freq=1)]
    model = schuss.train(path, "RainTomorrow", **job, split=by, validation_size=0.2, callbacks=logs)
    print(f"Split {by}:", {name: round(score, 4) for name, score in model.scores.items()})
    plots.loss_curves(model).figure.savefig(f"rain_{by}.png")
