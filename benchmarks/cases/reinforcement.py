"""Q-learning on CartPole, beside Stable-Baselines3's DQN at the same settings."""

import time
from collections.abc import Iterator

from benchmarks.harness import Bench, Table, ratio, seconds

ENVIRONMENT, STEPS, EPISODES, SEEDS, SOLVED = "CartPole-v1", 50_000, 100, 5, 475
STEPS_TO_CHOOSE_THREADS = 3_000


def our_settings() -> dict:
    """Also compiles the engine, if need be."""
    from schuss import rl
    from schuss.rl.training import WIDTH

    rl.train(ENVIRONMENT, 2_000)
    return vars(rl.Settings()) | {"width": WIDTH}


def with_schuss(seed: int, steps: int) -> dict:
    from schuss import rl

    rl.train(ENVIRONMENT, 1_100)  # loads the compiled engine
    start = time.perf_counter()
    agent = rl.train(ENVIRONMENT, steps, seed=seed)
    taken = time.perf_counter() - start
    return {"seconds": taken, "return": agent.evaluate(ENVIRONMENT, EPISODES).mean()}


def with_baselines(settings: dict, steps: int, threads: int, episodes: int) -> dict:
    import gymnasium
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    torch.set_num_threads(threads)
    agent = DQN(
        "MlpPolicy",
        gymnasium.make(ENVIRONMENT),
        learning_rate=lambda left: settings["learning_rate"] * max(left, 0),
        gamma=settings["gamma"],
        n_steps=settings["lookahead"],
        batch_size=settings["batch_size"],
        train_freq=settings["round_steps"],
        gradient_steps=settings["gradient_steps"],
        target_update_interval=settings["target_update"],
        buffer_size=settings["replay_size"],
        learning_starts=settings["warm_up"],
        exploration_fraction=settings["exploration"],
        exploration_final_eps=settings["final_epsilon"],
        policy_kwargs={"net_arch": [settings["width"]] * 2, "optimizer_kwargs": {"fused": True}},
        seed=0,
    )
    start = time.perf_counter()
    agent.learn(steps)
    taken = time.perf_counter() - start
    mean, _ = evaluate_policy(agent, Monitor(gymnasium.make(ENVIRONMENT)), episodes)
    return {"seconds": taken, "return": mean}


def run(bench: Bench, steps: int = STEPS) -> Iterator[Table]:
    settings = bench.ours(our_settings).value
    ours = [bench.ours(with_schuss, seed=seed, steps=steps).value for seed in range(SEEDS)]

    def peer(steps: int, threads: int, episodes: int = 1) -> dict:
        job = {"settings": settings, "steps": steps, "threads": threads, "episodes": episodes}
        return bench.peer(with_baselines, **job).value

    threads = min((1, 2), key=lambda each: peer(STEPS_TO_CHOOSE_THREADS, each)["seconds"])
    theirs = peer(steps, threads, EPISODES)
    solved = sum(result["return"] >= SOLVED for result in ours)
    table = Table(
        f"Q-learning on {ENVIRONMENT}",
        ["Library", "Seed", f"Mean return of {EPISODES} episodes", "A step", "Schuss's speed-up"],
        f"{steps:,} steps with Schuss's default settings in both; a step's time includes the "
        f"environment's and the learning. {solved} of Schuss's {SEEDS} seeds reach {SOLVED}. "
        f"Stable-Baselines3 runs one seed, with fused Adam on {threads} of 1 or 2 threads, the "
        "faster. It has no option for two differences: it clips its gradients, and the delta "
        "of its Huber loss is 1, not 100.",
    )
    for seed, result in enumerate(ours):
        times = seconds(result["seconds"] / steps), ratio(theirs["seconds"], result["seconds"])
        table.add("Schuss", seed, f"{result['return']:.1f}", *times)
    step = seconds(theirs["seconds"] / steps)
    table.add("Stable-Baselines3", 0, f"{theirs['return']:.1f}", step, "")
    yield table
