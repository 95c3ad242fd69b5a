"""One pair's policy as an ONNX file that needs only onnxruntime."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from rayjam.config.scenario import Scenario
from rayjam.jamming.agents.network import Network, Port, boltzmann_logits, sample_actions
from rayjam.meta import Weights
from rayjam.onnx_files import write_onnx

UNIFORM = Port(torch.zeros(1), "A fresh random number from 0 up to 1, which samples the action")


def export_onnx(network: Network, weights: Weights, path: Path) -> list[Path]:
    function, ports, memories = network.exportable(weights)

    def decide(uniform: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        q_values, *after = function(*tensors)
        action = sample_actions(boltzmann_logits(q_values, network.agent.temperature), uniform)
        # A copy, because ONNX cannot give an input a second name.
        return action, *(one + 0 if any(one is given for given in tensors) else one for one in after)

    return write_radio(decide, ports, memories, network.config.scenario, path)


def write_radio(
    decide: Callable[..., tuple[Tensor, ...]],
    ports: dict[str, Port],
    memories: dict[str, Tensor],
    scenario: Scenario,
    path: Path,
) -> list[Path]:
    """The graph maps (uniform, readings, memory) to (action, next memory), and describes itself.

    Memory goes in and out as `memory_NAME` and `next_NAME`; the metadata holds each one's starting value.
    """
    ports = {"uniform": UNIFORM} | ports
    channels, levels = scenario.channels, scenario.radio.levels_dbm
    level = f", plus {channels} × the place of its power in {levels} dBm" if len(levels) > 1 else ""
    remembered = {f"memory_{name}": tensor for name, tensor in memories.items()}
    meanings = {name: port.meaning for name, port in ports.items()}
    return write_onnx(
        decide,
        {name: port.example for name, port in ports.items()} | remembered,
        ["action", *(f"next_{name}" for name in memories)],
        meanings
        | dict.fromkeys(remembered, "Feed the matching next_ output back")
        | {"action": f"A channel from 0 to {channels - 1}{level}, or {channels * len(levels)} for idle"},
        {
            "inputs": json.dumps(meanings),
            "memory": json.dumps({name: tensor.tolist() for name, tensor in memories.items()}),
            "scenario": scenario.model_dump_json(exclude={"spectrum", "flights"}),  # those hold local paths
        },
        path,
    )
