"""`Sequential.fit` beside Keras, PyTorch, JAX and scikit-learn."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np

from benchmarks.cases._network_problems import Problem, keras_style_model, time_epochs
from benchmarks.harness import Table, best_time, ratio, seconds

SWEEP_SEED = 0
SWEEP_SIZE = 10
PEERS = "benchmarks.cases._network_peers"
KERAS_DEFAULTS = "Keras on TensorFlow, defaults"
TORCH_COMPILED = "PyTorch, compiled"


def named_problems(mnist):
    return [
        Problem((210, 256, 128, 2), batch=32, steps=1024),
        Problem((784, 512, 128, 10), batch=128, steps=256, mnist=str(mnist)),
        Problem((64, 256, 256, 256, 2), batch=256, steps=256),
        Problem((8, 32, 32, 1), batch=16, steps=2048, task="regression"),
        # The hand-built rain forecast: month, year-month and three wind directions are one-hot.
        Problem((210, 256, 128, 1), 32, 1024, task="binary", one_hots=(12, 116, 16, 16, 16)),
    ]


def swept_problems(seed=SWEEP_SEED, count=SWEEP_SIZE):
    """Log-uniform widths and batches. Each draw has its own slice of each range, ends included."""
    rng = np.random.default_rng(seed)

    def spread(low, high):
        return rng.permutation(np.geomspace(low, high, count)).round().astype(int).tolist()

    problems = []
    depths = rng.permutation(np.arange(count) % 6 + 1)
    for number, (inputs, width, depth, batch) in enumerate(
        zip(spread(10, 1000), spread(10, 2000), depths, spread(1, 4096), strict=True)
    ):
        hidden = [width, *np.maximum(width * rng.uniform(0.4, 1, depth - 1), 10).astype(int)]
        task = ("classes", "regression", "binary")[number % 3]
        outputs = int(rng.integers(3, 20)) if task == "classes" else 1
        widths = (inputs, *map(int, hidden), outputs)
        problem = Problem(widths, batch, 1, ("relu", "tanh")[number % 2], task)
        # Roughly a third of a second an epoch for a peer, in a power of two of steps.
        peer_step = 2e-4 + problem.flops / 8e10 + sum(problem.layer_sizes) * 2e-9
        problems.append(replace(problem, steps=2 ** max(round(np.log2(0.3 / peer_step)), 2)))
    return problems


def machine():
    from benchmarks.cases._peak import measure_peak
    from schuss.threads import thread_count

    threads = thread_count(None)
    return {"threads": threads, "peak": measure_peak(threads), "bf16": has_bf16()}


def has_bf16():
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    return any(features.get(name) for name in ("avx512bf16", "amx-bf16", "bf16"))


def schuss_epoch(problem, x, y, feed="arrays", threads=None):
    """A function that trains a new network for one more epoch and gives its loss."""
    from schuss import nn

    model = keras_style_model(nn, problem, threads=threads)
    data = {"x": x, "y": y, "batch_size": problem.batch}
    if feed != "arrays":
        rows = nn.Dataset.from_tensor_slices((x, y))
        rows = rows.map(lambda x, y: (x * 1.0, y)) if feed == "mapped" else rows
        data = {"x": rows.shuffle(10_000).batch(problem.batch).prefetch(1)}
    return lambda: model.fit(**data, verbose=0).history["loss"][-1]


def with_schuss(problems):
    problems = [Problem(**fields) for fields in problems]
    return [time_epochs(problem, schuss_epoch(problem, *problem.data())) for problem in problems]


@contextmanager
def busy_programs(count):
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    programs = [subprocess.Popen(spin, stdout=subprocess.PIPE) for _ in range(count)]
    try:
        for program in programs:
            program.stdout.readline()
        yield
    finally:
        for program in programs:
            program.kill()
            program.communicate()


def with_variations(problem, cores, rounds=3):
    """Epoch times relative to the plain way. The ways take turns, so that drift hits all alike."""
    problem = Problem(**problem)
    ways = {
        "plain": ({}, 0),
        "A Dataset that shuffles, batches and prefetches": ({"feed": "dataset"}, 0),
        "The same with an elementwise `map`": ({"feed": "mapped"}, 0),
        "One thread": ({"threads": 1}, 0),
        f"{4 * cores} threads on {cores} cores": ({"threads": 4 * cores}, 0),
        "Another program busy on every core": ({}, cores),
    }
    data = problem.data()
    epochs = {name: schuss_epoch(problem, *data, **options) for name, (options, _) in ways.items()}
    times = {name: [] for name in ways}
    for _ in range(1 + rounds):
        for name, (_, busy) in ways.items():
            with busy_programs(busy):
                times[name].append(best_time(epochs[name], repeats=1, warm_ups=0))
    plain = np.array(times.pop("plain"))
    return {name: np.median((each / plain)[1:]) for name, each in times.items()}


def peer_jobs(host):
    """For each peer: its function, environment and arguments."""
    tensorflow, jax = {"KERAS_BACKEND": "tensorflow"}, {"KERAS_BACKEND": "jax"}
    torch = {"threads": host["threads"]}
    jobs = {
        KERAS_DEFAULTS: ("with_keras", tensorflow, {"tuned": False}),
        "Keras on TensorFlow, tuned": ("with_keras", tensorflow, {"tuned": True}),
        "Keras on JAX, tuned": ("with_keras", jax, {"tuned": True}),
        "PyTorch, eager": ("with_torch", {}, torch | {"mode": "eager"}),
        TORCH_COMPILED: ("with_torch", {}, torch | {"mode": "compiled"}),
        "JAX scan": ("with_jax_scan", {}, {}),
        "scikit-learn": ("with_sklearn", {}, {}),
    }
    if host["bf16"]:
        jobs["PyTorch, bf16"] = ("with_torch", {}, torch | {"mode": "bf16"})
    return jobs


def time_all(bench, jobs, problems):
    """Schuss runs before each peer, since a virtual machine's cores move about during a run."""
    fields = [asdict(problem) for problem in problems]
    rounds, peers = [], {}
    for name, (function, env, arguments) in jobs.items():
        rounds.append(bench.ours(with_schuss, problems=fields).value)
        peers[name] = bench.peer(f"{PEERS}:{function}", env, problems=fields, **arguments).value
    ours = []
    for results in zip(*rounds, strict=True):
        steps = [each["step"] for each in results]
        ours.append({"step": np.median(steps), "steps": steps, "loss": results[0]["loss"]})
    return ours, peers


