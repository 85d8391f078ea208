"""A trained agent, and its file."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from schuss import storage
from schuss.errors import SchussError
from schuss.nn import Sequential
from schuss.nn.arguments import as_numbers, whole
from schuss.rl.environments import opened


@dataclass(frozen=True, eq=False, repr=False)
class Agent:
    """Takes the action whose value its network puts highest. `train` and `load` make one."""

    network: Sequential  # from an observation to the value of each action
    first_action: int
    returns: np.ndarray  # the sum of the rewards in each episode of training
    lengths: np.ndarray  # and its steps

    def act(self, observation: Any) -> int:
        """The best action for one observation, of shape (numbers,)."""
        values = self.network.predict(as_numbers("observation", observation)[None])
        return self.first_action + int(values.argmax())

    def evaluate(
        self, env: Any, episodes: int = 100, *, most_steps: int = 100_000, seed: int = 1_000_000
    ) -> np.ndarray:
        """The return of each episode, with no exploring. One that goes on ends at `most_steps`."""
        returns, steps = np.zeros(whole("episodes", episodes)), whole("most_steps", most_steps)
        with opened(env) as env:
            check_suits(self.network, env)
            if env.action_space.start != self.first_action:
                raise SchussError(f"The agent's actions start at {self.first_action}: not these.")
            for episode in range(episodes):
                observation, _ = env.reset(seed=None if episode else whole("seed", seed, least=0))
                total = 0.0
                for _ in range(steps):
                    observation, reward, terminated, truncated, _ = env.step(self.act(observation))
                    total += float(reward)
                    if terminated or truncated:
                        break
                returns[episode] = total
        return returns

    def save(self, path: storage.FilePath) -> None:
        storage.save(path, "agent", self.to_state())

    def __repr__(self) -> str:
        last = self.returns[-10:]
        lately = (
            f"; the last {len(last)} returned {last.mean():.4g} on average" if len(last) else ""
        )
        return f"<Agent trained for {len(self.returns):,} episodes{lately}>"

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"network": self.network.to_state(include_optimizer=False)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        returns, lengths = np.asarray(state["returns"], float), np.asarray(state["lengths"], int)
        if returns.ndim != 1 or returns.shape != lengths.shape:
            raise ValueError("the episodes' returns do not match their lengths")
        network = Sequential.from_state(state["network"])
        return cls(network, int(state["first_action"]), returns, lengths)


def load(path: storage.FilePath) -> Agent:
    return storage.load(path, {"agent": Agent.from_state})


def check_suits(network: Sequential, env: Any) -> None:
    wanted = env.observation_space.shape, (int(env.action_space.n),)
    if (own := (network.stack.input_shape, network.stack.output_shape)) != wanted:
        raise SchussError(
            f"The environment needs a network from {wanted[0]} observed numbers to {wanted[1]} "
            f"values of actions, but this one goes from {own[0]} to {own[1]}."
        )
