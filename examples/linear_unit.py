"""The smallest network, one linear unit, learns the line that least squares gives.

    python examples/linear_unit.py                          # penguins
    python examples/linear_unit.py auto-mpg.csv weight mpg  # or any table and two columns

Auto MPG is in the UCI Machine Learning Repository (R. Quinlan, 1993, from StatLib).
"""

import sys
from pathlib import Path

from sklearn.model_selection import train_test_split

import schuss
from schuss import features as f
from schuss import nn, plots

penguins = Path(__file__).parent / "data" / "penguins.csv"
path, column, target = sys.argv[1:] or (penguins, "flipper_length_mm", "body_mass_g")

table = schuss.read_table(path).drop_nulls([column, target]).select(column, target)
train, test = train_test_split(table, test_size=0.2, random_state=0)

net = nn.Sequential([nn.Dense(1)])
net.compile(optimizer="sgd", loss="mse")
standardised = f.numeric(column, scale="standard")
fitting = {"epochs": 50, "batch_size": 16, "validation_size": 0.2}
unit = schuss.train(train, target, test_data=test, features=[standardised], model=net, **fitting)
line = schuss.train(train, target, test_data=test, model="linear")

print(f"Test MSE of one linear unit: {unit.scores['rmse'] ** 2:.6g}")
print(f"Test MSE of least squares:   {line.scores['rmse'] ** 2:.6g}")
plots.loss_curves(unit).figure.savefig("linear_unit_losses.png")
plots.true_against_predicted(unit, test).figure.savefig("linear_unit_predictions.png")
