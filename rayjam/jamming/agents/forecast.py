"""A radio's running model of the jammers' hops, learnt from the channels that it senses as jammed.

It is written in torch so that an exported policy runs the very same code, and in few operations because
each costs a fixed time there. Tensors are (1, ..., channels), or (1, ..., 1) for one number.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from rayjam.errors import InputError
from rayjam.jamming.kernels.formulas import clipped

MAX_RATES, SPARSE_FROM = 150_000_000, 50_000
PRIOR_RATE, SMALLEST_RATE, LARGEST_RATE = 0.04, 3e-4, 4.0
PRIOR_HOPS, MEMORY_HOPS = 0.4, 20.0
LIFT_RATE, CHANCE_LIFT, FULL_LIFT = 0.05, 0.04, 0.25
SHARE_AFTER_HOP = 0.65
"""The part of a slot's transmission that follows a hop in it, on average."""
LEAST_FORESIGHT = 0.15
"""Even when no hop is due, channels that the next one will hit rank behind those that it will not."""


class HopMemory(NamedTuple):
    rates: Tensor
    """(1, ..., 2 channels, channels): how strongly each edge foretells each channel's jamming."""
    edges: Tensor
    edge_counts: Tensor
    jammed: Tensor
    forecast: Tensor
    """The chance that each channel is jammed after the next hop."""
    counters: Tensor
    """(4, ..., 1): the slots and the hops so far, the slots since a hop, and the forecasts' running lift."""


class Outlook(NamedTuple):
    risk: Tensor
    """The share of the next slot that each channel is expected to be jammed for."""
    hop_chance: Tensor
    trust: Tensor
    """How good the forecasts have been: 0 against a jammer with no pattern, and at most 1."""


def fresh_hop_memory(radios: tuple[int, ...], channels: int) -> HopMemory:
    def filled(value: float, *shape: int) -> Tensor:
        return torch.full((1, *radios, *shape), value)

    return HopMemory(
        rates=filled(PRIOR_RATE, 2 * channels, channels),
        edges=filled(0.0, 2 * channels),
        edge_counts=filled(PRIOR_HOPS, 2 * channels),
        jammed=filled(0.0, channels),
        forecast=filled(0.5, channels),
        counters=torch.cat([filled(start, 1) for start in (1.0, 0.0, 0.0, 0.0)]).clamp(min=1e-6),  # no 0 / 0
    )


def check_size(radios: int, channels: int) -> None:
    if 2 * radios * channels**2 > MAX_RATES:
        raise InputError(
            "where radios sense different flags, the hop forecast limits scenario.pairs × scenario.channels² "
            f"to {MAX_RATES // 2:,}. uav-fair also runs without it, with agent.forecast=false"
        )


def one_for_each(shared: HopMemory, pairs: int) -> HopMemory:
    """Give each pair a copy of the memory that all of an environment's pairs have shared so far."""
    check_size(shared.jammed.shape[1] * pairs, shared.jammed.shape[-1])
    return HopMemory(*(part.repeat_interleave(pairs, dim=2) for part in shared))


def block_edges(jammed: Tensor) -> Tensor:
    """Where runs of jammed channels begin, then where they end. A wide jammer's place shows in its edges."""
    rise = jammed - jammed.roll(1, -1)
    return torch.cat([rise, -rise], dim=-1).relu()


def forecast(edges: Tensor, rates: Tensor) -> Tensor:
    """P(channel jammed next) = 1 - exp(-Σ rates[edge, channel]): any one edge's jammer may go there."""
    return 1.001 - torch.exp(-(edges.unsqueeze(-2) @ rates).squeeze(-2))


def surprise_at(jammed: Any, expected: Any) -> Any:
    return jammed / expected - 1


def stepped(rate: Any, step: Any, surprise: Any) -> Any:
    """One step of online EM: the active edges share the credit for a jammed channel by their rates."""
    return clipped(rate * (1 + step * surprise), SMALLEST_RATE, LARGEST_RATE)


def trust_in(lift: Any) -> Any:
    """Lift is how much likelier the forecasts held the channels that were hit than the average channel."""
    return clipped((lift - CHANCE_LIFT) / (FULL_LIFT - CHANCE_LIFT), 0, 1)


def updated_rates(rates: Tensor, steps: Tensor, surprise: Tensor) -> Tensor:
    if rates.numel() < SPARSE_FROM or torch.compiler.is_exporting():
        return stepped(rates, steps.unsqueeze(-1), surprise.unsqueeze(-2))
    active = steps.nonzero(as_tuple=True)  # few edges are, and the other rows would stay as they are
    return rates.index_put_(
        active, stepped(rates[active], steps[active].unsqueeze(-1), surprise[active[:-1]])
    )


def observe_hops(memory: HopMemory, jammed: Tensor, learning_slots: int | None) -> tuple[Outlook, HopMemory]:
    """Take in the channels jammed at the end of a slot, and look ahead to the next."""
    rates, edges, counts, last, expected, counters = memory
    slots, hops, age, lift = counters.chunk(4)
    hopped = (jammed - last).abs().amax(dim=-1, keepdim=True)
    slots, hops, age = slots + 1, hops + hopped, (age + 1) * (1 - hopped)
    hop_chance = (age + 2 - slots / hops).clamp(0, 1)
    if torch.compiler.is_exporting() or hopped.any():  # with no hop, this block changes nothing
        learns = hopped if learning_slots is None else hopped * (slots <= learning_slots)
        seen = learns * edges
        counts = (counts + seen).clamp(max=MEMORY_HOPS)
        rates = updated_rates(rates, seen / counts, surprise_at(jammed, expected))
        on_hits = (jammed * expected).sum(-1, keepdim=True) / (jammed.sum(-1, keepdim=True) + 1e-3)
        lift = lift + LIFT_RATE * learns * (on_hits - expected.mean(-1, keepdim=True) - lift)
        edges = block_edges(jammed)
        expected = forecast(edges, rates)
    trust = trust_in(lift)
    after_hop = (SHARE_AFTER_HOP * hop_chance).clamp(min=LEAST_FORESIGHT)
    risk = jammed + after_hop * (trust * expected - jammed)
    memory = HopMemory(rates, edges, counts, jammed, expected, torch.cat([slots, hops, age, lift]))
    return Outlook(risk, hop_chance, trust), memory
