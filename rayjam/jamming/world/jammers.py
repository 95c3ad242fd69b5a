"""A group of jammers as an emitter: its places, its own clock, and the power that it puts on each channel."""

from __future__ import annotations

import math
from bisect import bisect
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rayjam.config.jammer import JammerSettings
from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.kernels.fastmath import F32
from rayjam.jamming.tasks import JammerPlan, cell_positions
from rayjam.jamming.world.behaviours import Reactive, behaviour_class
from rayjam.jamming.world.channel import from_db, leakage_shares
from rayjam.jamming.world.mobility import GaussMarkov

if TYPE_CHECKING:
    from rayjam.jamming.world.simulator import Simulator

Timeline = list[tuple[float, np.ndarray]]
"""The powers during a transmission, each with the share of it that has passed when it sets in; from 0."""


class Schedule:
    """When a group is on: in its pulses, outside its silent periods. Times are from the episode's start."""

    def __init__(self, settings: JammerSettings, rng: np.random.Generator) -> None:
        self._silences = settings.silent_s
        pulse_s = settings.pulse_s or (0.0, 0.0)
        self._on_s, self._period_s = pulse_s[0], sum(pulse_s)
        self._phase_s = rng.random() * self._period_s

    def stretches(self, start_s: float, length_s: float) -> list[tuple[float, bool]]:
        """(share of the interval at which a stretch begins, whether it is on), from 0."""
        edges = [edge for silence in self._silences for edge in silence]
        if period := self._period_s:
            first = start_s - (start_s + self._phase_s) % period
            pulses = [first + pulse * period for pulse in range(math.ceil(length_s / period) + 1)]
            edges += pulses + [time + self._on_s for time in pulses]
        inside = (
            edge - start_s for edge in edges if 1e-9 * length_s < edge - start_s < length_s * (1 - 1e-9)
        )
        shares = [0, *sorted(time / length_s for time in inside), 1]
        return [(low, self._is_on(start_s + length_s * (low + high) / 2)) for low, high in pairwise(shares)]

    def on_share(self, start_s: float, length_s: float) -> float:
        stretches = [*self.stretches(start_s, length_s), (1, False)]
        return sum(is_on * (high - low) for (low, is_on), (high, _) in pairwise(stretches))

    def _is_on(self, time_s: float) -> bool:
        in_pulse = not self._period_s or (time_s + self._phase_s) % self._period_s < self._on_s
        return in_pulse and not any(start <= time_s < end for start, end in self._silences)


class JammerGroup:
    """They hop together, every `dwell_s` from a random phase, so a hop can fall in mid-slot."""

    def __init__(
        self,
        scenario: Scenario,
        settings: JammerSettings,
        plan: JammerPlan,
        envs: int,
        rng: np.random.Generator,
    ) -> None:
        self.name, self.settings = plan.behaviour, settings
        self._slot_s, self._transmit_s, self._channels = (
            scenario.slot_s,
            scenario.transmit_s,
            scenario.channels,
        )
        own = scenario.model_copy(update={"jammer": settings, "jammers": len(plan.cells)})
        self.behaviour = behaviour_class(plan.behaviour)(own, plan, envs, rng)
        places = cell_positions(scenario, settings, plan.cells)
        self.grounded = (np.array(plan.cells, int) % settings.grid[2] == 0) & bool(scenario.radio.ground_loss)
        self.positions = np.repeat(places[:, None], envs, axis=1).astype(F32)
        self.motion = None
        if speed := settings.speed_m_s:
            flight = {"mean_speed_m_s": speed, "start_speed_m_s": (speed, speed), "speed_noise_m_s": 0}
            self.motion = GaussMarkov(
                self.positions, scenario.mobility.model_copy(update=flight), scenario, rng
            )
            self.positions = self.motion.positions
        leakage_db = scenario.radio.leakage_db if settings.leakage_db is None else settings.leakage_db
        self._spectra = self._spectra_by_first_channel(leakage_shares(leakage_db))
        self._power = self._sending()
        self._until_hop_s = rng.random() * settings.dwell_s
        self._schedule = Schedule(settings, rng) if settings.pulse_s or settings.silent_s else None

    def quiet_power(self, slot: int) -> np.ndarray:
        """On the channels held as the quiet part begins, for the share of it that the group is on."""
        if self._schedule is None:
            return self._power
        return self._power * F32(
            self._schedule.on_share(slot * self._slot_s, self._slot_s - self._transmit_s)
        )

    def run_slot(self, world: Simulator) -> Timeline:
        quiet_s, timeline = self._slot_s - self._transmit_s, [(0.0, self._power)]
        for time_s, struck_in in self._events(world.slot, quiet_s):
            if struck_in is None:
                self.behaviour.channels = np.asarray(self.behaviour.hop(world)) % self._channels
            elif not self.behaviour.end_strikes(struck_in):  # type: ignore[attr-defined]
                continue
            self._power, share = self._sending(), max(time_s - quiet_s, 0) / self._transmit_s
            if timeline[-1][0] == share:
                timeline.pop()
            timeline.append((share, self._power))
        if self._schedule is None:
            return timeline
        gate = self._schedule.stretches(world.slot * self._slot_s + quiet_s, self._transmit_s)
        shares = sorted({share for share, _ in (*timeline, *gate)})
        return [(share, at(timeline, share) * F32(at(gate, share))) for share in shares]

    def _events(self, slot: int, quiet_s: float) -> list[tuple[float, int | None]]:
        """The times in this slot of hops, and of the end of the strikes that began in some slot."""
        if not self.behaviour.follows_slots:
            hops: list[tuple[float, int | None]] = []
            while self._until_hop_s < self._slot_s:
                hops.append((self._until_hop_s, None))
                self._until_hop_s += self.settings.dwell_s
            self._until_hop_s -= self._slot_s
            return hops
        hop = (quiet_s + min(self.settings.reaction_s, self._transmit_s * (1 - 1e-6)), None)
        if not isinstance(self.behaviour, Reactive):
            return [hop]
        slots_later, end_s = divmod(hop[0] + self.settings.dwell_s, self._slot_s)
        end = (end_s, slot - int(slots_later))
        return [end, hop] if end_s <= hop[0] else [hop, end]

    def _sending(self) -> np.ndarray:
        power, active = self._spectra.take(self.behaviour.channels, axis=0), self.behaviour.active
        return power if active is None else power * np.asarray(active, F32)[..., None]

    def _spectra_by_first_channel(self, leakage: np.ndarray) -> np.ndarray:
        """(channels, channels) in mW. A footprint wraps round the band, and its leakage does not."""
        footprint = np.asarray(self.behaviour.footprint(), F32)
        if footprint.shape != (self._channels,) or not (np.isfinite(footprint) & (footprint >= 0)).all():
            raise InputError(f"{self.name}: footprint() must give {self._channels} shares, none below 0")
        spectra = sliding_window_view(np.tile(footprint, 2), self._channels)[:0:-1] * F32(
            from_db(self.settings.power_dbm)
        )
        leaked = spectra.copy()
        for offset, share in enumerate(leakage[1:], 1):
            leaked[:, offset:] += share * spectra[:, :-offset]
            leaked[:, :-offset] += share * spectra[:, offset:]
        return leaked


def at(timeline: list, share: float) -> np.ndarray:
    """The value that holds once this share has passed."""
    return timeline[bisect(timeline, share, key=lambda entry: entry[0]) - 1][1]
