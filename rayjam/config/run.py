"""Settings that every problem shares."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, JsonValue, model_validator

from rayjam.config.service import ServiceSettings
from rayjam.config.settings import Settings

STOCK_PPO = "ppo"
"""The baseline that every problem with an environment view has."""


class Layer(NamedTuple):
    """One file's settings, or one set of overrides."""

    data: dict[str, Any]
    folder: Path
    """What the file names in it are relative to."""
    is_file: bool = False
    is_checked: bool = True
    """False takes any valid value, also one that has no effect."""


class Included(NamedTuple):
    """A key whose value may be a name or a file."""

    folder: Path
    """Of the named files."""
    compose: Callable[[list[Layer]], dict[str, Any]]
    for_editing: Callable[[dict[str, Any]], dict[str, Any]]
    """The value as it is written into a file that a person may edit."""


Merger = Callable[[Any, str, Any], Any]
"""From a key's earlier value, the dotted place inside it, and the value for that place, to the new value."""


class MetaSettings(Settings):
    """The outer loop."""

    method: Literal["maml", "first-order", "reptile", "joint", "none"] = "maml"
    tasks_per_iteration: int = Field(2, ge=1, le=4096)
    group_size: int = Field(1, ge=1, le=4096)
    """Tasks that go to one runner together. Fixed here, so that sums do not depend on the worker count."""
    inner_steps: int = Field(1, ge=0, le=100)
    inner_lr: float = Field(0.01, gt=0)
    """α, the step size of the inner gradient steps."""
    learn_inner_lr: bool = False
    """`maml` and `first-order` also learn α, from `inner_lr`, for each row of each tensor that it moves."""
    inner_weights: list[str] = Field(default_factory=list)
    """The tensors that the inner steps change, by name or pattern such as `policy.*`. Empty means all."""
    start_loss: bool = False
    """`maml` and `first-order` also learn from the first support batch's loss, as MAML++ does. That doubles
    the data behind an update, and keeps the weights good before any inner step."""
    outer_lr: float = Field(0.003, gt=0)
    """β, Adam's step size."""
    final_lr_share: float = Field(1.0, ge=0, le=1)
    """Training's Adam step size falls in a straight line to this share of itself. Under `reptile` that is the
    one inside each task, whose weights then stray less, so that the result also works unadapted."""
    target_blend: float = Field(0.01, gt=0, le=1)
    """The share of the weights that enters the target network at each outer update."""
    online_steps: int = Field(50, ge=1, le=1_000_000)
    """Steps of online learning, with the `adapt` settings, for each task under `reptile` and `none`."""
    reptile_step: float = Field(0.5, gt=0, le=1)
    max_loss: float = Field(1e6, gt=0)
    """A larger loss counts as divergence and fails the run."""
    pool_size: int = Field(1, ge=1, le=64)
    pool_rule: Literal["nearest", "paper"] = "nearest"
    pool_spacing: float = Field(0.0, ge=0)
    """κ. `paper`: the width of a distance bin. `nearest`: a task farther than this opens a free slot."""
    pool_weights: list[str] = Field(default_factory=list)
    """The tensors in which the entries differ, as in `inner_weights`. All tasks train the others together."""
    pool_warmup: float = Field(0.0, ge=0, lt=1)
    """The share of the iterations in which all tasks train one entry, which the others then start from."""
    pool_blend: float = Field(0.5, gt=0, le=1)
    """λ, the share of newly adapted weights that `rayjam adapt` blends into a pool's slot."""

    @model_validator(mode="after")
    def _bins_have_width(self) -> Self:
        if self.pool_rule == "paper" and self.pool_spacing == 0:
            raise ValueError("pool_rule=paper needs a pool_spacing above 0")
        return self

    @property
    def trained_steps(self) -> int:
        """The inner steps that adaptation begins with. `joint` takes them too, as the control."""
        return 0 if self.method in ("reptile", "none") else self.inner_steps


class PPOSettings(Settings):
    """What `rayjam.meta.PPO` needs besides the `meta` and `adapt` settings."""

    discount: float = Field(0.98, ge=0, lt=1)
    gae_lambda: float = Field(0.97, ge=0, le=1)
    clip: float = Field(0.2, gt=0, lt=1)
    entropy: float = Field(0.0, ge=0)
    """The weight of the entropy bonus."""
    exploration: float = Field(0.01, ge=0, lt=1)
    """The loss keeps each legal action's probability above this share of an even one. Unlike the entropy
    bonus it lets none die out, so a new task can still find an action that no training task rewarded."""
    advantage_floor: float = Field(1e-3, gt=0)
    """Advantages are divided by their standard deviation plus this, so that mere noise stays small."""


