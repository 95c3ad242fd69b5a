"""One pair's policy as an ONNX file that needs only onnxruntime."""

import json
import logging
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor

from rayjam.jamming.agents.network import Network, Port, boltzmann_logits, sample_actions
from rayjam.meta import Weights

FORMAT_VERSION = 1
UNIFORM = Port(torch.zeros(1), "A fresh random number from 0 up to 1, which samples the action")


def export_onnx(network: Network, weights: Weights, path: Path) -> list[Path]:
    """The graph maps (readings, uniform, memory) to (action, next memory), and describes itself.

    Memory goes in and out as `memory_NAME` and `next_NAME`; the metadata holds each one's starting value.
    """
    function, ports, memories = network.exportable(weights)
    ports = {"uniform": UNIFORM} | ports
    scenario = network.config.scenario

    class Decide(torch.nn.Module):
        def forward(self, uniform: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
            q_values, *after = function(*tensors)
            action = sample_actions(boltzmann_logits(q_values, network.agent.temperature), uniform)
            # A copy, because ONNX cannot give an input a second name.
            return action, *(one + 0 if any(one is given for given in tensors) else one for one in after)

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            Decide().eval(),
            (*(port.example for port in ports.values()), *memories.values()),
            input_names=[*ports, *(f"memory_{name}" for name in memories)],
            output_names=["action", *(f"next_{name}" for name in memories)],
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for part in (
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.value_info,
        model.graph,
    ):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    for value in model.graph.input:
        value.doc_string = (
            ports[value.name].meaning if value.name in ports else "Feed the matching next_ output back"
        )
    channels, levels = scenario.channels, scenario.radio.levels_dbm
    level = f", plus {channels} × the place of its power in {levels} dBm" if len(levels) > 1 else ""
    model.graph.output[
        0
    ].doc_string = f"A channel from 0 to {channels - 1}{level}, or {channels * len(levels)} for idle"
    onnx.helper.set_model_props(
        model,
        {
            "format_version": str(FORMAT_VERSION),
            "inputs": json.dumps({name: port.meaning for name, port in ports.items()}),
            "memory": json.dumps({name: tensor.tolist() for name, tensor in memories.items()}),
            "scenario": scenario.model_dump_json(exclude={"spectrum", "flights"}),  # those hold local paths
        },
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return [path]
