"""Settings of few-shot object localization."""

import unicodedata
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from rayjam.config.run import RunConfig
from rayjam.config.settings import Settings


def category_name(text: str) -> str:
    """One spelling for names that look alike: macOS splits accents off their letters."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _absolute(path: str) -> str:
    """Runners and resumed runs start in other folders."""
    if not path:
        raise ValueError("must name a folder")
    return str(Path(path).expanduser().absolute())


Category = Annotated[str, AfterValidator(category_name)]
Folder = Annotated[str, AfterValidator(_absolute)]


class CategorySettings(Settings):
    """Which categories are tasks of which split. No category is in two."""

    test: list[Category] = Field(["cat", "bicycle", "aeroplane", "cow", "tvmonitor", "dog"], min_length=1)
    validation: list[Category] = Field([])
    """Kept out of training, scored on training images. Empty: the trained ones, on reserved images."""
    train: list[Category] | None = Field(None, min_length=1)
    """Null means every other category in the data."""

    @field_validator("*", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        names = [*self.test, *self.validation, *(self.train or [])]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"'{repeated[0]}' is listed twice; a category belongs to one split")
        return self


class BackboneSettings(Settings):
    """The pretrained network that turns an image into a feature map. It is never trained."""

    name: str = Field("facebook/dinov2-small", min_length=1)
    """A Hugging Face hub name, or a folder with config.json and model.safetensors."""
    size: int = Field(308, ge=28, le=728)
    """Every image is stretched to this many pixels a side."""
    layers: list[Annotated[int, Field(ge=1)]] = Field([])
    """The transformer layers to keep, from 1. Empty means the last."""
    precision: Literal["auto", "float32"] = "auto"
    """`auto` uses bfloat16 where the hardware has it."""

    @field_validator("name")
    @classmethod
    def _folder_is_absolute(cls, name: str) -> str:
        return _absolute(name) if Path(name).expanduser().is_dir() else name


class AgentSettings(Settings):
    """What the agent sees, and its networks."""

    view: Literal["heat", "grid", "pooled", "crop"] = "heat"
    """`heat`: maps of the fitted category. `grid`: a learnt projection of the cached map, on a grid over the
    box. `pooled`: the cached map's mean over the box. `crop`: the paper's backbone pass on each crop."""
    context: float = Field(0.2, ge=0, le=1)
    """The share of the box's sides that the view adds all round."""
    hidden: list[Annotated[int, Field(ge=1, le=4096)]] = Field([128, 128], max_length=8)
    """The action network's layers. The regression network is 128-128-4."""
    samples: int = Field(12, ge=2, le=32)
    """`heat` and `grid`: the view is this many samples a side."""
    grid_channels: int = Field(8, ge=1, le=512)
    """`grid`: the projection's outputs."""
    map_channels: int = Field(32, ge=4, le=512)
    """`heat`: the width of the networks that turn the heat map into instances."""


class SearchSettings(Settings):
    """The environment."""

    step: float = Field(0.2, gt=0, lt=1)
    """How far an action moves or resizes the box, as a share of its side."""
    history: int = Field(10, ge=1, le=100)
    max_steps: int = Field(40, ge=1, le=1000)
    reward: Literal["sign", "gain"] = "sign"
    """`sign`: the paper's. `gain`: a move earns ten times its change in IoU, less `move_cost`; a stop, 0."""
    move_cost: float = Field(0.3, ge=0)
    stop_iou: float = Field(0.6, gt=0, lt=1)
    """τ: stopping earns +η from this IoU, and -η below it."""
    stop_reward: float = Field(3.0, gt=0)
    """η."""
    starts: int = Field(0, ge=0, le=32)
    """`heat`: searches per image, each from a box that the maps propose. 0: one, from the whole image."""
    refine_timeouts: bool = False
    """Apply the regression network also to a search that never stopped. The paper does not."""
    test_epsilon: float = Field(0.0, ge=0, le=1)
    """The share of random actions while scoring."""


