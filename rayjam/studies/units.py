"""The two units of a study's work. Each runs in a Ray worker, and leaves its result in the study's folder."""

import tempfile
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from rayjam.config import RunConfig
from rayjam.meta import Pool, Trainer
from rayjam.policy import Baseline, Policy, load_policy, make_problem, score_episode
from rayjam.policy.policy import episode_seed
from rayjam.policy.storage import DESCRIPTION, WEIGHTS
from rayjam.service.checkpoint import History, load_checkpoint, save_checkpoint
from rayjam.service.storage import Folder
from rayjam.studies.plan import Episode
from rayjam.studies.raw import write_episode

EPISODE_EFFORT, TASK_GRADIENT_EFFORT = 80, 8
"""Rough costs, in steps of online learning. They serve only the estimate of the time left."""


@dataclass(frozen=True)
class Training:
    """Train one seed, to the weights that `rayjam train` reaches."""

    config: RunConfig
    policy: str

    @property
    def file(self) -> str:
        return policy_file(self.policy)

    @property
    def effort(self) -> int:
        meta = self.config.meta
        steps = meta.online_steps if meta.method in ("reptile", "none") else TASK_GRADIENT_EFFORT
        return 1 + self.config.iterations * meta.tasks_per_iteration * steps

    def run(self, study: Folder) -> None:
        from rayjam.rllib.spaces import iteration_tasks

        folder, trainer = study / self.policy, Trainer(make_problem(self.config))
        if saved := load_checkpoint(folder):
            trainer.load_state(saved[0])
        saved_at = time.monotonic()
        while trainer.iteration < self.config.iterations:
            trainer.step(iteration_tasks(trainer.problem, trainer.iteration))
            if time.monotonic() - saved_at >= self.config.checkpoint_seconds:
                save_checkpoint(folder, trainer.state(), History())
                saved_at = time.monotonic()
        store_policy(folder, Policy(self.config, trainer.pool))
        (folder / "checkpoints").remove()


@dataclass(frozen=True)
class Scoring:
    """Adapt to one task and score one episode, as `rayjam evaluate` does."""

    config: RunConfig
    episode: Episode
    study_key: str

    @property
    def file(self) -> str:
        return self.episode.file

    @property
    def effort(self) -> int:
        return EPISODE_EFFORT + (0 if self.episode.entry.baseline else self.config.adaptation_steps)

    def run(self, study: Folder) -> None:
        episode = self.episode
        job = episode.task, episode_seed(self.config, episode.task, episode.number)
        write_episode(study, self.file, score_episode(self._subject(study), job, compare=False))

    def _subject(self, study: Folder) -> Policy | Baseline:
        entry = self.episode.entry
        if entry.baseline:
            return Baseline(entry.baseline, self.config)
        if key := entry.policy(self.episode.seed):
            stored = _stored_policy(study / key, self.study_key)
            return replace(stored, config=self.config, pool=replace(stored.pool, settings=self.config.meta))
        scratch = Policy(self.config, Pool(self.config.meta, []))
        scratch.pool.slots.append(scratch.problem.initial_weights(0))
        return scratch


def policy_file(key: str) -> str:
    """It exists once the policy is whole."""
    return f"{key}/{DESCRIPTION}"


def store_policy(folder: Folder, policy: Policy) -> None:
    """The description goes last, since it marks the unit as done."""
    with tempfile.TemporaryDirectory(prefix="rayjam-") as local:
        policy.save(local)
        for name in (WEIGHTS, DESCRIPTION):
            folder.write(name, Path(local, name).read_bytes())


@lru_cache(maxsize=1)
def _stored_policy(folder: Folder, study_key: str) -> Policy:
    """The key tells apart two studies that were given the same folder, one after the other."""
    with folder.reading() as local:
        return load_policy(local)
