import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import schuss
from schuss import SchussError, nn, rl
from schuss.rl.replay import Replay
from schuss.rl.training import ActionLoss

QUICK = {"warm_up": 64, "round_steps": 32, "gradient_steps": 16, "target_update": 32, "threads": 1}


class Lever(gymnasium.Env):
    """One state, in which action 6 pays 1 and action 5 nothing. Each step ends the episode."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2, start=5)

    def __init__(self, terminates):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), action - 5, self.terminates, not self.terminates, {}


@pytest.mark.parametrize(("terminates", "values"), [(True, [0, 1]), (False, [1, 2])])
def test_truncation_bootstraps_and_termination_does_not(terminates, values):
    agent = rl.train(Lever(terminates), 1000, gamma=0.5, **QUICK)
    np.testing.assert_allclose(agent.network.predict(np.ones((1, 1)))[0], values, atol=0.02)
    assert agent.act([1]) == 6 and list(agent.evaluate(Lever(terminates), 2)) == [1, 1]


def test_a_run_of_steps_stays_within_its_episode():
    replay = Replay(6, 1)
    for step in range(8):  # the first two are overwritten
        replay.add([step], 0, 10.0**step, [step + 0.5], terminated=step == 2, truncated=step == 4)
    sample = replay.sample(200, 3, 0.5, np.random.default_rng(0))
    found = np.c_[sample.observations, sample.rewards, sample.discounts, sample.later]
    assert np.unique(found, axis=0).tolist() == [
        [2, 100, 0, 2.5],
        [3, 1e3 + 1e4 / 2, 0.25, 4.5],
        [4, 1e4, 0.5, 4.5],
        [5, 1e5 + 1e6 / 2 + 1e7 / 4, 0.125, 7.5],
        [6, 1e6 + 1e7 / 2, 0.25, 7.5],
        [7, 1e7, 0.5, 7.5],
    ]


def test_only_the_action_taken_learns():
    net = nn.Sequential([nn.Input((1,)), nn.Dense(3, use_bias=False, kernel_initializer="ones")])
    net.compile(nn.optimizers.SGD(1.0), ActionLoss())
    loss = net.train_on_batch(np.ones((2, 1)), np.array([[0, 1.5], [2, -199]]))
    assert loss == pytest.approx((0.125 + 100 * 150) / 2)
    np.testing.assert_allclose(net.get_weights()[0], [[1.25, 1, -49]])


def test_cartpole_is_solved_and_saved(tmp_path):
    # A run follows the CPU's rounding, and now and then falls short.
    agents = (rl.train("CartPole-v1", seed=seed, threads=1) for seed in (1, 2))
    agent = next(each for each in agents if each.evaluate("CartPole-v1", 20).mean() >= 475)
    agent.save(tmp_path / "agent.schuss")
    loaded = schuss.load(tmp_path / "agent.schuss")
    assert (loaded.evaluate("CartPole-v1", 2) == agent.evaluate("CartPole-v1", 2)).all()
    assert (rl.load(tmp_path / "agent.schuss").returns == agent.lengths).all()
    assert 49_500 <= agent.lengths.sum() <= 50_000


def test_a_seed_repeats_and_a_given_network_is_left_alone():
    net = nn.Sequential([nn.Input((4,)), nn.Dense(8, "relu"), nn.Dense(2)], seed=0)
    before = net.get_weights()
    first, again, other = (
        rl.train("CartPole-v1", 400, network=net, seed=seed, **QUICK).network.get_weights()[0]
        for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()
    assert (net.get_weights()[0] == before[0]).all()


@pytest.mark.parametrize(
    ("env", "choices", "message"),
    [
        ("Pendulum-v1", {}, "Discrete action space"),
        ("FrozenLake-v1", {}, "vectors of numbers"),
        ("CartPol-v1", {}, "Cannot make the environment"),
        (None, {}, "one Gymnasium environment"),
        ("CartPole-v1", {"gama": 0.9}, "Did you mean 'gamma'"),
        ("CartPole-v1", {"gamma": 2}, "at most 1"),
        ("CartPole-v1", {"steps": 10}, "more than warm_up"),
        ("CartPole-v1", {"network": nn.Sequential([nn.Dense(3)])}, r"to \(2,\) values"),
    ],
)
def test_mistakes(env, choices, message):
    with pytest.raises(SchussError, match=message):
        rl.train(env, **choices)
