"""Fit a straight line by least squares, and draw it through the rows.

    python examples/least_squares.py                          # penguins
    python examples/least_squares.py auto-mpg.csv weight mpg  # or any table and two columns

Auto MPG is in the UCI Machine Learning Repository (R. Quinlan, 1993, from StatLib).
"""

import sys
from pathlib import Path

import schuss
from schuss import plots

penguins = Path(__file__).parent / "data" / "penguins.csv"
path, column, target = sys.argv[1:] or (penguins, "flipper_length_mm", "body_mass_g")

table = schuss.read_table(path).drop_nulls([column, target])
model = schuss.train(table, target, only=[column], model="linear", test_size=0)

print(model.summary())
plots.fit(model, table).figure.savefig("least_squares.png")
