"""The example bandit, with traps that let a test interfere at an exact point. They change no weight."""

import os
import signal
import time
from functools import cache
from pathlib import Path

from examples.bandit import Bandit, BanditConfig
from rayjam.config import load_config, override
from rayjam.errors import InputError
from rayjam.meta import Scores
from rayjam.policy import load_policy

SMALL_JAMMING = {
    "scenario.pairs": 6,
    "scenario.channels": 5,
    "scenario.slots": 60,
    "agent.hidden": 8,
    "iterations": 4,
    "adapt.steps": 40,
    "tasks.test": 2,
    "tasks.validation": 1,
    "baselines": ["random", "fixed"],
}


class TrapConfig(BanditConfig):
    trap: str = ""
    """`die`, `raise`, `wait`, `wait-then-crawl` or `hang-in-checkpoint`. It springs once, in one process."""
    trap_after: int = 20
    """Training tasks that a process runs before it springs."""
    signs: str = ""
    """A folder: `sprung` appears there, `go` ends a wait, and each process that trains leaves its id."""
    needs: str = ""
    """A file that stands for a data set."""


class Trap(Bandit):
    config_type = TrapConfig
    tasks_run = pause = 0

    def check(self):
        if self.config.needs and not Path(self.config.needs).exists():
            raise InputError(f"needs: there is no file {self.config.needs}")

    def fit(self, weights, task, seed):
        if self.config.signs and task.get("name", "train").startswith("train"):
            Path(self.config.signs, f"{os.getpid()}.pid").write_text(str(Path.home()))
            self.tasks_run += 1
            time.sleep(self.pause)
            if self.config.trap and self.tasks_run > self.config.trap_after and self._is_first():
                self._spring()
        return weights

    def score(self, weights, task, seed):
        """Smooth in the weights, so that sweeps have no ties."""
        from examples.bandit import payoffs

        odds = (10 * weights["values"]).softmax(0).numpy()
        return Scores({"payoff": float(odds @ payoffs(task, self.config.arms))})

    def _is_first(self):
        try:
            Path(self.config.signs, "sprung").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def _spring(self):
        signs = Path(self.config.signs)
        if self.config.trap == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        elif self.config.trap == "raise":
            raise ZeroDivisionError("a fault in the user's problem")
        elif self.config.trap == "hang-in-checkpoint":
            os.fsync = lambda file: ((signs / "writing").touch(), time.sleep(3600))
        elif self.config.trap == "wait-then-crawl":
            self.pause = 0.25  # a signal sent before `go` is then handled long before the run could end
        while self.config.trap.startswith("wait") and not (signs / "go").exists():
            time.sleep(0.05)


def trap_config(signs=None, **changes):
    """60 iterations with a pool, a falling step size and a checkpoint after each."""
    meta = {
        "inner_lr": 1.0,
        "outer_lr": 0.02,
        "pool_size": 2,
        "final_lr_share": 0.1,
        "tasks_per_iteration": 4,
    }
    settings = {"problem": f"{__name__}:Trap", "iterations": 60, "meta": meta, "adapt": {"steps": 5}}
    return load_config(settings | {"checkpoint_seconds": 0, "signs": str(signs or "")}, changes)


def weights_of(policy):
    policy = policy if hasattr(policy, "pool") else load_policy(policy)
    return [{name: part.tolist() for name, part in slot.items()} for slot in policy.pool.slots]


def undisturbed(config):
    """The weights that the same run gives in this process, with no Tune, runner or checkpoint."""
    return _undisturbed(override(config, {"trap": "", "signs": ""}).model_dump_json())


@cache
def _undisturbed(text):
    from rayjam.meta import Trainer
    from rayjam.rllib.problems import problem_from
    from rayjam.rllib.spaces import iteration_tasks

    trainer = Trainer(problem_from(text))
    for iteration in range(trainer.problem.config.iterations):
        trainer.step(iteration_tasks(trainer.problem, iteration))
    return weights_of(trainer)
