"""Linear models beside scikit-learn, glum and skglm: time, objective and memory."""

import json
from collections.abc import Iterator

from benchmarks.cases import _linear_jobs as jobs
from benchmarks.harness import Bench, Table, ratio, seconds

COLUMNS = ["Schuss", "Fastest peer", "Speed-up", "Its objective"]
NOTE = (
    "Every fit is timed after compiling. The last column is how far the peer's objective lies "
    "above ours, as a share of it: below zero, the peer's is better. For cross-validated models it "
    "is the difference in the chosen alpha."
)


def run(bench: Bench) -> Iterator[Table]:
    ours = {shape: bench.ours(jobs.time_schuss, shape=shape).value for shape in jobs.MODELS}
    goals = {
        shape: {model: result["objective"] for model, result in results.items()}
        for shape, results in ours.items()
    }
    goals_file = bench.scratch / "goals.json"
    goals_file.write_text(json.dumps(goals))
    peers = bench.peer(jobs.time_all_peers, goals_file=str(goals_file)).value
    large = Table(f"Linear models on {jobs.LARGE}", ["Model", *COLUMNS, "Extra memory / X"], NOTE)
    others = Table("Linear models on other shapes", ["Data", "Model", *COLUMNS], jobs.SHAPES_NOTE)
    for shape, results in ours.items():
        for model, mine in results.items():
            theirs = peers[shape][model]
            cells = [
                seconds(mine["seconds"]),
                f"{seconds(theirs['seconds'])} ({theirs['name']})",
                ratio(theirs["seconds"], mine["seconds"]),
                f"{theirs['objective'] / mine['objective'] - 1:+.0e}",
            ]
            if shape == jobs.LARGE:
                large.add(model, *cells, f"{mine['memory']:.1%}")
            else:
                others.add(shape, model, *cells)
    yield large
    yield others
