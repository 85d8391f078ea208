"""One module a subject, each with `run(bench: Bench) -> Iterator[Table]`.

Schuss and the peers live in different environments, so a module imports either only inside the
functions that `Bench.ours` and `Bench.peer` run. Names that start with `_` are not cases.
"""
