"""How flight logs are read and replayed."""

from typing import Any, Literal

from pydantic import Field, field_validator

from rayjam.config.settings import Settings

Length = Literal["m", "cm", "mm", "km", "ft"]

SPELLINGS = {
    "time": ("t", "timestamp"),
    "lat": ("latitude",),
    "lon": ("longitude", "lng", "long"),
    "x": ("east",),
    "y": ("north",),
    "height": ("z", "up"),
    "altitude": ("alt", "elevation"),
    "down": (),
}
ROLES = {word: role for role, others in SPELLINGS.items() for word in (role, *others)}
# A log has at most one of the alternatives in each group.
ROLE_GROUPS: dict[str, list[tuple[str, ...]]] = {
    "time": [("time",)],
    "position": [("lat", "lon"), ("x", "y")],
    "height": [("height",), ("down",), ("altitude",)],
}


class FlightUnits(Settings):
    """Units for the columns of a table whose header gives none."""

    time: Literal["s", "ms", "us", "ns", "min", "h"] | None = None
    """Of a time written as a number."""
    xy: Length | None = None
    """Of x and y."""
    height: Length | None = None
    """Of the height, altitude or down column; that of x and y if null."""
    angle: Literal["deg", "degE7", "rad"] | None = None
    """Of latitude and longitude; degE7 is degrees × 10⁷."""


class FlightSettings(Settings):
    files: list[str] = Field(default_factory=list)
    """CSV, GPX and ULog files, one flight each."""
    columns: dict[str, int | str] = Field(default_factory=dict)
    """Each role's column, by its number from 1 or by its name, for the tables whose header does not say."""
    units: FlightUnits = FlightUnits()
    """Units for the columns whose header gives none."""
    rate_hz: float | None = Field(None, ge=0.01)
    """Samples a second, for a log without times."""
    start_height_m: float | None = Field(None, ge=0)
    """The first sample's height above the ground, for a log with no heights or with altitudes only."""
    max_speed_m_s: float = Field(100, gt=0)
    """Samples that only a higher speed would reach are dropped, and a log with many of them is refused."""
    placement: Literal["scattered", "as-flown"] = "scattered"
    """Whether each pair's log is turned and moved at random, or the logs keep their relative positions."""
    start_s: float | None = Field(None, ge=0)
    """Under as-flown, how far into the logs an episode starts; null draws a moment for each episode."""

    @field_validator("files", mode="before")
    @classmethod
    def _one_file_is_a_list(cls, files: Any) -> Any:
        return [files] if isinstance(files, str) else files

    @field_validator("columns")
    @classmethod
    def _name_roles(cls, given: dict[str, int | str]) -> dict[str, int | str]:
        columns = {}
        for word, column in given.items():
            if word.lower() not in ROLES:
                raise ValueError(f"unknown role '{word}'; the roles are {', '.join(SPELLINGS)}")
            if isinstance(column, int) and column < 1:
                raise ValueError(f"{word} is column {column}, but columns count from 1")
            columns[ROLES[word.lower()]] = column
        if len(set(columns.values())) < len(given):
            raise ValueError("give each role one column, and each column one role")
        for alternatives in ROLE_GROUPS.values():
            named = {role for roles in alternatives for role in roles if role in columns}
            if named and named not in map(set, alternatives):
                raise ValueError("give " + ", or ".join(" and ".join(roles) for roles in alternatives))
        return columns
