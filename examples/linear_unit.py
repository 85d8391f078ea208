"""The smallest network, one linear unit, learns the line that least squares gives.

    python examples/linear_unit.py                          # penguins
    python examples/linear_unit.py auto-mpg.csv weight mpg  # or any table and two columns

Auto MPG is in the UCI Machine Learning Repository (R. Quinlan, 1993, from StatLib).
"""

import sys
from pathlib import Path

from sklearn.model_selection import train_test_split

import schuss
from schuss import nn, plots
from schuss.estimators import LinearRegression

penguins = Path(__file__).parent / "data" / "penguins.csv"
path, column, target = sys.argv[1:] or (penguins, "flipper_length_mm", "body_mass_g")

table = schuss.read_table(path).drop_nulls([column, target])
train, test = train_test_split(table, test_size=0.2, random_state=0)
mean, deviation = train[column].mean(), train[column].std()
x, x_test = ((rows.select(column) - mean) / deviation for rows in (train, test))
y, y_test = train[target], test[target]

net = nn.Sequential([nn.Dense(1)], seed=0)
net.compile(optimizer="sgd", loss="mse")
history = net.fit(x, y, batch_size=16, epochs=50, validation_split=0.2, verbose=0)

errors = LinearRegression().fit(x, y).predict(x_test) - y_test.to_numpy()
print(f"Test MSE of one linear unit: {net.evaluate(x_test, y_test, verbose=0):.6g}")
print(f"Test MSE of least squares:   {(errors**2).mean():.6g}")
plots.loss_curves(history).figure.savefig("linear_unit_losses.png")
plots.true_against_predicted(net, x_test, y_test).figure.savefig("linear_unit_predictions.png")
