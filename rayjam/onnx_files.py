"""Writing a function of tensors as an ONNX file that needs only onnxruntime."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor

FORMAT_VERSION = 1


def write_onnx(
    function: Callable[..., Any],
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    meanings: Mapping[str, str],
    metadata: Mapping[str, str],
    path: Path,
    any_rows: bool = False,
) -> list[Path]:
    """`inputs` are examples. With `any_rows`, their first axis may have any length."""

    class Graph(torch.nn.Module):
        def forward(self, *tensors: Tensor) -> Any:
            return function(*tensors)

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            Graph().eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=(tuple({0: torch.export.Dim.DYNAMIC} for _ in inputs),) if any_rows else None,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (*graph.node, *graph.input, *graph.output, *graph.value_info, graph):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    for value in (*graph.input, *graph.output):
        value.doc_string = meanings.get(value.name, "")
    onnx.helper.set_model_props(model, {"format_version": str(FORMAT_VERSION), **metadata})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return [path]
