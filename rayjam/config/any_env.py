"""Settings of `problem: rllib`: any environment with discrete actions, as a family of tasks."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, JsonValue, field_validator, model_validator

from rayjam.config.env_config import as_plain_data, domains_in, merge_env_config
from rayjam.config.run import STOCK_PPO, AdaptSettings, Merger, MetaSettings, PPOSettings, RunConfig
from rayjam.config.settings import Settings, suggestion

BASELINES = ("random", STOCK_PPO)


class EnvMetaSettings(MetaSettings):
    """Defaults that suit an unknown environment under each method and learner."""

    tasks_per_iteration: int = Field(2, ge=1, le=4096)
    inner_lr: float = Field(0.3, gt=0)
    learn_inner_lr: bool = True
    inner_weights: list[str] = Field(default_factory=lambda: ["policy.*"])
    start_loss: bool = True
    outer_lr: float = Field(0.01, gt=0)
    final_lr_share: float = Field(0.1, ge=0, le=1)
    target_blend: float = Field(0.2, gt=0, le=1)
    online_steps: int = Field(2, ge=1, le=1_000_000)
    reptile_step: float = Field(1.0, gt=0, le=1)
    max_loss: float = Field(1e12, gt=0)


class EnvAdaptSettings(AdaptSettings):
    """A step is a batch of `learning.samples`."""

    steps: int | None = Field(16, ge=0, le=10_000_000)
    lr: float = Field(0.001, gt=0)
    batch_size: int = Field(256, ge=1, le=4096)
    replay_size: int = Field(8192, ge=1, le=1_000_000)
    updates: int = Field(8, ge=1, le=10_000)
    target_blend: float = Field(0.1, gt=0, le=1)


class AgentSettings(Settings):
    """One network serves all agents."""

    hidden: list[Annotated[int, Field(ge=1, le=2048)]] = Field([64, 64], min_length=1, max_length=8)
    mean_action: bool = True
    """Among several agents: each also sees the mean action, and its own last one."""
    identities: int = Field(256, ge=0, le=100_000)
    """Among several agents: so many have biases of their own, and further ones share them in turn."""


class LearningSettings(PPOSettings):
    """Experience and the losses."""

    samples: int = Field(500, ge=1, le=1_000_000)
    """The least transitions in a batch, over all agents. A batch also waits for whole episodes..."""
    max_samples: int = Field(2048, ge=1, le=1_000_000)
    """...unless it has grown to this."""
    n_step: int = Field(5, ge=1, le=1000)
    """Q-learning: the rewards that are summed before the target network's value."""
    temperature: float = Field(0.1, gt=0)
    """Q-learning: of Boltzmann sampling, in standard deviations of one reward under random actions."""
    epsilon: float = Field(0.05, ge=0, le=1)
    """Q-learning: the chance of a uniformly random action, in learning only."""


class TaskSettings(Settings):
    validation: int = Field(4, ge=1, le=1000)
    test: int = Field(8, ge=1, le=1000)
    """A family with few members has fewer."""
    held_out: bool = True
    """False trains on every member, and holds out only the episodes."""
    episodes: int | None = Field(None, ge=1, le=100_000)
    """That make up one score. Null takes about 10,000 transitions' worth, from 1 to 32."""
    max_episode_steps: int = Field(10_000, ge=1)
    """An episode that has not ended by then is cut there."""


class EnvConfig(RunConfig):
    mergers: ClassVar[dict[str, Merger]] = {"env_config": merge_env_config}
    test_keys: ClassVar[tuple[str, ...]] = ("env", "env_config", "tasks")

    workers: int = Field(2, ge=0, le=1024)
    iterations: int = Field(400, ge=0, le=10_000_000)
    env: str = Field(min_length=1)
    """A name registered with Tune or Gymnasium, or the import path of a class, a function or a module."""
    env_config: dict[str, JsonValue] = Field(default_factory=dict)
    """What the environment is made with. A value that is a domain is drawn anew for each task."""
    learner: Literal["ppo", "q-learning", "closed-form"] = "ppo"
    meta: EnvMetaSettings = EnvMetaSettings()
    adapt: EnvAdaptSettings = EnvAdaptSettings()
    agent: AgentSettings = AgentSettings()
    learning: LearningSettings = LearningSettings()
    tasks: TaskSettings = TaskSettings()
    baselines: list[str] = Field(default_factory=lambda: ["random"])

    @model_validator(mode="before")
    @classmethod
    def _none_gets_the_whole_budget(cls, data: Any) -> Any:
        """It learns each held-out task from scratch, for which a few steps would not do."""
        match data:
            case {"meta": {"method": "none"}} if isinstance(adapt := data.get("adapt", {}), dict):
                return data | {"adapt": {"steps": None} | adapt}
        return data

    @field_validator("env", mode="before")
    @classmethod
    def _as_import_path(cls, env: Any) -> Any:
        if not callable(env):
            return env
        module, name = getattr(env, "__module__", "__main__"), getattr(env, "__qualname__", "<")
        if module == "__main__" or not name.isidentifier():
            raise ValueError(
                "runners cannot import it: put it in a module, or name it with tune.register_env"
            )
        return f"{module}:{name}"

    @field_validator("env_config", mode="before")
    @classmethod
    def _has_sound_domains(cls, env_config: Any) -> Any:
        plain = as_plain_data(env_config)
        if isinstance(plain, dict):
            domains_in(plain)
        return plain

    @field_validator("baselines")
    @classmethod
    def _known_baselines(cls, names: list[str]) -> list[str]:
        if unknown := [name for name in names if name not in BASELINES]:
            raise ValueError(
                f"'{unknown[0]}' is not {' or '.join(BASELINES)}{suggestion(unknown[0], BASELINES)}"
            )
        return names
