"""Linear models beside scikit-learn, glum and skglm: time, objective and memory."""

from collections.abc import Iterator

from benchmarks.cases import _linear_jobs as jobs
from benchmarks.harness import Bench, Table, ratio, seconds

LARGE = "1,000,000 x 100"
HEADLINE = ["least squares", "ridge", "lasso", "RidgeCV", "LassoCV", "ElasticNetCV", "logistic"]
HEADLINE += ["SGD epoch"]
OTHERS = {
    "400 x 8": [*HEADLINE, "L1 logistic", "Poisson", "Huber", "quantile"],
    "500 x 20,000": ["least squares", "ridge", "lasso", "logistic", "L1 logistic"],
    "sparse": ["ridge", "lasso", "logistic", "L1 logistic", "SGD epoch"],
    "many categories": ["least squares", "ridge", "lasso", "logistic"],
    "correlated": ["least squares", "ridge", "lasso", "LassoCV", "logistic", "softmax"],
    "3,000 x 1,500": ["ridge", "lasso", "logistic"],
}
COLUMNS = ["Schuss", "Fastest peer", "Speed-up", "Its objective"]
NOTE = (
    "Every fit is timed after compiling. The last column is how far the peer's objective lies "
    "above ours, as a share of it: below zero, the peer's is better. For cross-validated models it "
    "is the difference in the chosen alpha."
)


def run(bench: Bench) -> Iterator[Table]:
    shapes = {LARGE: HEADLINE} | OTHERS
    ours = {
        shape: bench.ours(jobs.time_schuss, shape=shape, models=models).value
        for shape, models in shapes.items()
    }
    goals = {
        shape: {model: result["objective"] for model, result in results.items()}
        for shape, results in ours.items()
    }
    peers = bench.peer(jobs.time_all_peers, goals=goals).value
    large = Table(f"Linear models on {LARGE}", ["Model", *COLUMNS, "Extra memory / X"], NOTE)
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
            if shape == LARGE:
                large.add(model, *cells, f"{mine['memory']:.1%}")
            else:
                others.add(shape, model, *cells)
    yield large
    yield others
