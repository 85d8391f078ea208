"""Linear models beside scikit-learn, glum and skglm: time, objective and memory."""

from collections.abc import Iterator

from benchmarks.cases import _linear_jobs as jobs
from benchmarks.harness import Bench, Table, ratio, seconds

HEADLINE = ["least squares", "ridge", "lasso", "RidgeCV", "LassoCV", "ElasticNetCV", "logistic"]
HEADLINE += ["SGD epoch"]
OTHERS = {
    "400 x 8": [*HEADLINE, "L1 logistic", "Poisson", "Huber", "quantile"],
    "500 x 20,000": ["least squares", "ridge", "lasso", "logistic", "L1 logistic"],
    "sparse": ["ridge", "lasso", "logistic", "L1 logistic", "SGD epoch"],
    "many categories": ["least squares", "ridge", "lasso", "logistic"],
    "correlated": ["least squares", "ridge", "lasso", "LassoCV", "logistic", "softmax"],
}
COLUMNS = ["Data", "Model", "Schuss", "Fastest peer", "Speed-up", "Its objective"]
NOTE = (
    "Every fit is timed after compiling. The last column is how far the peer's objective lies "
    "above ours, as a share of it: below zero, the peer's is better. For cross-validated models it "
    "is the difference in the chosen alpha."
)


def run(bench: Bench) -> Iterator[Table]:
    table = Table("Linear models on 1,000,000 x 100", [*COLUMNS, "Extra memory / X"], NOTE)
    compare(bench, table, "1,000,000 x 100", HEADLINE)
    yield table
    table = Table("Linear models on other shapes", COLUMNS, jobs.SHAPES_NOTE)
    for shape, models in OTHERS.items():
        compare(bench, table, shape, models)
    yield table


def compare(bench: Bench, table: Table, shape: str, models: list[str]) -> None:
    ours = bench.ours(jobs.time_schuss, shape=shape, models=models).value
    goals = {model: result["objective"] for model, result in ours.items()}
    peers = bench.peer(jobs.time_peers, shape=shape, goals=goals).value
    for model in models:
        mine, theirs = ours[model], peers[model]
        cells = [
            shape,
            model,
            seconds(mine["seconds"]),
            f"{seconds(theirs['seconds'])} ({theirs['name']})",
            ratio(theirs["seconds"], mine["seconds"]),
            f"{theirs['objective'] / mine['objective'] - 1:+.0e}",
            f"{mine['memory']:.1%}",
        ]
        table.add(*cells[: len(table.columns)])