class LearningSettings(Settings):
    """Experience and the loss."""

    gamma: float = Field(0.3, ge=0, lt=1)
    all_actions: bool = False
    """Learn the one-step reward of all nine actions in each state, not only the taken one's. Needs γ = 0."""
    epsilon: float = Field(0.3, ge=0, le=1)
    guided: float = Field(0.5, ge=0, le=1)
    """The share of exploring actions that are drawn from those with a positive reward."""
    regression_weight: float = Field(1.0, ge=0)
    """λ in Eq. 9."""
    regression_iou: float = Field(0.6, gt=0, lt=1)
    """The regression network learns on boxes above this IoU."""
    images: int = Field(8, ge=1, le=256)
    """Images with the category in a query batch."""
    empty_images: int = Field(0, ge=0, le=256)
    """Images without it, which teach low scores."""
    searches: int = Field(16, ge=1, le=4096)
    """Episodes that run side by side."""
    steps: int = Field(16, ge=1, le=1000)
    """Steps of each in a support or query batch."""
    near_starts: float = Field(0.0, ge=0, le=1)
    """The share of training episodes that start near a true box."""
    partway_starts: float = Field(0.0, ge=0, le=1)
    """The share that start anywhere on the way to a true box, so that short batches cover whole searches."""
    shots: list[Annotated[int, Field(ge=1, le=1000)]] = Field([])
    """Training tasks draw their number of examples from these. Empty means `shots`."""

    @model_validator(mode="after")
    def _all_actions_look_one_step(self) -> Self:
        if self.all_actions and self.gamma:
            raise ValueError("gamma above 0 needs learning.all_actions=false")
        return self


class LocalizationConfig(RunConfig):
    """A run on labelled images; a task is a category."""

    baseline_presets: ClassVar[dict[str, str]] = dict.fromkeys(
        ("whole-image", "centre-box", "probe"), "voc-fewshot"
    )
    test_keys: ClassVar[tuple[str, ...]] = ("data", "shots", "negatives", "test_share")

    problem: str = "localization"
    data: Folder | None = None
    """A VOCdevkit folder, or a folder of images with VOC XML files."""
    cache: Folder | None = None
    """Where feature maps are kept. Null means $RAYJAM_CACHE, else ~/.cache/rayjam."""
    shots: int = Field(10, ge=1, le=1000)
    """Labelled example images of a new category."""
    negatives: int | None = Field(256, ge=1)
    """AP ranks this many test images without the category, weighted to stand for all. Null means all."""
    max_images: int | None = Field(None, ge=2)
    """Meta-train on at most this many images of each category."""
    test_share: float = Field(0.3, gt=0, lt=1)
    """The share of images on the test side, in a folder with no lists of images."""
    validation_share: float = Field(0.05, ge=0, lt=1)
    """The share of training-side images that is reserved for validation tasks."""
    categories: CategorySettings = CategorySettings()
    backbone: BackboneSettings = BackboneSettings()
    agent: AgentSettings = AgentSettings()
    search: SearchSettings = SearchSettings()
    learning: LearningSettings = LearningSettings()

    @model_validator(mode="before")
    @classmethod
    def _only_the_grid_has_a_projection(cls, data: Any) -> Any:
        """Lets `agent.view` alone switch a preset to another view, in which all weights take its place."""
        match data:
            case {"agent": {"view": view}, "meta": dict(meta)} if view != "grid":
                keys = [key for key in ("inner_weights", "pool_weights") if meta.get(key) == ["projection.*"]]
                return data | {"meta": meta | {key: [] for key in keys}}
        return data

    @model_validator(mode="after")
    def _starts_need_maps(self) -> Self:
        if self.search.starts and self.agent.view != "heat":
            raise ValueError("search.starts above 0 needs agent.view=heat")
        return self
