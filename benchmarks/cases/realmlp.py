"""The default model beside RealMLP, on the tables of `suite`. RealMLP takes half an hour."""

import statistics

from benchmarks.cases.suite import each_table, prepare, with_schuss
from benchmarks.harness import Table, ratio, seconds


def run(bench):
    names, listing = prepare(bench)
    ours = bench.ours(with_schuss, listing=listing, effort="default").value
    yield against_realmlp(names, ours, each_table(bench, "RealMLP", names, listing))


def against_realmlp(names, ours, theirs):
    table = Table(
        "The same tables beside RealMLP",
        ["Table", "RealMLP", "Schuss's error, as a ratio", "Schuss's speed-up"],
        "RealMLP is pytabkit's, with its tuned defaults. For classes it picks its epoch by log "
        "loss and does not smooth the labels. Schuss is at its default effort.",
    )
    for name, (error, taken), (their_error, their_time) in zip(names, ours, theirs, strict=True):
        table.add(
            name,
            f"{their_error:.5g} in {seconds(their_time)}",
            f"{error / their_error:.3f}",
            ratio(their_time, taken),
        )
    (error, taken), (their_error, their_time) = (
        map(statistics.geometric_mean, zip(*each, strict=True)) for each in (ours, theirs)
    )
    table.add(
        "**Geometric mean**",
        "",
        f"**{error / their_error:.3f}**",
        f"**{ratio(their_time, taken)}**",
    )
    return table
