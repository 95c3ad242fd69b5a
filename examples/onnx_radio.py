"""Runs an exported policy with onnxruntime and NumPy alone, as one radio would.

rayjam export uav-fair --out policy.onnx
python examples/onnx_radio.py policy.onnx
"""

import json
import sys

import numpy as np
import onnxruntime


class Radio:
    """One pair's policy, with the memory that it keeps from slot to slot."""

    def __init__(self, path: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.meanings = json.loads(metadata["inputs"])
        self.memory = {
            f"memory_{name}": np.array(start, np.float32)
            for name, start in json.loads(metadata["memory"]).items()
        }
        self.outputs = ["action", *(name.replace("memory_", "next_", 1) for name in self.memory)]

    def decide(self, **readings: np.ndarray) -> int:
        action, *memory = self.session.run(self.outputs, readings | self.memory)
        self.memory = dict(zip(self.memory, memory, strict=True))
        return int(action)

    def silence(self) -> dict[str, np.ndarray]:
        """Readings of the right shapes and types, all zero."""
        return {
            port.name: np.zeros(port.shape, np.int64 if "int" in port.type else np.float32)
            for port in self.session.get_inputs()
            if port.name in self.meanings
        }


if __name__ == "__main__":
    radio, rng = Radio(sys.argv[1]), np.random.default_rng()
    readings = radio.silence()
    for name, meaning in radio.meanings.items():
        print(f"{name} {list(readings[name].shape)}: {meaning}")
    for slot in range(5):
        # A real radio fills in what it measured, with NaN for the channels that it did not scan.
        readings["uniform"] = rng.random(1, np.float32)
        print(f"slot {slot}: action {radio.decide(**readings)}")
