"""Why a model predicts what it does, in the user's own columns.

Every explanation asks what the model says of a row in which some columns have been swapped for
those of another. `origins` knows which features a column reaches, a `route` lists the swaps, and
each of a model's `parts` follows it, recomputing as little as its kind of learner allows.
"""
