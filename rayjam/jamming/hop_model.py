"""A radio's running model of the jammers' hops, learnt from the channels that it senses as jammed.

It is written in torch, with no branch on its data, so that an exported policy runs the very same code.
Tensors are (..., channels), or (..., 1) for one number; the leading axes count radios.
"""

from typing import NamedTuple

import torch
from torch import Tensor

PRIOR_RATE, SMALLEST_RATE = 0.04, 1e-3
PRIOR_HOPS, MEMORY_HOPS = 1.5, 30.0
TRUST_MEMORY = 0.97
SHARE_AFTER_HOP = 0.6
"""The part of a slot's transmission that follows a hop in it, on average."""
LEAST_FORESIGHT = 0.15


class HopMemory(NamedTuple):
    rates: Tensor
    """(..., 2 channels, channels): how strongly an edge of a jammed block foretells each channel's jamming."""
    edges: Tensor
    """The lower, then the upper, edges of the jammed blocks."""
    edge_counts: Tensor
    jammed: Tensor
    forecast: Tensor
    """The chance that each channel is jammed after the next hop."""
    clock: Tensor
    """(..., 3): the slots so far, the hops so far, and the slots since the last hop."""
    record: Tensor
    """(..., 2): running sums of the forecast's covariance with the outcome, and of its variance."""


def fresh_hop_memory(radios: tuple[int, ...], channels: int) -> HopMemory:
    def filled(value: float, *shape: int) -> Tensor:
        return torch.full((*radios, *shape), value)

    return HopMemory(
        rates=filled(PRIOR_RATE, 2 * channels, channels),
        edges=filled(0.0, 2 * channels),
        edge_counts=filled(PRIOR_HOPS, 2 * channels),
        jammed=filled(0.0, channels),
        forecast=filled(0.5, channels),
        clock=filled(1.0, 3),
        record=torch.tensor([0.0, 0.1]).repeat(*radios, 1),
    )


def block_edges(jammed: Tensor) -> Tensor:
    """Where runs of jammed channels begin and end. A wide jammer's place shows in its edges alone."""
    rise = jammed - jammed.roll(1, -1)
    return torch.cat([rise, -rise], dim=-1).relu()


def forecast(edges: Tensor, rates: Tensor) -> Tensor:
    """P(channel jammed next) = 1 - exp(-Σ rates[edge, channel]): any one edge's jammer may go there."""
    return 1.001 - torch.exp(-(edges.unsqueeze(-2) @ rates).squeeze(-2))


def updated_rates(rates: Tensor, steps: Tensor, surprise: Tensor) -> Tensor:
    """One step of online EM: the active edges share the credit for a jammed channel by their rates."""
    return torch.addcmul(rates, rates, steps.unsqueeze(-1) * surprise.unsqueeze(-2)).clamp(SMALLEST_RATE, 4.0)


def observe_hops(
    memory: HopMemory, jammed: Tensor, learning_slots: int | None
) -> tuple[Tensor, Tensor, HopMemory]:
    """Take in a slot. Returns the share of the next slot that each channel is expected to be jammed for,
    the chance of a hop in it, and the new memory."""
    hopped = (jammed - memory.jammed).abs().amax(dim=-1, keepdim=True)
    slots, hops, age = memory.clock.split(1, dim=-1)
    slots, hops, age = slots + 1, hops + hopped, (age + 1) * (1 - hopped)
    hop_chance = (age + 2 - slots / hops).clamp(0, 1)

    rates, edges, counts, expected, record = (
        memory.rates,
        memory.edges,
        memory.edge_counts,
        memory.forecast,
        memory.record,
    )
    mean = jammed.mean(dim=-1, keepdim=True)
    if torch.compiler.is_exporting() or hopped.any():  # with no hop, this block changes nothing
        learns = hopped if learning_slots is None else hopped * (slots <= learning_slots)
        seen = learns * edges
        counts = (counts + seen).clamp(max=MEMORY_HOPS)
        rates = updated_rates(rates, seen / counts, jammed / expected - 1)
        spread = expected - mean
        moments = (torch.stack([jammed - mean, spread], dim=-2) * spread.unsqueeze(-2)).sum(dim=-1)
        record = record + learns * (1 - TRUST_MEMORY) * (moments - record)
        edges = block_edges(jammed)
        expected = forecast(edges, rates)

    # The regression slope of outcomes on forecasts: near 0 against a jammer that has no pattern.
    covariance, variance = record.split(1, dim=-1)
    trust = (covariance / (variance + 1e-3)).clamp(0, 1).square()
    after_hop = (SHARE_AFTER_HOP * hop_chance).clamp(min=LEAST_FORESIGHT)
    risk = jammed + after_hop * (mean + trust * (expected - mean) - jammed)
    clock = torch.cat([slots, hops, age], dim=-1)
    return risk, hop_chance, HopMemory(rates, edges, counts, jammed, expected, clock, record)
