"""Training that begins from a trained policy."""

from rayjam.errors import InputError
from rayjam.meta import Problem, Trainer, Weights
from rayjam.policy.storage import load_policy


def start_of(problem: Problem) -> Weights:
    """The weights of the policy that the `start` key names, if they fit; none without that key."""
    config = problem.config
    if config.start is None:
        return {}
    try:
        policy = load_policy(config.start)
        if len(policy.pool.slots) > 1:
            raise InputError("it is a pool, and training starts from one set of weights")
        policy.pool.settings = config.meta
        policy.under(config).check_shapes("here")
    except InputError as error:
        raise InputError(f"start={config.start}: {error}. Set start=null to train from nothing") from None
    return policy.pool.slots[0]


def new_trainer(problem: Problem) -> Trainer:
    return Trainer(problem, start_of(problem))
