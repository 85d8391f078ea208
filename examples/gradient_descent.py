"""Find the least-squares line by gradient descent, at several rates and batch sizes.

    python examples/gradient_descent.py                          # penguins
    python examples/gradient_descent.py auto-mpg.csv weight mpg  # or any table and two columns

Auto MPG is in the UCI Machine Learning Repository (R. Quinlan, 1993, from StatLib).
"""

import sys
from pathlib import Path

import schuss
from schuss import plots
from schuss.estimators import SGDRegressor

penguins = Path(__file__).parent / "data" / "penguins.csv"
path, column, target = sys.argv[1:] or (penguins, "flipper_length_mm", "body_mass_g")

table = schuss.read_table(path).drop_nulls([column, target])
mean, deviation = table[column].mean(), table[column].std(ddof=0)
x = ((table[column] - mean) / deviation).to_frame(f"standardised {column}")
y = table[target]


def descend(**settings):
    return SGDRegressor(penalty=None, tol=None, record_steps=True, **settings).fit(x, y)


# As in scikit-learn, the loss is half the squared error, so a rate on the MSE is doubled.
full_batch = {
    f"rate {rate}": descend(eta0=2 * rate, learning_rate="constant", batch_size=None, max_iter=1000)
    for rate in (0.995, 0.199, 0.0199)
}
# Small batches are noisy, so these keep the default schedule, in which the rate falls.
stochastic = {
    f"batches of {rows}": descend(eta0=0.05, batch_size=rows, max_iter=50, random_state=0)
    for rows in (1, 20)
}

for name, run in (full_batch | stochastic).items():
    slope = run.coef_[0] / deviation
    print(f"{name:14} {target} = {run.intercept_[0] - slope * mean:.5g} {slope:+.5g} * {column}")

try:
    descend(eta0=2.1, learning_rate="constant", batch_size=None, max_iter=100)
except schuss.SchussError as error:
    print(error)

plots.loss_curves(full_batch).figure.savefig("gradient_descent_rates.png")
by_epoch = {name: run.loss_curve_ for name, run in stochastic.items()}
plots.loss_curves(by_epoch).figure.savefig("gradient_descent_batches.png")
slowest = full_batch["rate 0.0199"]
plots.fit(slowest, x, y, steps=[10, 30, 100]).figure.savefig("gradient_descent_lines.png")
