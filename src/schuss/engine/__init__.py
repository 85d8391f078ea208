"""Compiled arithmetic. It knows nothing of tables or files.

`activations`, `losses` and `updates` hold the mathematics as NumPy formulas and load no Numba.
`tracing` and `vectors` turn formulas into vector code, and `tiles` is the matrix kernel.
`operations` are the loops around them, each compiled once. A `graph` lists the operations of one
network, a `plan` divides them among threads, and the `team` runs them. Callers use a `program`.
"""
