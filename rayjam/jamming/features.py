"""What the shared network sees: features of each channel, from one radio's own readings and memory.

Like `hop_model`, this is the code that an exported policy runs.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from rayjam.jamming.hop_model import HopMemory, fresh_hop_memory, observe_hops
from rayjam.jamming.rewards import STARTING_SUCCESS

FEATURES = 23
RISK_LEVELS = 24
NEPER_DB = 10 / math.log(10)
ENERGY_RATE, TRACE_MEMORY, RECENT_RATE = 0.3, 0.8, 0.3


class Readings(NamedTuple):
    """What a radio knows of the last slot; (..., channels), or (..., 1) for one number."""

    channel: Tensor
    """Its own; `channels` if it was idle."""
    delivered: Tensor
    link_margin_db: Tensor
    jammed: Tensor
    energy_db: Tensor
    neighbours: Tensor


class OwnMemory(NamedTuple):
    by_channel: Tensor
    """(2, ..., channels): a trace of own successes and failures, and the averaged energy in dB."""
    success: Tensor
    """(2, ..., 1): a fast and a slow average of the delivered share."""
    risk_levels: Tensor


def carried_sources(old_levels: Tensor, new_levels: Tensor) -> Tensor:
    """For each channel, the channel whose place it takes when the jammers' expected positions change.

    The channels whose risk changed are paired off in order, the safest before with the safest now. Radios
    that sense the same jamming make the same pairing, so those that follow it move without meeting.
    """
    channels = old_levels.shape[-1]
    levels = torch.stack([old_levels, new_levels])
    keys = torch.where(old_levels == new_levels, 2.0 * RISK_LEVELS, levels) * channels + torch.arange(
        channels
    )
    before, now = keys.topk(channels, largest=False).indices
    return before.scatter(-1, now, before)


@dataclass(frozen=True)
class FeatureMaker:
    """Holds a radio's fixed specification; all that changes is in the two memories."""

    channels: int
    range_margin_db: float
    """The mean SNR over the threshold of a link at full range: what a typical neighbour can bear."""
    switch_cost: float
    success_memory: float
    carry: bool
    hop_learning_slots: int | None

    def fresh_memory(self, radios: tuple[int, ...], views: tuple[int, ...]) -> tuple[OwnMemory, HopMemory]:
        """Radios that sense the same jamming share a view, and with it one model of the hops."""
        own = OwnMemory(
            torch.zeros(2, *radios, self.channels),
            torch.full((2, *radios, 1), STARTING_SUCCESS),
            torch.zeros(*views, self.channels),
        )
        return own, fresh_hop_memory(views, self.channels)

    def __call__(
        self, readings: Readings, own: OwnMemory, hops: HopMemory
    ) -> tuple[Tensor, OwnMemory, HopMemory]:
        """Features (FEATURES, ..., channels + 1), where the last column is the idle action, and the new memories."""
        delivered = readings.delivered
        tuned = (readings.channel == torch.arange(self.channels)).float()
        touched = torch.maximum(readings.jammed, hops.jammed)  # there the energy may be a jammer's
        risk, hop_chance, hops = observe_hops(hops, readings.jammed, self.hop_learning_slots)

        trace, average_db = own.by_channel
        trace = torch.addcmul(TRACE_MEMORY * trace, tuned, 0.4 * delivered - 0.2)
        average_db = torch.lerp(average_db, readings.energy_db, ENERGY_RATE * (1 - touched))
        rates = torch.tensor([RECENT_RATE, 1 - self.success_memory]).view(2, *[1] * delivered.dim())
        success = torch.lerp(own.success, delivered, rates)

        known = torch.stack(
            [trace, average_db, readings.energy_db, tuned, readings.neighbours, touched.expand_as(tuned)]
        )
        levels = (RISK_LEVELS * (risk - risk.amin(dim=-1, keepdim=True))).round()
        if self.carry:
            known = known.gather(-1, carried_sources(own.risk_levels, levels).expand_as(known))
        memory = OwnMemory(known[:2], success, levels)

        # The closed-form chance that a link with this margin survives this energy.
        energy_db, mine = known[1:3], known[3:4]
        margins = readings.link_margin_db, self.range_margin_db
        clear = torch.cat([((margin - energy_db) / NEPER_DB).sigmoid() for margin in margins])
        usable = clear[3:] * (1 - risk)
        by_channel = [
            known[:1],
            known[3:],
            clear,
            (energy_db - energy_db.amin(dim=-1, keepdim=True)) / 20,
            risk.expand_as(mine),
            1 - self.switch_cost * (1 - tuned[None]),
        ]
        by_pair = torch.cat(
            [
                success,
                1 / (10 * success[1:] + 1),
                torch.stack([delivered, readings.link_margin_db / 30, hop_chance.expand_as(delivered)]),
                torch.cat([mine, mine * clear[1:2], mine * clear[3:]]).sum(dim=-1, keepdim=True),
                usable.amax(dim=-1, keepdim=True),
                usable.sum(dim=-1, keepdim=True).log1p() / 3,
            ]
        )
        padded = torch.nn.functional.pad(torch.cat(by_channel), (0, 1))
        return torch.cat([padded, by_pair.expand(-1, *padded.shape[1:])]), memory, hops
