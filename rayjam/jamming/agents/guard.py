"""The readings that an exported radio is given, and what it makes of missing or wild ones."""

from typing import NamedTuple

import torch
from torch import Tensor

from rayjam.jamming.agents.memory import ReadingTensors
from rayjam.jamming.agents.network import Port
from rayjam.jamming.world.readings import RadioSpec

UNREAD = ". NaN for a channel that was not sensed in this slot"


class Reading(NamedTuple):
    """An input of a policy with a memory. A value outside its range counts as missing, as NaN does."""

    meaning: str
    is_per_channel: bool
    low: float
    high: float
    start: float = 0


def readings_of(spec: RadioSpec) -> dict[str, Reading]:
    """In the order of `ReadingTensors`."""
    idle = spec.channels
    return {
        "channel": Reading(
            f"Its channel in the last slot, from 0; {idle} if it was idle or is new", False, 0, idle, idle
        ),
        "delivered": Reading("The share of the last slot that was acknowledged, 0 to 1", False, 0, 1.001),
        "link_margin_db": Reading(
            "Its link's mean SNR at full power over the SINR threshold, in dB; about 5 to 70",
            False,
            -100,
            200,
            min(max(spec.range_margin_db, -100), 200),
        ),
        "jammed": Reading(
            "1 for each channel whose energy was over the threshold in the quiet part, else 0" + UNREAD,
            True,
            0,
            1,
        ),
        "energy_db": Reading(
            "Each channel's mean power from others in the last slot, in dB over the noise; 0 to 90" + UNREAD,
            True,
            -100,
            250,
        ),
        "neighbours": Reading(
            "The share of its neighbours that announced each channel in the last slot, 0 to 1", True, 0, 1.001
        ),
    }


class Guard:
    """Puts the last good value in the place of a missing one, so that nothing wild reaches the memory."""

    def __init__(self, spec: RadioSpec) -> None:
        readings = readings_of(spec)
        self._sizes = [spec.channels if one.is_per_channel else 1 for one in readings.values()]
        limits = torch.tensor([one[2:] for one in readings.values()], dtype=torch.float32)
        self._low, self._high, self.start = limits.repeat_interleave(torch.tensor(self._sizes), 0).T[:, None]
        self.ports = {
            name: Port(torch.zeros(1, size, dtype=torch.int64 if name == "channel" else None), one.meaning)
            for (name, one), size in zip(readings.items(), self._sizes, strict=True)
        }

    def __call__(self, given: tuple[Tensor, ...], last: Tensor) -> tuple[ReadingTensors, Tensor, Tensor]:
        """The readings, 1 for each channel whose energy is new, and the next `last`."""
        values = torch.cat([one.float() for one in given], dim=1)
        is_good = (values >= self._low) & (values <= self._high)
        values, first = torch.where(is_good, values, last), sum(self._sizes[:-2])
        sensed = is_good[:, first : first + self._sizes[-2]].float()
        return ReadingTensors(*values.split(self._sizes, dim=1)), sensed, values
