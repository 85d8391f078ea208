"""Learning by reward: deep Q-learning on Gymnasium environments.

agent = schuss.rl.train("CartPole-v1")
agent.evaluate("CartPole-v1").mean()
"""

from schuss.rl.agent import Agent, load
from schuss.rl.training import Settings, train

__all__ = ["Agent", "Settings", "load", "train"]