def against_the_fastest(title, note, problems, ours, peers, peak):
    columns = [
        "Schuss",
        "Fastest peer",
        "Its step",
        "Speed-up",
        "Range",
        "Share of peak",
        "Loss",
        "Its loss",
    ]
    table = Table(title, ["Network", *columns], note)
    for number, (problem, result) in enumerate(zip(problems, ours, strict=True)):
        fastest = min(peers, key=lambda name: peers[name][number]["step"])
        theirs = peers[fastest][number]
        table.add(
            problem,
            seconds(result["step"]),
            fastest,
            seconds(theirs["step"]),
            ratio(theirs["step"], result["step"]),
            " to ".join(ratio(theirs["step"], end(result["steps"])) for end in (max, min)),
            f"{problem.flops / result['step'] / peak:.0%}",
            f"{result['loss']:.3f}",
            f"{theirs['loss']:.3f}",
        )
    return table


def every_peer(problems, ours, peers):
    table = Table(
        "Networks: every peer",
        ["A step (and Schuss's speed-up)", *map(str, problems)],
        "Tuned Keras has `jit_compile` and up to 128 `steps_per_execution`. PyTorch has fused Adam "
        "and, unless compiled, the better of one thread and all.",
    )
    for name, results in peers.items():
        pairs = zip(results, ours, strict=True)
        table.add(
            name, *(f"{seconds(a['step'])} ({ratio(a['step'], b['step'])})" for a, b in pairs)
        )
    return table


def variations(bench, problems, cores):
    table = Table(
        "Networks: other ways to run",
        ["Time, relative to arrays on all cores", *map(str, problems)],
        "The median over three epochs, after a first that also computes the `map`.",
    )
    columns = [bench.ours(with_variations, problem=asdict(p), cores=cores).value for p in problems]
    for name in columns[0]:
        table.add(name, *(f"{column[name]:.2f}" for column in columns))
    return table


def run(bench):
    host = bench.ours(machine).value
    jobs = peer_jobs(host)
    problems = named_problems(bench.data("mnist.npz"))
    ours, peers = time_all(bench, jobs, problems)
    note = (
        "Time a step of `fit` with Adam, the better of the second and third epochs; the loss is "
        "the third's. Schuss is timed once before each peer: its time is the median, and the range "
        "is of its slowest and quickest. "
        "The share of peak counts the dense arithmetic, even where zeros are skipped, "
        f"against {host['peak'] / 1e9:.0f} GFLOP/s in float32 on {host['threads']} threads."
    )
    yield against_the_fastest("Networks", note, problems, ours, peers, host["peak"])
    yield every_peer(problems, ours, peers)
    yield variations(bench, problems, host["threads"])

    problems = swept_problems()
    jobs = {name: job for name, job in jobs.items() if name not in (KERAS_DEFAULTS, TORCH_COMPILED)}
    ours, peers = time_all(bench, jobs, problems)
    note = (
        f"Shapes drawn with seed {SWEEP_SEED}, against the peers above except Keras's defaults and "
        "`torch.compile`, which takes too long to compile each shape."
    )
    yield against_the_fastest("Networks: a sweep", note, problems, ours, peers, host["peak"])
