"""Settings of the anti-jamming problem."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from rayjam.config.effects import repeated_steps
from rayjam.config.loading import layers_of, merge
from rayjam.config.run import STOCK_PPO, Included, Layer, RunConfig
from rayjam.config.saved_scenarios import for_editing
from rayjam.config.scenario import Scenario
from rayjam.config.scenario_changes import SCENARIOS, changed
from rayjam.config.scenario_layers import compose, plain
from rayjam.config.settings import Settings, suggestion, validate
from rayjam.config.space import Space
from rayjam.errors import InputError

SIMPLE_RULES = ("random", "fixed", "sacrifice", "fhss", "stay", "quietest", "listen", "bandit", "forecast")
"""Those that a radio could run."""
RULES = (*SIMPLE_RULES, "best-fixed", "central")
REWARDS = ("own", "cooperative", "fair")
FAIR_AGENT_KEYS = (
    "network",
    "hidden",
    "mean_action",
    "transmit_cost",
    "fairness",
    "discount",
    "rollout_slots",
    "carry",
    "forecast",
)
LEAST_FAIR_HIDDEN = 16
MAX_PER_PAIR_WEIGHTS = 30_000_000
MAX_MODELLED_PAIRS = 2000
"""`central`, `best-fixed` and the closed-form rewards hold a pairs × pairs matrix."""


class AgentSettings(Settings):
    """What a pair sees, how it acts, and what it learns from."""

    network: str = "per-pair"
    """`fair`, `per-pair`, `shared`, or `package.module:Class`."""
    hidden: int = Field(50, ge=1, le=1024)
    observation: Literal["paper", "sensing"] = "paper"
    mean_action: bool = True
    reading_ages: bool = False
    """Per-pair networks and the environment: also observe how old each channel's reading is."""
    idle: bool = False
    reward: str = "own"
    """`own`, `cooperative`, `fair`, or `package.module:function`."""
    fairness: float = Field(1.0, ge=0, le=8)
    """The fair reward weights a pair by (its running success + 0.05) to the power of minus this."""
    transmit_cost: float = Field(0.0, ge=0, le=1)
    """Taken off the reward for every transmission, so that idling beats one that adds nothing.
    At a lower power level it is less in proportion. Fair network: it counts only with several levels."""
    success_memory: float = Field(0.99, ge=0, lt=1)
    """The share of its running success that a pair keeps in each slot."""
    learning_success_memory: float | None = Field(None, ge=0, lt=1)
    """Replaces it while learning: a shorter memory fits more hand-overs of a channel into a rollout."""
    discount: float = Field(0.95, ge=0, lt=1)
    temperature: float = Field(0.05, ge=0)
    """Of Boltzmann sampling; 0 is greedy."""
    epsilon: float = Field(0.0, ge=0, le=1)
    """The chance of a uniformly random action, in learning only."""
    environments: int = Field(8, ge=1, le=1024)
    """A support or query batch comes from this many freshly reset environments..."""
    rollout_slots: int = Field(4, ge=1, le=10_000)
    """...and this many slots of each."""
    carry: bool = True
    """Fair and shared networks: move in step, taking per-channel memory along with the jammers' hops."""
    forecast: bool = True
    """Fair network: learn when and where the jammers hop."""
    inertia: float = Field(0.0, ge=0)
    """Shared network: a safe own channel's value gains this × log(1 + free channels), except in learning.
    Without it a pair wanders among hundreds of equally good channels, and meets others there."""
    hop_learning_slots: int | None = Field(None, ge=0)
    """Shared network: stop learning the jammers' pattern after this many slots of an episode."""

    export_pair: int = Field(0, ge=0)
    """Per-pair networks: whose network `rayjam export` writes."""

    @field_validator("network", "reward")
    @classmethod
    def _known_name(cls, value: str, info: Any) -> str:
        known = REWARDS if info.field_name == "reward" else ("fair", "per-pair", "shared")
        if value not in known and ":" not in value:
            raise ValueError(f"'{value}' is not one of {', '.join(known)}{suggestion(value, known)}")
        return value


class FairSettings(Settings):
    """How the fair network learns, by PPO. The `adapt` settings give its step size and minibatches."""

    scenario_share: float = Field(1.0, ge=0, le=1)
    """The share of a training task's episodes that are in `scenario`; the others are in drawn worlds. At 0
    the validation tasks are drawn worlds too."""
    worlds: int = Field(24, ge=1, le=256)
    """The episodes that a task plays side by side. A batch holds `agent.rollout_slots` slots of each."""
    radios: int = Field(80, ge=1, le=10_000)
    """A small world is played in as many copies as make up this number of pairs."""
    gae_lambda: float = Field(0.75, ge=0, le=1)
    bystanders: float = Field(6, ge=0)
    """A decision is also credited with the mean advantage of the pairs that it does not touch, times this,
    since a jammer that answers one pair spares or strikes another."""
    advantage_floor: float = Field(1.0, gt=0)
    """A world's advantages are divided by their deviation plus this, so an easy world's noise stays small."""
    clip: float = Field(0.2, gt=0, lt=1)
    entropy: float = Field(0.001, ge=0)
    """The weight of the entropy bonus."""
    routine_share: float = Field(0.15, gt=0, le=1)
    """The share that is kept of the decisions that were all but certain. They hardly move the policy."""


