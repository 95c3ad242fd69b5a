"""The paper's learner: one small network for each pair, all held as batched tensors."""

from collections.abc import Callable

import torch
from torch import Tensor

from rayjam.config.jamming import MAX_PER_PAIR_WEIGHTS, JammingConfig
from rayjam.errors import InputError
from rayjam.jamming.agents.network import Decision, Exportable, Network, Port, td_target, uniform_weights
from rayjam.jamming.agents.observation import Observer, densify
from rayjam.jamming.kernels.dense import dense_layer
from rayjam.jamming.kernels.sparse import row_products, weighted_rows
from rayjam.jamming.world.readings import Readings
from rayjam.meta import Batch, Weights

Lists = tuple[Tensor, Tensor]


class PerPairNetwork(Network):
    """Q(o, ā) = output · relu(input · [o, ā, 1]) + output_bias. Each tensor's first axis is the pair."""

    locates_jammers = True

    def __init__(self, config: JammingConfig) -> None:
        super().__init__(config)
        self.observer = Observer.of(config.scenario, self.agent)
        self.action_count = config.scenario.channels * len(config.scenario.radio.levels_dbm) + self.agent.idle

    def check(self) -> None:
        count = self.config.scenario.pairs * self.agent.hidden * (self.observer.size + self.action_count)
        if count > MAX_PER_PAIR_WEIGHTS:
            raise InputError(
                f"scenario.pairs={self.config.scenario.pairs} needs {count:,} weights with one network "
                f"per pair, past the limit of {MAX_PER_PAIR_WEIGHTS:,}; use uav-fair or mmfq-shared"
            )

    def initial_weights(self, generator: torch.Generator) -> Weights:
        pairs, size, hidden = self.config.scenario.pairs, self.observer.size, self.agent.hidden
        return {
            "input": uniform_weights(generator, size, pairs, size + 1, hidden),
            "output": uniform_weights(generator, hidden, pairs, self.action_count, hidden),
            "output_bias": uniform_weights(generator, hidden, pairs, self.action_count, 1),
        }

    def encoder(self, readings: Readings) -> Callable[[], Lists]:
        def encode() -> Lists:
            columns, values = self.observer.lists(readings)
            return torch.from_numpy(columns).to(self.device), torch.from_numpy(values).to(self.device)

        return encode

    def q_values(self, weights: Weights, inputs: Lists) -> Tensor:
        return self._all_outputs(weights, self._hidden(weights, *inputs)).transpose(0, 1)

    def experience(self, now: Decision, rewards: Tensor, then: Decision) -> Batch:
        return {
            "columns": now.inputs[0],
            "values": now.inputs[1],
            "action": now.actions,
            "earned": rewards,
            "next_columns": then.inputs[0],
            "next_values": then.inputs[1],
        }

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        """Eq. 21, averaged over the samples and summed over the pairs, whose networks are separate."""
        with torch.no_grad():
            q_next = self._all_outputs(
                target, self._hidden(target, batch["next_columns"], batch["next_values"])
            )
            goal = td_target(batch["earned"].T, q_next, self.agent.discount)
        hidden, action = self._hidden(weights, batch["columns"], batch["values"]), batch["action"][..., None]
        # Only the output of the action taken is computed.
        bias = weights["output_bias"].gather(1, action.transpose(0, 1))[..., 0]
        q_taken = row_products(weights["output"], action, hidden)[..., 0].T + bias
        return torch.nn.functional.mse_loss(q_taken, goal, reduction="sum") / action.shape[0]

    def rows(self, inputs: Lists) -> Tensor:
        """The observation, then the pair's index, which picks its network."""
        rows = densify(*(part[:1].cpu().numpy() for part in inputs), self.observer.size + 1)[0]
        rows[:, -1] = range(len(rows))
        return torch.from_numpy(rows)

    def q_values_of_rows(self, weights: Weights, rows: Tensor) -> Tensor:
        own = {name: tensor[rows[:, -1].long()] for name, tensor in weights.items()}
        return self._dense_q_values(own, rows[:, :-1])

    def exportable(self, weights: Weights) -> Exportable:
        own = {name: tensor[self.agent.export_pair][None] for name, tensor in weights.items()}
        meaning = "The observation vector of docs/jamming.md; every entry is from 0 to about 1"
        return Exportable(
            lambda observation: (self._dense_q_values(own, observation[None])[0],),
            {"observation": Port(torch.zeros(self.observer.size), meaning)},
            {},
        )

    def _dense_q_values(self, weights: Weights, vectors: Tensor) -> Tensor:
        hidden = torch.baddbmm(weights["input"][:, -1:], vectors[:, None], weights["input"][:, :-1]).relu()
        return self._all_outputs(weights, hidden)[:, 0]

    @staticmethod
    def _hidden(weights: Weights, columns: Tensor, values: Tensor) -> Tensor:
        """(pairs, samples, hidden)."""
        return weighted_rows(weights["input"], columns, values).relu_()

    @staticmethod
    def _all_outputs(weights: Weights, hidden: Tensor) -> Tensor:
        """(pairs, samples, actions)."""
        return dense_layer(weights["output"], weights["output_bias"], hidden.mT).mT
