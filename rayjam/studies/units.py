"""The two units of a study's work. Each runs in a Ray worker, and leaves its result in the study's folder."""

import tempfile
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from rayjam.config import RunConfig
from rayjam.meta import Pool
from rayjam.policy import Baseline, Policy, load_policy, score_episode
from rayjam.policy.baselines import StockPolicy
from rayjam.policy.policy import episode_seed
from rayjam.policy.registry import RLLIB_CHECKPOINT_MARK, is_rllib_checkpoint, stock
from rayjam.policy.storage import DESCRIPTION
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
    is_stock: bool = False
    """The `ppo` baseline, in place of the config's own policy."""

    @property
    def file(self) -> str:
        return policy_file(self.policy, self.is_stock)

    @property
    def effort(self) -> int:
        meta = self.config.meta
        steps = meta.online_steps if meta.method in ("reptile", "none") else TASK_GRADIENT_EFFORT
        return 1 + self.config.iterations * meta.tasks_per_iteration * steps

    def run(self, study: Folder) -> None:
        from rayjam.rllib import MetaConfig

        folder = study / self.policy
        if self.is_stock:
            store_policy(folder, stock("train_ppo")(self.config))
            return
        algorithm = MetaConfig().of(self.config).build_algo()
        try:
            self._train(algorithm, folder)
            store_policy(folder, algorithm.current_policy())
        finally:
            algorithm.stop()
        (folder / "checkpoints").remove()

    def _train(self, algorithm: Any, folder: Folder) -> None:
        trainer, saved_at = algorithm.trainer, time.monotonic()
        if saved := load_checkpoint(folder):
            trainer.load_state(saved[0])
        while trainer.iteration < self.config.iterations:
            algorithm.training_step()
            if time.monotonic() - saved_at >= self.config.checkpoint_seconds:
                save_checkpoint(folder, trainer.state(), History())
                saved_at = time.monotonic()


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
        key = entry.policy(self.episode.seed)
        if entry.baseline:
            stock_policy = _stored_policy(study / key, self.study_key) if key else None
            return Baseline(entry.baseline, self.config, stock_policy)
        if key:
            stored = _stored_policy(study / key, self.study_key)
            return replace(stored, config=self.config, pool=replace(stored.pool, settings=self.config.meta))
        scratch = Policy(self.config, Pool(self.config.meta, []))
        scratch.pool.slots.append(scratch.problem.initial_weights(0))
        return scratch


def policy_file(key: str, is_stock: bool = False) -> str:
    """It exists once the policy is whole."""
    return f"{key}/{RLLIB_CHECKPOINT_MARK if is_stock else DESCRIPTION}"


def store_policy(folder: Folder, policy: Policy | StockPolicy) -> None:
    """The file that marks the unit as done goes last."""
    with tempfile.TemporaryDirectory(prefix="rayjam-") as local:
        policy.save(Path(local))
        names = [path.relative_to(local).as_posix() for path in Path(local).rglob("*") if path.is_file()]
        for name in sorted(names, key=lambda name: name in (DESCRIPTION, RLLIB_CHECKPOINT_MARK)):
            folder.write(name, Path(local, name).read_bytes())


@lru_cache(maxsize=1)
def _stored_policy(folder: Folder, study_key: str) -> Any:
    """The key tells apart two studies that were given the same folder, one after the other."""
    with folder.reading() as local:
        return stock("StockPolicy").load(local) if is_rllib_checkpoint(local) else load_policy(local)
