"""Problems in worker processes: a config travels as JSON text, and each process builds its problem once."""

import json
from functools import lru_cache

from gymnasium import spaces

from rayjam.config import RunConfig, validate
from rayjam.config.loading import config_type
from rayjam.errors import InputError
from rayjam.meta import Problem
from rayjam.policy import make_problem


def config_from(text: str) -> RunConfig:
    """The inverse of `RunConfig.model_dump_json`."""
    data = json.loads(text)
    return validate(config_type(data["problem"]), data)


@lru_cache(maxsize=1)
def problem_from(text: str) -> Problem:
    return make_problem(config_from(text))


def spaces_of(problem: Problem) -> tuple[spaces.Space, spaces.Space]:
    """One agent's spaces. RLlib wants some even for a problem that has no environment view."""
    try:
        return problem.spaces()
    except InputError:
        return spaces.Box(0, 1, (1,)), spaces.Discrete(1)
