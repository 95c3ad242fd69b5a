"""What the shared network sees: features of each channel, from one radio's own readings and memory.

Like `forecast`, this is the code that an exported policy runs. Tensors are (1, ..., channels), or
(1, ..., 1) for one number, and features are stacked along the first axis.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from rayjam.jamming.agents.forecast import HopMemory, Outlook, fresh_hop_memory, observe_hops
from rayjam.jamming.agents.rewards import STARTING_SUCCESS, SUCCESS_FLOOR

FEATURES = 24
MINE, RISK, AIRTIME, SCARCITY = 1, 10, 11, 22
"""Places among the features. Airtime is 0 for idling, and scarcity is 1 / (1 + free channels)."""
RISK_LEVELS, TRUSTED = 64, 0.3
STRUCK_BELOW, RIVAL_DB = 0.72, 10.0
NEPERS_PER_DB = math.log(10) / 10
ENERGY_RATE, TRACE_RATE, RECENT_RATE = 0.3, 0.2, 0.3


class Readings(NamedTuple):
    """What a radio knows of the last slot."""

    channel: Tensor
    """Its own; the number of channels if it was idle."""
    delivered: Tensor
    link_margin_db: Tensor
    jammed: Tensor
    energy_db: Tensor
    neighbours: Tensor


class OwnMemory(NamedTuple):
    trace: Tensor
    """Recent successes less recent failures on each channel."""
    average_db: Tensor
    success: Tensor
    """(2, ..., 1): a fast and a slow average of the delivered share."""
    risk_keys: Tensor


def carried_sources(old_keys: Tensor, new_keys: Tensor, trust: Tensor) -> Tensor:
    """For each channel, the channel whose place it takes when the jammers' expected positions change.

    Channels are paired off in order of risk, the safest before with the safest now. Radios that sense the
    same jamming make the same pairing, so those that follow it move without meeting. While forecasts are not
    trusted, only channels whose risk changed take part, which spares most pairs the retuning.
    """
    channels = old_keys.shape[-1]
    stays = (old_keys == new_keys) & (trust < TRUSTED)
    last = torch.arange(-channels, 0).float()
    before, now = (torch.where(stays, last, keys).topk(channels).indices for keys in (old_keys, new_keys))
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
    half_duplex: bool
    hop_learning_slots: int | None

    def fresh_memory(self, radios: tuple[int, ...], views: tuple[int, ...]) -> tuple[OwnMemory, HopMemory]:
        """Radios that sense the same jamming share a view, and with it one model of the hops."""
        own = OwnMemory(
            torch.zeros(1, *radios, self.channels),
            torch.zeros(1, *radios, self.channels),
            torch.full((2, *radios, 1), STARTING_SUCCESS),
            torch.arange(self.channels).float().repeat(1, *views, 1),
        )
        return own, fresh_hop_memory(views, self.channels)

    def __call__(
        self, readings: Readings, own: OwnMemory, hops: HopMemory
    ) -> tuple[Tensor, OwnMemory, HopMemory]:
        """Features (FEATURES, ..., channels + 1), with the idle action last, and the new memories."""
        delivered, band = readings.delivered, torch.arange(self.channels)
        tuned = (readings.channel == band).float()
        touched = torch.maximum(readings.jammed, hops.jammed)  # there the energy may be a jammer's
        outlook, hops = observe_hops(hops, readings.jammed, self.hop_learning_slots)

        if self.half_duplex:
            # It cannot hear its own channel, so two failures in a row there count as hearing a rival.
            struck = tuned * (delivered < 0.5) * (own.success[:1] < STRUCK_BELOW)
            heard_db = (
                readings.energy_db + struck * (readings.link_margin_db + RIVAL_DB - readings.energy_db).relu()
            )
            readings = readings._replace(energy_db=heard_db)
        trace = (1 - TRACE_RATE) * own.trace + tuned * (2 * TRACE_RATE * delivered - TRACE_RATE)
        average_db = own.average_db + (readings.energy_db - own.average_db) * (
            ENERGY_RATE - ENERGY_RATE * touched
        )
        rates = torch.tensor([RECENT_RATE, 1 - self.success_memory]).view(2, *[1] * (delivered.dim() - 1))
        success = own.success + rates * (delivered - own.success)

        known = torch.cat(
            [trace, tuned, readings.neighbours, touched.expand_as(tuned), average_db, readings.energy_db]
        )
        # Whole numbers, all different, so that every radio and every runtime sorts them alike.
        keys = (RISK_LEVELS * outlook.risk).round() * self.channels + band
        if self.carry:
            known = known.gather(-1, carried_sources(own.risk_keys, keys, outlook.trust).expand_as(known))
        features = self._features(known, tuned, success, readings, outlook)
        return features, OwnMemory(known[:1], known[4:5], success, keys), hops

    def _features(
        self, known: Tensor, tuned: Tensor, success: Tensor, readings: Readings, outlook: Outlook
    ) -> Tensor:
        mine, energy, margin = known[1:2], NEPERS_PER_DB * known[4:], NEPERS_PER_DB * readings.link_margin_db
        # The closed-form chance that this link, and then a link at full range, survives this energy.
        clear = torch.cat([margin - energy, NEPERS_PER_DB * self.range_margin_db - energy]).sigmoid()
        usable = clear[3:] * (1 - outlook.risk)
        free = usable.sum(dim=-1, keepdim=True)
        by_channel = [
            known[:4],
            clear,
            0.2 * (energy - energy.amin(dim=-1, keepdim=True)),
            outlook.risk.expand_as(mine),
            (1 - self.switch_cost) + self.switch_cost * tuned,
        ]
        by_pair = [
            success,
            (success[1:] + SUCCESS_FLOOR).log() + 0.5,
            readings.delivered,
            0.15 * margin,
            outlook.hop_chance.expand_as(margin),
            (mine * torch.cat([mine, clear[1::2]])).sum(dim=-1, keepdim=True),
            usable.amax(dim=-1, keepdim=True),
            1 / (1 + free),
            free * (2 / self.channels),
        ]
        padded = torch.nn.functional.pad(torch.cat(by_channel), (0, 1))
        return torch.cat([padded, torch.cat(by_pair).expand(-1, *padded.shape[1:])])