class TaskCounts(Settings):
    train: int = Field(30, ge=1, le=100_000)
    validation: int = Field(4, ge=1, le=1000)
    test: int = Field(30, ge=1, le=1000)


class JammingConfig(RunConfig):
    includes: ClassVar[dict[str, Included]] = {"scenario": Included(SCENARIOS, compose, for_editing)}
    test_keys: ClassVar[tuple[str, ...]] = ("scenario",)
    whole: ClassVar[set[str]] = {"mix"}
    baseline_presets: ClassVar[dict[str, str]] = dict.fromkeys(RULES, "mmfq")

    scenario: Scenario
    agent: AgentSettings = AgentSettings()
    fair: FairSettings = FairSettings()
    tasks: TaskCounts = TaskCounts()
    mix: Space = Field(default_factory=dict)
    """Varies the scenario from one training task to the next. A drawn value sets the scenario key that it
    is listed under; a drawn mapping sets its own keys."""
    baselines: list[str] = Field(default_factory=lambda: list(RULES))
    """Shown beside every score: built-in names, or `package.module:Class`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.baselines:
            if name not in (*RULES, STOCK_PPO) and ":" not in name:
                raise ValueError(f"baselines: unknown baseline '{name}'{suggestion(name, RULES)}")
        if idle := self._keys_without_effect():
            raise ValueError(
                f"{idle[0]} has no effect with agent.network={self.agent.network}; "
                f"it is for {'mmfq-shared and mmfq' if self.agent.network == 'fair' else 'uav-fair'}"
            )
        if self.agent.network == "fair" and self.agent.hidden < LEAST_FAIR_HIDDEN:
            raise ValueError(f"agent.hidden must be at least {LEAST_FAIR_HIDDEN} for the fair network")
        if self.agent.export_pair >= self.scenario.pairs:
            raise ValueError(f"agent.export_pair must be below the {self.scenario.pairs} pairs")
        for varied in self._mix_corners():
            sizes = {
                (one.pairs, one.channels, one.jammers, len(one.radio.levels_dbm))
                for one in (varied, self.scenario)
            }
            if len(sizes) > 1 and self.agent.network == "per-pair":
                raise ValueError("mix changes a size, which per-pair networks cannot follow; set mix={}")
        return self

    @property
    def training_note(self) -> str:
        name, share = self.scenario.name, self.fair.scenario_share if self.agent.network == "fair" else 1
        worlds = (
            f"on variants of the scenario {name} that `mix` draws" if self.mix else f"for the scenario {name}"
        )
        if share < 1:
            worlds = (
                f"{worlds}, with {1 - share:.0%} of the episodes in drawn worlds"
                if share
                else "on drawn worlds"
            )
        return f"This run trains {worlds}, starting from " + (
            f"the weights of {self.start}" if self.start else "nothing"
        )

    def check_mix(self) -> None:
        """Refuse to train on the sweeps that test tasks hold out."""
        tested = [
            dict(group) for group, count in self.scenario.groups if count and "sweep" in group.behaviour
        ]
        own = {step for group, _ in self.scenario.groups for step in group.steps}
        for varied in self._mix_corners():
            trained = [
                step
                for group, _ in varied.groups
                if "sweep" in group.behaviour and "steps" in group.pinned
                for step in group.steps
                if step not in own
            ]
            if seen := [step for group in tested for step in repeated_steps(group, trained, varied.channels)]:
                raise InputError(
                    f"mix trains on a sweep of {seen[0]}, which scenario.jammer.test_steps holds out"
                )

    def _keys_without_effect(self) -> list[str]:
        agent, fair = (one.model_dump(exclude_defaults=True) for one in (self.agent, self.fair))
        if self.agent.network == "fair":
            return [f"agent.{key}" for key in agent if key not in FAIR_AGENT_KEYS]
        return [f"fair.{key}" for key in fair] + ["agent.forecast"] * ("forecast" in agent)

    def _mix_corners(self) -> Iterator[Scenario]:
        firsts = {key: domain.corners[0] for key, domain in self.mix.items()}
        for key, domain in self.mix.items():
            for value in domain.corners:
                yield vary(self.scenario, firsts | {key: value}, f"mix.{key}")


def vary(scenario: Scenario, drawn: Mapping[str, Any], source: str = "mix") -> Scenario:
    """The scenario with values drawn from a `mix` laid over it."""
    changes: dict[str, Any] = {}
    for key, value in drawn.items():
        changes = merge(changes, value if isinstance(value, Mapping) else {key: value})
    data = changed(scenario.model_dump(mode="json"), plain(changes))
    if data["channels"] != scenario.channels and "spectrum" not in changes:
        data["spectrum"] = {}  # a capture belongs to its band
    return validate(Scenario, data, source)


def load_scenario(source: str | Path | Scenario = "paper", **changes: Any) -> Scenario:
    """A named scenario or a YAML file, with changes such as `pairs=50` or `jammer={"width": 4}`."""
    base = source.model_dump(mode="json") if isinstance(source, Scenario) else source
    layers = [*layers_of(base, Path(), SCENARIOS, "scenario"), Layer(changes, Path())]
    return validate(Scenario, compose(layers), "scenario")
