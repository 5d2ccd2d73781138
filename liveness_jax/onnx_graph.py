"""Building ONNX graphs, and running them on the CPU."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

OPSET = 17
_CHANNEL_BLOCK = 16

Operand = str | float | np.ndarray


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Operand, output: str = "", **attributes: Any) -> str:
        """Returns the name of the result. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"result{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def channels_first(self, images: str) -> str:
        """Floats, from bytes with their channels last."""
        return self.add("Cast", self.add("Transpose", images, perm=(0, 3, 1, 2)), to=TensorProto.FLOAT)

    def finish(self, name: str, inputs: Sequence[ValueInfoProto], outputs: Mapping[str, Any]) -> ModelProto:
        """`outputs` gives the shape of each, or None."""
        results = [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n, shape in outputs.items()]
        definition = helper.make_graph(self._nodes, name, inputs, results)
        model = helper.make_model_gen_version(definition, opset_imports=[helper.make_opsetid("", OPSET)])
        model.graph.initializer.extend(self._constants)  # Last, since each call above copies the graph.
        return model

    def _constant(self, value: float | np.ndarray) -> str:
        is_index = isinstance(value, np.ndarray) and value.dtype.kind == "i"
        array = np.asarray(value, np.int64 if is_index else np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name


def bytes_input(name: str, *shape: int | str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.UINT8, shape)


def fill_blocks(weights: np.ndarray, axis: int = -1) -> np.ndarray:
    """Adds idle channels, since the runtime's fastest layout holds them in whole blocks."""
    padding = [(0, 0)] * weights.ndim
    padding[axis] = (0, -weights.shape[axis] % _CHANNEL_BLOCK)
    return np.pad(weights, padding)


def open_session(model: ModelProto, threads: int) -> "InferenceSession":
    """It may be shared between threads."""
    # Unless told so before it loads, the runtime sends usage reports to its maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False  # It would keep a plan for every size of input.
    options.log_severity_level = 4  # Its errors are raised as well.
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
