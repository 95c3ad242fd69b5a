"""What to compare, as plain data, and how a command line spells it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field

from rayjam.config import Settings, parse_overrides
from rayjam.errors import InputError

MAX_SEEDS, MAX_POINTS = 1000, 100
_SETTING = r"[A-Za-z_][\w.]*="

Changes = dict[str, Any]


class Subject(Settings):
    """One row of a table, or one line of a plot."""

    source: str
    """A preset, a config file, a baseline or a saved policy."""
    overrides: Changes = Field(default_factory=dict)
    """They win over the comparison's. `name` is the subject's label."""
    training: Literal["each-point", "each-seed", "once"] = "each-point"
    """`each-seed` trains without the axis, which then changes only adaptation and scoring. `once` trains one
    policy, with the subject's own overrides alone, and scores it at every point and seed."""

    @property
    def label(self) -> str:
        settings = (f"{key}={_shown(value)}" for key, value in self.overrides.items())
        return str(self.overrides.get("name") or " ".join([self.source, *settings]))

    @classmethod
    def parse(cls, word: str) -> Self:
        """`SOURCE [KEY=VALUE]...` in one string. The source and the values may hold spaces."""
        source, *settings = [word] if exists(word) else re.split(rf"\s+(?={_SETTING})", word.strip())
        return cls(source=source, overrides=parse_overrides(settings))


class Point(Settings):
    """One place on an axis."""

    value: int | float | str
    overrides: Changes = Field(default_factory=dict)
    """They win over all others."""
    tasks: int | None = Field(default=None, ge=1)
    """Replaces the comparison's number of tasks."""


class Axis(Settings):
    label: str = ""
    points: list[Point] = Field(default=[Point(value="")], min_length=1, max_length=MAX_POINTS)

    @classmethod
    def of(cls, key: str, values: Sequence[Any], title: str = "") -> Self:
        """One key at each of these values."""
        points = [Point(value=_shown(value), overrides={key: value}) for value in values]
        if not 1 <= len(points) <= MAX_POINTS or len({point.value for point in points}) < len(points):
            raise InputError(f"vary: {key} needs from 1 to {MAX_POINTS} values, each given once")
        return cls(label=title or key, points=points)

    @classmethod
    def parse(cls, vary: str | Mapping[str, Sequence[Any]]) -> Self:
        """`KEY=a,b,c`, where a comma inside brackets belongs to its value, or a mapping with one key."""
        if isinstance(vary, Mapping):
            if len(vary) != 1:
                raise InputError(f"vary takes one key, not {len(vary)}")
            return cls.of(*next(iter(vary.items())))
        key, _, listed = vary.partition("=")
        texts = [text.strip() for text in _split_outside_brackets(listed)]
        if not re.match(_SETTING, vary) or not all(texts):
            raise InputError(f"--vary '{vary}' is not of the form KEY=a,b,c")
        return cls.of(key, [parse_overrides([f"{key}={text}"])[key] for text in texts])


class Curves(Settings):
    """A plot of what happened during adaptation, with a panel for each point of the axis."""

    name: str = "adaptation"
    title: str = "Adapting to the held-out tasks"
    series: str = "rewards"
    """`rewards`, `losses`, or a metric, which is drawn at `adapt.scored_steps` on a logarithmic axis."""
    x_label: str = "step on the held-out task"
    y_label: str = "reward"
    scale: tuple[str, str] | None = None
    """Two metrics whose ratio turns the series into other units."""
    logarithmic: bool = False
    level: str | None = None
    """A subject that does not adapt is drawn as a level line, at this metric."""


class Comparison(Settings):
    """Subjects on the same tasks and seeds, at each point of an axis. Each is judged against the first."""

    name: str = Field(default="comparison", pattern=r"^[\w-]+$")
    """Of its tables' and plots' files."""
    title: str = ""
    note: str = ""
    """Printed under its table."""
    subjects: list[Subject] = Field(min_length=1)
    overrides: Changes = Field(default_factory=dict)
    axis: Axis = Axis()
    seeds: int = Field(default=5, ge=1, le=MAX_SEEDS)
    """Counted up from the `seed` among the overrides, or from 0."""
    tasks: int | None = Field(default=None, ge=1)
    """Score on only this many of the held-out tasks that all subjects have."""
    metrics: Sequence[str] = ()
    """Empty means the problem's headline metrics. Verdicts are about the first."""
    curves: Sequence[Curves] = (Curves(),)

    def with_overrides(self, changes: Changes) -> Self:
        """A copy in which `changes` win over all but the axis. Labels stay as they are."""
        own = {key: value for key, value in changes.items() if key != "seed"}
        subjects = [
            one.model_copy(update={"overrides": one.overrides | own | {"name": one.label[:100]}})
            for one in self.subjects
        ]
        return self.model_copy(update={"subjects": subjects, "overrides": self.overrides | changes})


def split_words(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """A command's words as its subjects, and the settings for all of them."""
    settings = [word for word in words if re.match(_SETTING, word) and not exists(word)]
    return [word for word in words if word not in settings], settings


def exists(word: str) -> bool:
    """Unlike pathlib's, this does not raise for a word that is too long to be a file's name."""
    return os.path.exists(os.path.expanduser(word))  # noqa: PTH110, PTH111


def _shown(value: Any) -> int | float | str:
    is_plain = isinstance(value, int | float | str) and not isinstance(value, bool)
    return value if is_plain else json.dumps(value, ensure_ascii=False, default=str)


def _split_outside_brackets(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts
