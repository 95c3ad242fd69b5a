"""One radio as an ONNX file: the tables and formulas of `memory` and `features`, on tensors.

A runtime spends a fixed time on each operation, so all traces, options and inputs are computed as stacks.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayjam.config.jamming import AgentSettings
from rayjam.jamming.agents.export import write_radio
from rayjam.jamming.agents.fair import features, network
from rayjam.jamming.agents.fair.hops_export import HopState, forecast_hops, swap
from rayjam.jamming.agents.fair.memory import (
    CARRIED,
    CHANNEL_TRACES,
    MOST_DOUBT,
    RADIO_TRACES,
    Named,
    Trace,
    channel_signals,
    followed,
    radio_signals,
    starts,
    updated_doubt,
)
from rayjam.jamming.agents.fair.observing import NOISE, NOISE_PLACES
from rayjam.jamming.agents.forecast import PRIOR_RATE
from rayjam.jamming.agents.guard import Guard
from rayjam.jamming.agents.network import sample_actions
from rayjam.jamming.kernels.formulas import is_below
from rayjam.jamming.world.readings import RadioSpec
from rayjam.jamming.worlds import World
from rayjam.meta import Weights


class Rows(dict[str, Any]):
    """A stack's rows by name, each taken out only if it is used."""

    def __init__(self, names: Iterable[str], stack: Tensor) -> None:
        self._names, self._stack = list(names), stack

    def __missing__(self, name: str) -> Tensor:
        self[name] = self._stack.index_select(0, _places([name], self._names))
        return self[name]


def _places(names: Iterable[str], among: Iterable[str]) -> Tensor:
    known = list(among)
    return torch.tensor([known.index(name) for name in names])


def _updated(traces: dict[str, Trace], stack: Tensor, signals: Named) -> Tensor:
    """All traces at once. Three matrices pick each one's signal, gain and fade."""
    names = list(dict.fromkeys(name for one in traces.values() for name in (one.of, one.when, one.fade_when)))
    row = torch.ones(1, stack.shape[1])
    given = torch.cat([row if name == "always" else signals[name].expand_as(row) for name in names])
    picks = np.zeros((3, len(traces), len(names)), np.float32)
    for place, one in enumerate(traces.values()):
        for part, (name, weight) in enumerate([(one.of, 1), (one.when, one.rate), (one.fade_when, one.fade)]):
            picks[part, place, names.index(name)] = weight
    signal, gain, fade = (torch.from_numpy(matrix) @ given for matrix in picks)
    return followed(
        stack, signal, gain, fade, torch.tensor([[one.drift] * stack.shape[1] for one in traces.values()])
    )


def _noise(uniform: Tensor, sizes: list[int]) -> tuple[Tensor, ...]:
    """A stretch of NOISE, placed by the low digits of `uniform`, whose high ones pick the option."""
    place = ((uniform * NOISE_PLACES) % 1 * NOISE_PLACES).long().clamp(0, NOISE_PLACES)
    return torch.from_numpy(NOISE)[None].index_select(1, place + torch.arange(sum(sizes))).split(sizes, 1)


class Radio:
    """Tensors are (1, channels), or (1, 1) for one number; stacks have more rows."""

    def __init__(self, weights: Weights, world: World, agent: AgentSettings) -> None:
        self.spec = spec = RadioSpec.of(world.scenario)
        self.agent, self.guard, self.band = agent, Guard(spec), torch.arange(spec.channels).float()[None]
        self.specified = torch.from_numpy(features.specification(spec, world.power_price))[:, None]
        self.hop_sizes = [part.shape[1] for part in HopState.fresh(spec.channels)]
        self.keys = torch.tensor(
            [[terms.get(name, 0.0) for name in CHANNEL_TRACES] for terms in features.OPTIONS.values()]
        )
        # The inputs' scales and shifts, and the logarithm's base, go into the first layer.
        matrix, bias = weights["policy.matrix0"], weights["policy.bias0"]
        scales = torch.tensor([one.scale / (math.log(2) if one.floor else 1) for one in features.INPUTS])
        self.weights = weights | {
            "policy.matrix0": scales[:, None] * matrix,
            "policy.bias0": bias + torch.from_numpy(features.SHIFTS) @ matrix,
        }

    def fresh_memory(self) -> dict[str, Tensor]:
        """After its traces, `radio` holds the channel that staying means, its doubt and its last backoff."""
        channels = self.spec.channels
        return {
            "readings": self.guard.start,
            "channels": torch.from_numpy(starts(CHANNEL_TRACES))[:, None].repeat(1, channels),
            "radio": torch.cat([torch.from_numpy(starts(RADIO_TRACES)), torch.tensor([-1.0, 0, 0])])[:, None],
            "hops": torch.cat(HopState.fresh(channels), 1),
        } | ({"rates": torch.full((2 * channels, channels), PRIOR_RATE)} if self.agent.forecast else {})

    def __call__(self, uniform: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        channels, given = self.spec.channels, len(self.guard.ports)
        last, traces, own, packed, *rates = tensors[given:]
        readings, sensed, last = self.guard(tensors[:given], last)
        own, staying, doubt, backoff = own.split([len(RADIO_TRACES), 1, 1, 1])
        state = HopState(*packed.split(self.hop_sizes, 1))
        outlook, state, learnt = forecast_hops(readings.jammed, state, rates[0] if rates else None)

        read = readings._asdict() | {"channels": channels, "backoff": backoff, "staying": staying}
        own = _updated(RADIO_TRACES, own, radio_signals(Rows(RADIO_TRACES, own), read))
        radio = Rows(RADIO_TRACES, own)
        radio |= {"link_margin_db": readings.link_margin_db, "channels": channels}
        noise, other_noise, power_mark = _noise(uniform, [channels, channels, 1])
        read = outlook._asdict() | {
            "channel": self.band,
            "energy_db": readings.energy_db,
            "flag": readings.jammed,
            "sensed": sensed,
            "neighbours": readings.neighbours if self.agent.mean_action else 0 * self.band,
            "noise": noise,
            "other_noise": other_noise,
        }
        traces = _updated(CHANNEL_TRACES, traces, channel_signals(Rows(CHANNEL_TRACES, traces), read, radio))

        in_step = torch.zeros(1, 1)
        if self.agent.carry and self.spec.can_move_in_step:
            sources, partners = swap(outlook.risk, state.partners, self.band)
            state, in_step = state._replace(partners=partners), is_below(doubt, MOST_DOUBT)
            sources = torch.where(doubt < MOST_DOUBT, sources, self.band.long())
            carried, others = traces.split([len(CARRIED), len(CHANNEL_TRACES) - len(CARRIED)])
            traces = torch.cat([carried.index_select(1, sources[0]), others])
            rows = _places(("refuted", "tested"), CHANNEL_TRACES)
            doubt = updated_doubt(doubt, *traces.index_select(0, rows).sum(1, keepdim=True).split(1))

        options = (self.keys @ traces).argmin(1)
        known = {"link_margin_db": readings.link_margin_db, "in_step": in_step}
        known |= {"hop_chance": outlook.hop_chance, "trust": outlook.trust}
        action, backoff = self._choose(
            self._inputs(own, traces, options, known), options, uniform, power_mark
        )
        own = torch.cat([own, options[:1, None].float(), doubt, backoff])
        return action, last, traces, own, torch.cat(state, 1), *([] if learnt is None else [learnt])

    def _inputs(self, own: Tensor, traces: Tensor, options: Tensor, known: dict[str, Tensor]) -> Tensor:
        names = [*RADIO_TRACES, *(f"band_{name}" for name in CHANNEL_TRACES), *known, *features.SPECIFICATION]
        summary = torch.cat([own, traces.mean(1, keepdim=True), *known.values(), self.specified]).view(1, -1)
        wanted, count = (
            _places((one.name for one in features.RADIO_INPUTS), names),
            len(features.LOGGED_INPUTS),
        )
        logged, plain = (summary.index_select(1, places) for places in (wanted[:count], wanted[count:]))
        rows = _places((one.name for one in features.OPTION_INPUTS), CHANNEL_TRACES)
        of_options = traces.view(1, -1).gather(1, (options[:, None] + self.spec.channels * rows).view(1, -1))
        return torch.cat([(logged + torch.from_numpy(features.FLOORS[:count])).log(), plain, of_options], 1)

    def _choose(
        self, inputs: Tensor, options: Tensor, mark: Tensor, power_mark: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The action, and its backoff in dB."""
        spec = self.spec
        by_option, by_power = network.logits(self.weights, inputs).split([network.CHOICES, network.POWERS], 1)
        action = torch.cat([options, torch.tensor([spec.idle_choice])]).gather(
            0, sample_actions(by_option, mark)
        )
        if len(spec.levels_dbm) == 1:
            return action[0], torch.zeros(1, 1)
        level = torch.from_numpy(features.nearest_levels(spec)).gather(
            0, sample_actions(by_power, power_mark)
        )
        backoff = torch.tensor(spec.backoffs_db).gather(0, level)[None]
        return (action + spec.channels * level).clamp(max=spec.idle_choice)[0], backoff


def export_radio(weights: Weights, world: World, agent: AgentSettings, path: Path) -> list[Path]:
    radio = Radio(weights, world, agent)
    return write_radio(radio, radio.guard.ports, radio.fresh_memory(), world.scenario, path)
