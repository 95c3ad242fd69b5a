"""What the shared network sees: features of each choice, from one radio's own readings and memory.

This too is code that an exported policy runs. Features are stacked along the first axis:

| Place  | Of a channel, at one power level                                                        |
|--------|-----------------------------------------------------------------------------------------|
| 0-3    | Its trace; whether it is the own one; the neighbours' mean action; a jammer's last visit |
| 4, 5   | The chance that the own link survives its average and its last energy                   |
| 6, 7   | The same for a link at full range, which stands for the pairs that are there            |
| 8, 9   | Those two energies over the quietest channel's                                          |
| 10, 11 | Its forecast risk; the share of the slot that is left after tuning to it                |

| Place  | Of the pair, the same for every choice                                                  |
|--------|-----------------------------------------------------------------------------------------|
| 12-15  | Its fast and its slow average success, the log of the slow one, and the last slot's     |
| 16, 17 | Its link margin; the chance of a hop                                                    |
| 18-20  | Whether it holds a channel, and features 5 and 7 of that channel                        |
| 21-23  | How usable the best channel is; 1 / (1 + free channels); their share of the band        |
"""

import math

import torch
from torch import Tensor

from rayjam.jamming.agents.memory import ReadingTensors, Recall
from rayjam.jamming.agents.rewards import SUCCESS_FLOOR
from rayjam.jamming.world.readings import RadioSpec

FEATURES = 24
MINE, RISK, AIRTIME, SCARCITY = 1, 10, 11, 22
NEPERS_PER_DB = math.log(10) / 10


def choice_features(spec: RadioSpec, readings: ReadingTensors, recall: Recall) -> Tensor:
    """(FEATURES, ..., choices). Idling comes last, with 0 for all that a channel has."""
    known, tuned, success, outlook = recall
    mine, energy, margin = known[1:2], NEPERS_PER_DB * known[4:], NEPERS_PER_DB * readings.link_margin_db
    headroom = torch.cat([margin - energy, NEPERS_PER_DB * spec.range_margin_db - energy])
    clear = headroom.sigmoid()
    usable = clear[3:] * (1 - outlook.risk)
    free = usable.sum(dim=-1, keepdim=True)
    same_at_any_power = [
        0.2 * (energy - energy.amin(dim=-1, keepdim=True)),
        outlook.risk.expand_as(mine),
        (1 - spec.switch_cost) + spec.switch_cost * tuned,
    ]

    def at_level(backoff_db: float) -> Tensor:
        if not backoff_db:
            return torch.cat([known[:4], clear, *same_at_any_power])
        # Backing off costs the own link what it spares the others.
        shift = NEPERS_PER_DB * backoff_db
        return torch.cat(
            [
                known[:4],
                (headroom[:2] - shift).sigmoid(),
                (headroom[2:] + shift).sigmoid(),
                *same_at_any_power,
            ]
        )

    by_pair = [
        success,
        (success[1:] + SUCCESS_FLOOR).log() + 0.5,
        readings.delivered,
        0.15 * margin,
        outlook.hop_chance.expand_as(margin),
        (mine * torch.cat([mine, clear[1::2]])).sum(dim=-1, keepdim=True),
        usable.amax(dim=-1, keepdim=True),
        1 / (1 + free),
        free * (2 / spec.channels),
    ]
    by_choice = torch.cat([*map(at_level, spec.backoffs_db), torch.zeros(12, *mine.shape[1:-1], 1)], dim=-1)
    return torch.cat([by_choice, torch.cat(by_pair).expand(-1, *by_choice.shape[1:])])
