"""Deep Q-learning, in rounds: act for a while, then take many gradient steps in one `fit`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from schuss.engine.losses import HUBER_WHERE_GIVEN
from schuss.engine.settings import Objective
from schuss.errors import SchussError
from schuss.nn import Dense, Sequential, losses, optimizers
from schuss.nn.arguments import number, refuse_unknown, whole
from schuss.nn.models import clone
from schuss.rl.agent import Agent, check_suits
from schuss.rl.environments import opened
from schuss.rl.replay import Replay

WIDTH = 64  # of the default network's two hidden layers
# With the usual 1, the rare steps that end an episode count for little, and are forgotten.
_SQUARED_UP_TO = 100.0


@dataclass(frozen=True)
class Settings:
    """The further arguments of `train`."""

    learning_rate: float = 0.005  # Adam's at the start; it falls in a straight line to 0
    gamma: float = 0.99  # what a reward is worth if it comes one step later
    lookahead: int = 5  # steps of real rewards in a target, before the target network's estimate
    batch_size: int = 64
    round_steps: int = 256
    gradient_steps: int = 128  # in each round
    target_update: int = 256  # steps between copies of the network to the target network
    replay_size: int = 100_000
    warm_up: int = 1_000  # steps at random before any learning
    exploration: float = 0.16  # the share of the steps over which epsilon falls from 1
    final_epsilon: float = 0.04

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int:
                whole(field.name, value, least=int(field.name != "warm_up"))
            elif number(field.name, value, positive=field.name == "learning_rate") > 1:
                raise SchussError(f"{field.name} must be at most 1, not {value!r}.")

    def epsilon(self, steps: np.ndarray, total: int) -> np.ndarray:
        """The chance of a random action at each of these steps."""
        falling = np.interp(steps, [0, self.exploration * total], [1, self.final_epsilon])
        return np.where(steps < self.warm_up, 1, falling)


class ActionLoss(losses.Loss):
    """Huber's loss on the action that was taken. A row's target is that action and its value."""

    formula = HUBER_WHERE_GIVEN

    def objective(self, activation: str, outputs: int) -> tuple[Objective, bool]:
        return Objective(self.formula, _SQUARED_UP_TO), False

    def targets(self, y: np.ndarray, outputs: int) -> np.ndarray:
        return np.where(y[:, :1] == np.arange(outputs), y[:, 1:], np.nan)


def train(
    env: Any,
    steps: int = 50_000,
    *,
    network: Sequential | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
    **settings: Any,
) -> Agent:
    """Learn by acting for `steps` steps in an environment.

    Args:
        env: a Gymnasium environment with discrete actions and vector observations, or its name.
        steps: in the environment, over all episodes.
        network: with an output for each action. It is copied, with its weights if it has any.
        seed: fixes the starting weights, the exploring and the environment's resets.
        progress: called after each round with the share of the steps that is done.
        settings: any fields of `Settings`.
    """
    refuse_unknown("rl.train", settings, [field.name for field in fields(Settings)])
    chosen, steps, seed = Settings(**settings), whole("steps", steps), whole("seed", seed, least=0)
    if steps <= chosen.warm_up:
        raise SchussError(f"steps must be more than warm_up ({chosen.warm_up:,}), not {steps:,}.")
    with opened(env) as env:
        run = _Run(env, _starting_network(network, env, seed, threads), chosen, steps, seed)
        while run.replay.added < steps:
            run.act()
            if run.replay.added > chosen.warm_up:
                run.learn()
            if progress is not None:
                progress(run.replay.added / steps)
        returns, lengths = np.array(run.returns, float), np.array(run.lengths, int)
        return Agent(_copy(run.network), int(env.action_space.start), returns, lengths)


def _starting_network(given: Any, env: Any, seed: int, threads: int | None) -> Sequential:
    if given is None:
        layers = [Dense(WIDTH, "relu"), Dense(WIDTH, "relu"), Dense(int(env.action_space.n))]
        given = Sequential(layers, seed=seed)
    if not isinstance(given, Sequential):
        raise SchussError(f"network must be an nn.Sequential, not {given!r:.80}.")
    own = _copy(given).stack.layers if given.built else clone(given.stack.layers)
    network = Sequential(own, seed=seed, threads=threads)
    if not network.built:
        network.build((None, *env.observation_space.shape))
    check_suits(network, env)
    return network


def _copy(network: Sequential) -> Sequential:
    copy = Sequential.from_state(network.to_state(include_optimizer=False))
    copy.threads = network.threads
    return copy


class _Run:
    def __init__(self, env: Any, network: Sequential, settings: Settings, steps: int, seed: int):
        self.env, self.network, self.settings, self.steps = env, network, settings, steps
        self.target, self.copied_at = _copy(network), 0
        self.optimizer = optimizers.Adam(settings.learning_rate)
        network.compile(self.optimizer, ActionLoss())
        self.rng = np.random.default_rng([seed, 1])  # Gymnasium draws from the bare seed
        self.replay = Replay(min(settings.replay_size, steps), *env.observation_space.shape)
        self.returns: list[float] = []
        self.lengths: list[int] = []
        # A copy, since an environment may change the array that it gave.
        self.seen = np.array([env.reset(seed=seed)[0]], np.float32)
        self.episode_return, self.episode_start = 0.0, 0

    def act(self) -> None:
        """One round of epsilon-greedy steps."""
        env, replay, seen, space = self.env, self.replay, self.seen, self.env.action_space
        steps = np.arange(replay.added, min(replay.added + self.settings.round_steps, self.steps))
        explores = self.rng.random(len(steps)) < self.settings.epsilon(steps, self.steps)
        first_action, predict = int(space.start), self.network.predict
        for action in np.where(explores, self.rng.integers(space.n, size=len(steps)), -1).tolist():
            if action < 0:
                action = int(predict(seen).argmax())
            after, reward, terminated, truncated, _ = env.step(first_action + action)
            if not math.isfinite(reward := float(reward)):
                raise SchussError(f"The reward at step {replay.added + 1:,} is {reward}.")
            replay.add(seen, action, reward, after, terminated, truncated)
            self.episode_return += reward
            if terminated or truncated:
                self.returns.append(self.episode_return)
                self.lengths.append(replay.added - self.episode_start)
                self.episode_return, self.episode_start = 0.0, replay.added
                after, _ = env.reset()
            seen[0] = after

    def learn(self) -> None:
        settings, done = self.settings, self.replay.added
        if done - self.copied_at >= settings.target_update:
            self.target.set_weights(self.network.get_weights())
            self.copied_at = done
        count = settings.gradient_steps * settings.batch_size
        sample = self.replay.sample(count, settings.lookahead, settings.gamma, self.rng)
        values = sample.rewards + sample.discounts * self.target.predict(sample.later).max(axis=1)
        self.optimizer.learning_rate = settings.learning_rate * (1 - (done - 1) / self.steps)
        taken = np.column_stack([sample.actions, values])
        self.network.fit(sample.observations, taken, settings.batch_size, shuffle=False, verbose=0)