class AdaptSettings(Settings):
    """Adapting to a held-out task. Its fine-tuning also serves training under `reptile` and `none`."""

    steps: int | None = Field(100, ge=0, le=10_000_000)
    """Steps on a held-out task: `meta.inner_steps` inner ones, and the rest fine-tuning. Null means
    iterations × meta.online_steps, the budget of a `none` run."""
    scored_steps: list[Annotated[int, Field(ge=1)]] | None = Field(None, max_length=100)
    """The steps between the first and the last after which the weights are scored. Null picks a few."""
    checks: int = Field(3, ge=1, le=1000)
    """The fresh episodes on which `rayjam adapt` compares its result with its start."""
    steps_on_request: int = Field(0, ge=0, le=10_000_000)
    """What `rayjam adapt` takes when `steps` is 0."""
    lr: float = Field(0.001, gt=0)
    final_lr_share: float = Field(1.0, ge=0, le=1)
    """On a held-out task, fine-tuning's step size falls in a straight line to this share of itself."""
    muon_weights: list[str] = Field(default_factory=list)
    """The matrices that fine-tuning moves by Muon in place of Adam, by name or pattern."""
    batch_size: int = Field(32, ge=1, le=4096)
    replay_size: int = Field(2000, ge=1, le=1_000_000)
    update_every: int = Field(1, ge=1)
    updates: int = Field(1, ge=1, le=10_000)
    """Minibatches that are learnt from, every `update_every` steps."""
    target_blend: float = Field(0.01, gt=0, le=1)

    @model_validator(mode="after")
    def _replay_holds_a_batch(self) -> Self:
        if self.replay_size < self.batch_size:
            raise ValueError(f"replay_size {self.replay_size} is below batch_size {self.batch_size}")
        return self


class StockPPOSettings(Settings):
    """The `ppo` baseline: stock RLlib PPO, with one policy for all agents, on the training tasks."""

    agent_steps: int | None = Field(None, ge=1, le=10**10)
    """The experience that it trains on, over all agents. Null means as much as this config's own training."""
    training: dict[str, JsonValue] = Field(default_factory=dict)
    """Keywords of `PPOConfig.training`, laid over ours."""


class RunConfig(ServiceSettings):
    """A whole run. Each problem adds its own keys in a subclass."""

    includes: ClassVar[dict[str, Included]] = {}
    test_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that set what a policy is tested on; a comparison wants them equal for all its subjects."""
    whole: ClassVar[set[str]] = set()
    """Keys whose mapping replaces the earlier one, where others merge with it."""
    mergers: ClassVar[dict[str, Merger]] = {}
    """Keys that merge in a way of their own."""
    baseline_presets: ClassVar[dict[str, str]] = {}
    """Each baseline's name, with the preset that `rayjam evaluate NAME` scores it under."""

    problem: str
    """`jamming`, `localization`, `rllib`, or `package.module:Class` for your own."""
    name: str = Field("run", min_length=1, max_length=100)
    description: str = ""
    seed: int = Field(0, ge=0, lt=2**63)
    iterations: int = Field(100, ge=0, le=10_000_000)
    """Outer updates."""
    start: str | None = None
    """The policy whose weights training begins with: a shipped one by name, or a folder. Null: fresh ones."""
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    episodes: int = Field(1, ge=1, le=10_000)
    """How often each held-out task is adapted to and scored, with another seed each time."""
    task: str | None = None
    """Score or adapt to this task alone, by name."""
    meta: MetaSettings = MetaSettings()
    adapt: AdaptSettings = AdaptSettings()
    ppo: StockPPOSettings = StockPPOSettings()

    @staticmethod
    def service_keys() -> set[str]:
        """The keys that say where and how a run executes, and never change its result."""
        return set(ServiceSettings.model_fields)

    @property
    def training_note(self) -> str:
        """What a run trains on and from, where its name does not say so."""
        return f"This run trains from the weights of {self.start}" if self.start else ""

    @property
    def adaptation_steps(self) -> int:
        """`adapt.steps`, with null worked out."""
        return self.iterations * self.meta.online_steps if self.adapt.steps is None else self.adapt.steps
