"""Linear models as loss x penalty x solver: arrays in, plain parameters out.

`solve.fit` picks the solver for a loss and a penalty, and `selection` chooses penalties by
cross-validation. Importing this package loads nothing, so that a saved model can predict and print
its summary with NumPy alone. Compiled kernels are imported where they are first needed: small dense
least-squares and logistic fits never load Numba.

Shapes throughout: targets and scores are (outputs, rows), coefficients are (outputs, columns).
"""
