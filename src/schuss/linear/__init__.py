"""Linear models as loss x penalty x solver: arrays in, plain parameters out.

`solve.fit` picks the solver for a smooth loss and a penalty, `huber`, `quantile` and `epochs` hold
the other fits, and `selection` chooses penalties by cross-validation. Importing this package loads
nothing, so that a saved model can predict and print its summary with NumPy alone. Compiled kernels
are imported where first needed: small dense least-squares and logistic fits never load Numba.

Shapes throughout: targets and scores are (outputs, rows), coefficients are (outputs, columns).
`slope` and `curvature` are a loss's first and second derivatives in each row's score, and
`neg_grad` is its negative gradient in the coefficients: for squared loss, X' times the residuals.
"""
