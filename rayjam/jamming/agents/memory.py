"""What a radio remembers of each channel, and how it moves in step with the others when jammers hop.

Like `forecast`, this is the code that an exported policy runs. Tensors are (1, ..., channels), or
(1, ..., 1) for one number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rayjam.jamming.agents.forecast import HopMemory, Outlook, fresh_hop_memory, observe_hops, one_for_each
from rayjam.jamming.agents.observation import densify
from rayjam.jamming.agents.rewards import STARTING_SUCCESS
from rayjam.jamming.world.readings import RadioSpec, Readings

RISK_LEVELS, TRUSTED = 64, 0.3
STRUCK_BELOW, RIVAL_DB = 0.72, 10.0
ENERGY_RATE, TRACE_RATE, RECENT_RATE = 0.3, 0.2, 0.3
SURPRISE_DB, USUAL_SURPRISE, FEW_CHANNELS, MOST_DOUBT = 6.0, 0.38, 3.0, 4.0


class ReadingTensors(NamedTuple):
    """`Readings`, as the inputs of an exported policy."""

    channel: Tensor
    """Its own; the number of channels if it was idle."""
    delivered: Tensor
    link_margin_db: Tensor
    jammed: Tensor
    energy_db: Tensor
    neighbours: Tensor


def as_tensors(readings: Readings, mean_action: bool) -> ReadingTensors:
    channels, sensor = readings.scenario.channels, readings.sensor
    nothing = np.zeros((*readings.actions.shape, channels), np.float32)
    arrays = (
        readings.actions[..., None],
        readings.delivered[..., None],
        readings.link_margin_db[..., None],
        sensor.jammed.astype(np.float32),
        nothing if sensor.energy_db is None else sensor.energy_db,
        densify(*readings.mean_actions(), channels) if mean_action else nothing,
    )
    return ReadingTensors(*(torch.from_numpy(array[None]) for array in arrays))


class OwnMemory(NamedTuple):
    trace: Tensor
    """Recent successes less recent failures on each channel."""
    average_db: Tensor
    success: Tensor
    """(2, ..., 1): a fast and a slow average of the delivered share."""
    risk_keys: Tensor
    moved: Tensor
    """1 for the channels that took another's place in the last slot, if that move is to be tested."""
    doubt: Tensor
    """The evidence that the others do not move in step with this radio."""


class Recall(NamedTuple):
    """What a radio makes of a slot's readings."""

    known: Tensor
    """(6, ..., channels), moved in step: the trace, 1 on its own channel, the neighbours' mean action,
    1 where a jammer has just been, and the average and the last energy in dB."""
    tuned: Tensor
    """1 on the channel that it really used."""
    success: Tensor
    outlook: Outlook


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


def updated_doubt(doubt: Tensor, moved: Tensor, change_db: Tensor) -> Tensor:
    """A CUSUM test of whether the others moved as this radio did; it cannot know how good its flags are.

    If they did, a channel that has `moved` has about the energy that is remembered for it. A radio whose
    doubt reaches MOST_DOUBT stops moving, and so gathers no more evidence.
    """
    surprised = (change_db.abs() > SURPRISE_DB).float()
    excess = (moved * (surprised - USUAL_SURPRISE)).sum(dim=-1, keepdim=True)
    return (doubt + excess / moved.sum(dim=-1, keepdim=True).clamp(min=FEW_CHANNELS)).relu()


@dataclass(frozen=True)
class Recaller:
    """Holds a radio's fixed specification; all that changes is in the two memories."""

    spec: RadioSpec
    success_memory: float
    in_step: bool
    hop_learning_slots: int | None = None

    def fresh_memory(self, radios: tuple[int, ...], views: tuple[int, ...]) -> tuple[OwnMemory, HopMemory]:
        """Radios that sense the same jamming share a view, and with it one model of the hops."""
        channels = self.spec.channels
        own = OwnMemory(
            trace=torch.zeros(1, *radios, channels),
            average_db=torch.zeros(1, *radios, channels),
            success=torch.full((2, *radios, 1), STARTING_SUCCESS),
            risk_keys=torch.arange(channels).float().repeat(1, *views, 1),
            moved=torch.zeros(1, *radios, channels),
            doubt=torch.zeros(1, *radios, 1),
        )
        return own, fresh_hop_memory(views, channels)

    def follow(self, radios: tuple[int, int]) -> Callable[[ReadingTensors], Recall]:
        """For a batch of radios: a function to call once in each slot, which keeps their memories."""
        own, hops = self.fresh_memory(radios, (radios[0], 1))

        def recall(readings: ReadingTensors) -> Recall:
            nonlocal own, hops
            if readings.jammed.shape[2] > hops.jammed.shape[2]:
                hops = one_for_each(hops, radios[1])
            result, own, hops = self(
                readings._replace(jammed=readings.jammed.expand_as(hops.jammed)), own, hops
            )
            return result

        return recall

    def __call__(
        self, readings: ReadingTensors, own: OwnMemory, hops: HopMemory
    ) -> tuple[Recall, OwnMemory, HopMemory]:
        delivered, energy_db, band = readings.delivered, readings.energy_db, torch.arange(self.spec.channels)
        tuned = (readings.channel == band).float()
        touched = torch.maximum(readings.jammed, hops.jammed)  # there the energy may be a jammer's
        flags_gained = (readings.jammed - hops.jammed).sum(dim=-1, keepdim=True)
        outlook, hops = observe_hops(hops, readings.jammed, self.hop_learning_slots)

        if self.spec.half_duplex:
            # It cannot hear its own channel, so two failures in a row there count as hearing a rival.
            struck = tuned * (delivered < 0.5) * (own.success[:1] < STRUCK_BELOW)
            energy_db = energy_db + struck * (readings.link_margin_db + RIVAL_DB - energy_db).relu()
        trace = (1 - TRACE_RATE) * own.trace + tuned * (2 * TRACE_RATE * delivered - TRACE_RATE)
        change_db = energy_db - own.average_db
        average_db = own.average_db + change_db * (ENERGY_RATE - ENERGY_RATE * touched)
        rates = torch.tensor([RECENT_RATE, 1 - self.success_memory]).view(2, *[1] * (delivered.dim() - 1))
        success = own.success + rates * (delivered - own.success)

        known = torch.cat(
            [trace, tuned, readings.neighbours, touched.expand_as(tuned), average_db, energy_db]
        )
        # Whole numbers, all different, so that every radio and every runtime sorts them alike.
        keys = (RISK_LEVELS * outlook.risk).round() * self.spec.channels + band
        moved, doubt = own.moved, own.doubt
        if self.in_step and self.spec.can_move_in_step:
            doubt = updated_doubt(doubt, moved * (1 - touched), change_db)
            sources = carried_sources(own.risk_keys, keys, outlook.trust)
            sources = torch.where(doubt < MOST_DOUBT, sources, band)
            known = known.gather(-1, sources.expand_as(known))
            # A hop keeps the number of flags and an error changes it, so those moves are the ones to test.
            moved = (sources != band) * flags_gained.abs().clamp(max=1)
        return (
            Recall(known, tuned, success, outlook),
            OwnMemory(known[:1], known[4:5], success, keys, moved, doubt),
            hops,
        )
