"""Will it rain tomorrow? The default model, told only the target and one column to leave out.

    python examples/rain_automatic.py weatherAUS.csv

The table is the Australian Bureau of Meteorology's, from Graham Williams's R package rattle.
"""

import sys

import schuss
from schuss import plots

(path,) = sys.argv[1:] or ["weatherAUS.csv"]

# RISK_MM is tomorrow's rainfall, which gives the answer away.
model = schuss.train(path, "RainTomorrow", drop=["RISK_MM"])

print(model)
plots.importance(model, path, sample=2000).figure.savefig("rain_automatic.png")
