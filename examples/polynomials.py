"""Fit polynomials of degree 1, 2 and 3 to a noisy cubic."""

import numpy as np

import schuss
from schuss import features as f
from schuss import plots

rng = np.random.default_rng(0)
x = rng.normal(2, 3, 100)
table = {"x": x, "y": x - 2 * x**2 + 0.5 * x**3 + rng.normal(-3, 3, 100)}

fits = {}
for degree in (1, 2, 3):
    powers = f.polynomial("x", degree=degree)
    model = schuss.train(table, "y", features=[powers], model="linear", test_size=0)
    fits[f"degree {degree}"] = model
    print(model.summary(), end="\n\n")

plots.fit(fits, table).figure.savefig("polynomials.png")
