"""A few wild targets drag a least-squares line away. The absolute and Huber losses resist them.

    python examples/robust_losses.py                          # penguins
    python examples/robust_losses.py auto-mpg.csv weight mpg  # or any table and two columns

Auto MPG is in the UCI Machine Learning Repository (R. Quinlan, 1993, from StatLib).
"""

import sys
from pathlib import Path

import schuss
from schuss import plots

penguins = Path(__file__).parent / "data" / "penguins.csv"
path, column, target = sys.argv[1:] or (penguins, "flipper_length_mm", "body_mass_g")

clean = schuss.read_table(path).drop_nulls([column, target]).sort(column)
wild = clean.clone()
for row in range(-5, 0):
    wild[row, target] = 2 * clean[target].max()

line = {"only": [column], "model": "linear", "test_size": 0}
fits = {"clean rows": schuss.train(clean, target, **line)}
for loss in ("squared", "absolute", "huber"):
    fits[loss] = schuss.train(wild, target, loss=loss, **line)

for name, model in fits.items():
    intercept, slope = (term["coefficient"] for term in model.summary().to_dicts())
    print(f"{name:10} {target} = {intercept:.5g} {slope:+.5g} * {column}")

plots.fit(fits, wild).figure.savefig("robust_losses_lines.png")
plots.losses(["mse", "mae", "huber"]).figure.savefig("robust_losses_shapes.png")
