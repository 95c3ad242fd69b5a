"""Search spaces as plain data. Ray Tune draws tasks and sweep points from them."""

from typing import Any, Self

from pydantic import Field, model_validator

from rayjam.config.settings import Settings


class Domain(Settings):
    """Where one key's values come from. Set exactly one field."""

    choice: list[Any] | None = Field(None, min_length=1)
    """One of these, drawn at random."""
    grid: list[Any] | None = Field(None, min_length=1)
    """Each of these in a sweep; as a task space, the same as `choice`."""
    uniform: tuple[float, float] | None = None
    loguniform: tuple[float, float] | None = None
    randint: tuple[int, int] | None = None
    """A whole number from the first bound up to, and not including, the second."""

    @model_validator(mode="after")
    def _one_sound_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError(f"give exactly one of {', '.join(type(self).model_fields)}")
        bounds = self.uniform or self.loguniform or self.randint
        if bounds and bounds[0] >= bounds[1]:
            raise ValueError(f"the lower bound {bounds[0]} must be below the upper bound {bounds[1]}")
        if self.loguniform and self.loguniform[0] <= 0:
            raise ValueError("loguniform bounds must be positive")
        return self

    @property
    def corners(self) -> list[Any]:
        """Every listed value, or the two ends of the range."""
        if self.randint:
            return [self.randint[0], self.randint[1] - 1]
        return list(self.choice or self.grid or self.uniform or self.loguniform or ())


Space = dict[str, Domain]
