"""Open a Gymnasium environment, and check that Q-learning suits it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from schuss.errors import SchussError, import_extra


@contextmanager
def opened(env: Any) -> Iterator[Any]:
    """An environment that is given by name is made here, and closed at the end."""
    gymnasium = import_extra("gymnasium", "rl")
    if isinstance(env, str):
        try:
            made = gymnasium.make(env)
        except (gymnasium.error.Error, ImportError) as error:
            raise SchussError(f"Cannot make the environment {env!r}: {error}") from error
        with made:
            yield _checked(made, gymnasium.spaces)
    elif isinstance(env, gymnasium.Env):
        yield _checked(env, gymnasium.spaces)
    else:
        raise SchussError(f"env must be one Gymnasium environment, or its name, not {env!r:.80}.")


def _checked(env: Any, spaces: Any) -> Any:
    if not isinstance(env.action_space, spaces.Discrete):
        raise SchussError(
            f"Q-learning needs a Discrete action space, not {env.action_space}. "
            "gymnasium.wrappers.DiscretizeAction makes one from a Box."
        )
    seen = env.observation_space
    if not isinstance(seen, spaces.Box | spaces.MultiBinary) or len(seen.shape) != 1:
        raise SchussError(
            f"The observations must be vectors of numbers, not {seen!s:.200}. "
            "gymnasium.wrappers.FlattenObservation makes vectors of most spaces."
        )
    return env
