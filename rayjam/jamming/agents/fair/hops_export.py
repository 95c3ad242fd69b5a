"""`hops` for one radio, on tensors of (1, channels), or (1, 1) for one number."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from rayjam.jamming.agents import forecast
from rayjam.jamming.agents.fair import hops
from rayjam.jamming.kernels.formulas import is_above


class HopState(NamedTuple):
    """All but the rates. An export keeps these side by side in one memory."""

    pattern: Tensor
    expected: Tensor
    partners: Tensor
    edges: Tensor
    edge_counts: Tensor
    age: Tensor
    """One-hot."""
    hazards: Tensor
    clustering: Tensor
    lift: Tensor

    @classmethod
    def fresh(cls, channels: int) -> Self:
        band, edges, number = torch.zeros(1, channels), torch.zeros(1, 2 * channels), torch.zeros(1, 1)
        timing = torch.eye(1, hops.AGES), torch.full((1, hops.AGES), hops.PRIOR_HAZARD)
        return cls(
            band,
            band + 0.5,
            band + torch.arange(channels),
            edges,
            edges + forecast.PRIOR_HOPS,
            *timing,
            number,
            number,
        )


class Outlook(NamedTuple):
    risk: Tensor
    next_hop: Tensor
    hop_chance: Tensor
    trust: Tensor


def _sums(*rows: Tensor) -> tuple[Tensor, ...]:
    return torch.cat(rows).sum(1, keepdim=True).split(1)


def forecast_hops(
    flags: Tensor, old: HopState, rates: Tensor | None
) -> tuple[Outlook, HopState, Tensor | None]:
    """With no `rates`, it does not look ahead."""
    channels = flags.shape[1]
    before, after = (torch.arange(channels).roll(by) for by in (1, -1))
    left = flags.index_select(1, before)
    flagged, adjacent = _sums(flags, flags * left)
    clustering = hops.updated_clustering(old.clustering, flagged, adjacent, channels)
    now = hops.mended(flags, left + flags.index_select(1, after), clustering)
    changed, both, hits, on_hits, on_all = _sums(
        abs(now - old.pattern), now + old.pattern, now, now * old.expected, old.expected
    )
    new = old._replace(pattern=now, clustering=clustering)
    if rates is None:
        return Outlook(now, torch.zeros_like(now), torch.zeros(1, 1), torch.zeros(1, 1)), new, None

    hopped = hops.has_hopped(changed, both)
    older = torch.eye(hops.AGES)[torch.arange(1, hops.AGES + 1).clamp(max=hops.AGES - 1)]
    seen, rise = hopped * old.edges, now - now.index_select(1, before)
    counts, edges = (
        (old.edge_counts + seen).clamp(max=forecast.MEMORY_HOPS),
        torch.cat([rise, -rise], 1).relu(),
    )
    rates = forecast.stepped(rates, (seen / counts).view(-1, 1), forecast.surprise_at(now, old.expected))
    new = new._replace(
        expected=forecast.forecast(edges[0], rates)[None],
        edges=edges,
        edge_counts=counts,
        age=torch.where(hopped.bool(), torch.eye(1, hops.AGES), old.age @ older),
        hazards=old.hazards + hops.HAZARD_RATE * old.age * (hopped - old.hazards),
        lift=hops.updated_lift(old.lift, hopped, on_hits, hits, on_all, channels),
    )
    trust, hop_chance = forecast.trust_in(new.lift), (new.age * new.hazards).sum(1, keepdim=True)
    next_hop = trust * new.expected
    return Outlook(hops.jamming_risk(now, next_hop, hop_chance), next_hop, hop_chance, trust), new, rates


def swap(risk: Tensor, partners_before: Tensor, band: Tensor) -> tuple[Tensor, Tensor]:
    """Where each channel's carried traces come from, and its new partner."""
    is_unsafe = is_above(risk, hops.UNSAFE_RISK)
    # 1 for an unsafe channel among the first S, and -1 for a safe one after them. There are as many of
    # each, so sorted by this times their place, the k-th from the top pairs with the k-th from the end.
    side = is_unsafe - is_above(band + is_unsafe.sum(1, keepdim=True), band.shape[1] - 0.5)
    order = (side * (band + 1)).topk(band.shape[1]).indices
    partners = torch.where(side == 0, band.long(), order.scatter(1, order, order.flip(1)))
    return partners_before.gather(1, partners).long(), partners.float()
